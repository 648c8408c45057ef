package service

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/system/fair"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
)

// A call is one request, and the writer of its reply.
type call struct {
	http.ResponseWriter
	server  *Server
	request *http.Request
	ctx     context.Context
	Caller
	leases

	status int
	paced  io.Writer // for a reply that others may be waiting behind
	ref    string    // the action, for the access log
}

// A route answers a call, or returns why it cannot.
type route func(*call) error

// Handle mounts a handler on a pattern of http.ServeMux, behind the service's check
// of the origin, its log and its metrics. The handler must check its callers, and
// bound what it reads.
func (s *Server) Handle(pattern string, h http.Handler) { s.mount(pattern, Anyone, routeOf(h)) }

// HandleLost has h answer a browser that asks for a page with no route. A program still gets JSON.
func (s *Server) HandleLost(h http.Handler) {
	forPrograms := s.fallback
	s.fallback = func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.Contains(r.Header.Get("Accept"), "text/html") {
			forPrograms(w, r)
			return
		}
		s.run(w, r, "/", routeOf(h))
	}
}

func routeOf(h http.Handler) route {
	return func(c *call) error {
		h.ServeHTTP(c, c.request)
		return nil
	}
}

func (s *Server) mount(pattern string, access Access, answer route) {
	claims := pattern == "POST /v1/claims" || strings.HasPrefix(pattern, "POST /claim")
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.run(w, r, pattern, func(c *call) (err error) {
			if access == Anyone {
				return answer(c)
			}
			if c.Caller, err = s.identify(r); err != nil {
				return err
			}
			if err := s.throttle(bucket{c.Name, claims}); err != nil {
				return err
			}
			if err := cmp.Or(c.may(access), s.Down, c.admit()); err != nil {
				return err
			}
			return answer(c)
		})
	})
}

// ServeHTTP never redirects: to `curl -f`, a redirect is a success.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p := r.URL.EscapedPath(); p != "/" && path.Clean("/"+p) != p {
		s.fallback(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}

func noRoute(c *call) error {
	r := c.request
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		_, pattern := c.server.mux.Handler(&http.Request{Method: method, URL: r.URL})
		if method != r.Method && strings.HasPrefix(pattern, method) {
			c.Header().Set("Allow", method)
			return api.Errorf(api.BadMethod, "%.80q takes %s, not %.20s", r.URL.Path, method, r.Method)
		}
	}
	return api.Errorf(api.NoRoute, "there is no route %.80q; /v1/openapi.yaml lists them", r.URL.Path)
}

func (s *Server) run(w http.ResponseWriter, r *http.Request, pattern string, answer route) {
	began, c := time.Now(), &call{ResponseWriter: w, server: s, request: r}
	if r.Method != http.MethodGet || r.Header.Get("Traceparent") != "" { // a probe or a page starts no trace
		ctx, traced := tracing.Serve(r.Context(), pattern, r.Header)
		c.request = r.WithContext(ctx)
		defer func() { traced.EndCall(c.ref, c.status) }()
	}
	c.openLeases()
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := s.checkOrigin(r)
	defer func() {
		c.closeLeases()
		s.note(c, pattern, time.Since(began), err)
	}()
	if err == nil {
		err = answer(c)
	}
	switch {
	case err != nil && c.status != 0:
		c.status = http.StatusInternalServerError
		panic(http.ErrAbortHandler) // half a reply must not look whole
	case err != nil:
		c.fail(api.ErrorOf(err))
	case c.status == 0:
		c.status = http.StatusOK
	}
}

// note counts and logs a call. Bodies, queries and tokens stay out of it.
func (s *Server) note(c *call, pattern string, took time.Duration, err error) {
	s.meters.calls.WithLabelValues(pattern, strconv.Itoa(c.status)).Inc()
	s.meters.seconds.WithLabelValues(pattern).Observe(took.Seconds())
	level := slog.LevelDebug
	if c.status == http.StatusInternalServerError {
		level = slog.LevelError
	} else if err != nil || c.request.Method == http.MethodPost && c.request.URL.Path != api.QuestionRoute {
		level = slog.LevelInfo
	}
	if !s.Logger.Enabled(c.ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("route", pattern), slog.Int("status", c.status), slog.String("caller", c.Name),
		slog.String("remote", c.request.RemoteAddr), slog.Float64("seconds", took.Round(time.Microsecond).Seconds())}
	if c.ref != "" {
		attrs = append(attrs, slog.String("action_ref", c.ref))
	}
	if level == slog.LevelError {
		attrs = append(attrs, slog.Any("error", err))
	} else if err != nil {
		attrs = append(attrs, slog.String("code", api.ErrorOf(err).Code))
	}
	s.Logger.LogAttrs(c.ctx, level, "call", attrs...)
}

func (c *call) WriteHeader(status int) {
	c.status = status
	c.upload.Release() // the request has been dealt with
	c.ResponseWriter.WriteHeader(status)
}

func (c *call) Write(p []byte) (int, error) {
	if c.status == 0 {
		c.WriteHeader(http.StatusOK)
	}
	if c.paced == nil && (c.download.Held() || c.turn.Held()) {
		c.paced = fair.Paced(c.ResponseWriter)
	}
	if c.paced != nil {
		return c.paced.Write(p)
	}
	_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTime))
	return c.ResponseWriter.Write(p)
}

func (c *call) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *call) fail(e *api.Error) {
	status := e.Status()
	switch status {
	case http.StatusUnauthorized:
		c.Header()["Www-Authenticate"] = []string{`Basic realm="Counterfoil"`, `Bearer realm="Counterfoil"`}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		if c.may(Auditors) != nil { // the cause may name files, and other agents' actions
			e.Message = "the log could not answer (" + e.Code + "); do not act, and ask a person to look at the service's log"
		}
	}
	if path := c.request.URL.Path; strings.HasPrefix(strings.TrimLeft(path, "/"), "v1/") || strings.HasPrefix(path, "/internal/") {
		_ = c.json(status, map[string]any{"error": e})
		return
	}
	if status == http.StatusBadRequest { // as SafeAgent answers
		status = http.StatusUnprocessableEntity
	}
	_ = c.json(status, map[string]string{"detail": e.Message})
}

func (c *call) json(status int, v any) error {
	data, err := jsonval.Marshal(v)
	if err == nil {
		c.send(status, "application/json", append(data, '\n'))
	}
	return err
}

// ok replies with v, unless there is an error.
func (c *call) ok(v any, err error) error {
	if err != nil {
		return err
	}
	return c.json(http.StatusOK, v)
}

// text is ok for plain text.
func (c *call) text(data []byte, err error) error {
	if err == nil {
		c.send(http.StatusOK, "text/plain; charset=utf-8", data)
	}
	return err
}

func (c *call) send(status int, contentType string, data []byte) {
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.WriteHeader(status)
	_, _ = c.Write(data) // a caller who has gone will ask again
}

// read fills v from the request's body.
func (c *call) read(v any) error {
	data, err := c.body()
	if err != nil {
		return err
	}
	return api.Read(data, v)
}
