// Package service answers for a log, or for many, over HTTP. openapi.yaml describes its routes,
// and docs/operators/service.md is its manual.
package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

// The limits on time.
const (
	headerTime = 10 * time.Second
	readTime   = time.Minute
	writeTime  = 2 * time.Minute // from the headers; a download gets it for each part
	drainTime  = 10 * time.Second
)

// A Config says who may call, and how often.
type Config struct {
	// Tokens is the path of the token file, if there is one.
	Tokens string
	// Open lets a call with no token act as any agent. It is for loopback only.
	Open bool
	// SidecarToken, if set, is a secret that acts as any agent.
	SidecarToken string
	// SidecarOperatorToken, if set, is a secret that acts as an operator.
	SidecarOperatorToken string
	// Rate is the calls a second allowed to each token; zero sets no limit.
	Rate float64
	// TLS, if set, is used by Serve.
	TLS    *tls.Config
	Logger *slog.Logger
}

// A Server is the service of one log. Add to it before it serves.
type Server struct {
	Log     *chain.Log
	Logger  *slog.Logger
	Metrics *prometheus.Registry
	// Reconciler asks the providers, and Webhook takes Stripe's events. Either may be nil.
	Reconciler *reconcile.Reconciler
	Webhook    http.Handler
	// Rails are those read from files, by name. They come before the built-in ones.
	Rails map[string]*rail.Rail
	// Down says why a Host could not open the log. Log is then nil, as it is for a name that has no log.
	Down error

	config     Config
	tokens     token.File
	mux        *http.ServeMux
	fallback   http.HandlerFunc // for a path that the mux would redirect
	loops      []func(context.Context)
	chores     []chore
	tenant     *tenant // if the log is one of a Host's
	meters     meters
	counters   []prometheus.Collector // see Count
	toolGuards toolGuards
	trial      atomic.Pointer[bool] // whether it is a trial log, once known: that is fixed when it is made
	owners     owners
	lastClaim  atomic.Pointer[string] // the last that was allowed, for a sighting
	pulse      pulse
	buckets    *sync.Map // bucket to *rate.Limiter
	pools      pools

	stopping context.Context
	stop     context.CancelFunc
}

// New returns the service of a log.
func New(log *chain.Log, config Config) *Server {
	s := newServer(log, config, newMeters())
	s.registerLogMetrics()
	s.registerProcessMetrics()
	s.mountRoutes()
	return s
}

// newServer returns one with no routes.
func newServer(log *chain.Log, config Config, m meters) *Server {
	s := &Server{Log: log, Logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), Metrics: prometheus.NewRegistry(),
		config: config, tokens: token.File{Path: config.Tokens}, mux: http.NewServeMux(), meters: m, buckets: new(sync.Map), pools: newPools()}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.Metrics.MustRegister(m.calls, m.seconds)
	s.fallback = func(w http.ResponseWriter, r *http.Request) { s.run(w, r, "/", noRoute) }
	return s
}

// Go runs a loop while the service serves. Its context ends at shutdown, and the
// log stays open until it has returned.
func (s *Server) Go(loop func(context.Context)) { s.loops = append(s.loops, loop) }

// Serve answers on a listener until ctx ends, and then lets the calls under way finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	return s.serve(ctx, listener, s)
}

func (s *Server) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	limited := fair.Limit(listener, fair.Connections(2))
	server := &http.Server{Handler: handler, ConnContext: limited.ConnContext, HTTP2: &http2Limits, TLSConfig: s.config.TLS, ErrorLog: slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: headerTime, ReadTimeout: readTime, WriteTimeout: writeTime, IdleTimeout: writeTime, MaxHeaderBytes: 64 << 10}
	var running sync.WaitGroup
	defer running.Wait()
	for _, loop := range s.loops {
		running.Go(func() { loop(s.stopping) })
	}
	for _, c := range s.chores {
		running.Go(func() { c.repeat(s.stopping) })
	}
	failed := make(chan error, 1)
	running.Go(func() {
		if s.config.TLS != nil {
			failed <- server.ServeTLS(limited, "", "")
		} else {
			failed <- server.Serve(limited)
		}
	})
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	s.stop()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if server.Shutdown(drain) != nil {
		s.Logger.Warn("some calls did not finish in time, and were cut off")
		err = errors.Join(err, server.Close())
	}
	return err
}
