package service

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/store"
)

const (
	logsPath = "/logs/"
	// LogCookie is the console's cookie for one log among many.
	LogCookie = "counterfoil_log_session"
	// unprovenOpens is how many logs a second may be opened for callers that no token file vouches for.
	unprovenOpens = 10
)

// A HostConfig says where a Host's logs are, and how each is served. Its Tokens are those
// of the Host's own /metrics, and open no log.
type HostConfig struct {
	Config
	// Dir has a folder for each log.
	Dir string
	// MaxOpen is the most logs that are open at once in folders, and in each database.
	MaxOpen int
	// Plan reads the settings of the log in a folder. It is called again when SettingsFile changes there.
	Plan func(name, dir string) (*Plan, error)
	// Shut adds to a server that has no log the routes that Plan.Mount adds to one that has,
	// so that a stranger cannot tell the two apart.
	Shut func(s *Server, tokens string)

	// Tests shorten these.
	idle, sweep time.Duration
}

// A Plan is how one log is served. It lasts while the log is opened and closed.
type Plan struct {
	Open  func(context.Context) (*chain.Log, error)
	Rate  float64
	Mount func(*Server)
}

// A Host answers for each log in a folder, under /logs/NAME. It opens a log when it is
// called or has a chore to do, and closes it when it is idle or its slot is needed.
// docs/operators/many-logs.md is its manual.
type Host struct {
	config   HostConfig
	own      *Server // for the paths outside /logs/
	nobody   *Server // for strangers, and for names that have no log
	unproven *rate.Limiter
	register register
	running  sync.WaitGroup
	scanning sync.Mutex      // held to list the folder
	ignored  map[string]bool // the folders that are not served, and have been warned of

	mu      sync.Mutex
	tenants map[string]*tenant
	rooms   map[string]*room  // by database
	served  map[string]string // by first key, the name that a log took last
	scanErr error
}

// NewHost returns the service of the logs in a folder, which must exist.
func NewHost(config HostConfig) (*Host, error) {
	config.idle, config.sweep = cmp.Or(config.idle, idleTime), cmp.Or(config.sweep, sweepEvery)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	h := &Host{config: config, own: newServer(nil, config.Config, newMeters()), unproven: rate.NewLimiter(unprovenOpens, unprovenOpens),
		tenants: map[string]*tenant{}, rooms: map[string]*room{}, register: register{dir: filepath.Join(config.Dir, registerFolder)}}
	_ = os.Mkdir(h.register.dir, 0o700) // each log warns if it cannot be noted there
	h.served = h.register.names()
	h.nobody = h.shut(&tenant{meters: h.own.meters, logger: config.Logger, buckets: new(sync.Map)}, nil)
	h.own.registerProcessMetrics()
	h.own.Metrics.MustRegister(hostGauges{h})
	h.own.mount("GET /health", Anyone, h.health)
	h.own.mount("GET /metrics", Auditors, inTurn((*call).metrics))
	h.own.mount("GET /v1/openapi.yaml", Anyone, (*call).describe)
	h.own.fallback = func(w http.ResponseWriter, r *http.Request) {
		h.own.run(w, r, "/", func(*call) error {
			return api.Errorf(api.NoRoute, "this service holds many logs; the URL of each ends in %sNAME", logsPath)
		})
	}
	h.own.mux.Handle("/", h.own.fallback)
	h.own.Go(h.tend)
	return h, h.scan()
}

// Serve answers on a listener until ctx ends. It then lets the calls under way finish,
// and closes every log.
func (h *Host) Serve(ctx context.Context, listener net.Listener) error {
	return h.own.serve(ctx, listener, h)
}

type baseKey struct{}

// Base returns what a Host took off the front of a request's path, or "".
func Base(r *http.Request) string {
	base, _ := r.Context().Value(baseKey{}).(string)
	return base
}

// Base returns what comes before the server's own paths in a URL, or "".
func (s *Server) Base() string {
	if s.tenant == nil {
		return ""
	}
	return logsPath + s.tenant.name
}

func (h *Host) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rest, ours := strings.CutPrefix(r.URL.EscapedPath(), logsPath)
	if !ours {
		h.own.ServeHTTP(w, r)
		return
	}
	name, _, _ := strings.Cut(rest, "/") // still escaped, so that a log has one spelling
	r = below(r, logsPath+name)
	if err := store.CheckName(name); err != nil {
		h.own.run(w, r, "/", func(*call) error { return api.Errorf(api.NoRoute, "%v", err) })
		return
	}
	t := h.find(name)
	if t == nil || !h.mayOpen(t, r) {
		h.nobody.ServeHTTP(w, r)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), openPatience)
	sp, err := h.enter(ctx, t, true)
	if cancel(); err != nil {
		h.shut(t, err).ServeHTTP(w, r)
		return
	}
	defer h.leave(sp)
	sp.server.ServeHTTP(w, r)
}

// below returns a request for the rest of the path, after a base that has no escapes.
func below(r *http.Request, base string) *http.Request {
	u := *r.URL
	u.Path = cmp.Or(strings.TrimPrefix(u.Path, base), "/")
	u.RawPath = strings.TrimPrefix(u.RawPath, base)
	r = r.WithContext(context.WithValue(r.Context(), baseKey{}, base))
	r.URL = &u
	return r
}

// mayOpen reports whether a request could be one of a log's own. The log's server still
// checks it: this only keeps strangers from having logs opened, and others closed.
func (h *Host) mayOpen(t *tenant, r *http.Request) bool {
	secret := secretOf(r)
	if secret != "" {
		if _, found, err := t.tokens.Find(secret); found {
			return true
		} else if err != nil {
			t.logger.Error("the tokens cannot be read", "error", err)
		}
	}
	posted := r.Method == http.MethodPost && (r.URL.Path == "/login" || r.URL.Path == "/v1/webhooks/stripe")
	if !posted && !engine.IsSubToken(secret) && len(r.CookiesNamed(LogCookie)) == 0 {
		return false
	}
	h.mu.Lock()
	closed := t.spell == nil
	h.mu.Unlock()
	return !closed || h.unproven.Wait(r.Context()) == nil
}

// serverOf returns a server for a log, which shares the Host's memory for calls.
func (h *Host) serverOf(t *tenant, log *chain.Log, rate float64) *Server {
	s := newServer(log, Config{Tokens: t.tokens.Path, Rate: rate, Logger: t.logger}, t.meters)
	s.tenant, s.buckets, s.pools = t, t.buckets, h.own.pools
	s.mountRoutes()
	return s
}

// shut returns a server that tells a log's own callers that it could not be opened. The
// cause, which may quote the log's settings, is only in the Host's messages.
func (h *Host) shut(t *tenant, cause error) *Server {
	s := h.serverOf(t, nil, 0)
	if cause != nil {
		code := api.ErrorOf(cause).Code
		if code != api.Damaged && code != api.Full {
			code = api.Unavailable
		}
		s.Down = api.Errorf(code, "the log could not be opened (%s); do not act, and if this lasts, ask a person to look at the service's log", code)
	}
	h.config.Shut(s, t.tokens.Path)
	return s
}

// health speaks for the process. One log's trouble must not take the node out of service.
func (h *Host) health(c *call) error {
	h.mu.Lock()
	err := h.scanErr
	h.mu.Unlock()
	if err != nil {
		return api.Errorf(api.Unavailable, "the folder of logs cannot be read")
	}
	return c.json(http.StatusOK, map[string]string{"status": "ok"})
}
