package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

// The limits on size, in bytes.
const (
	maxRequest   = 24 << 20 // a body of 16 MiB in base64, and the rest
	smallRequest = 64 << 10
	largeRoom    = 2 * maxRequest // for all larger requests together; more wait their turn
)

// A call is one request, and the writer of its reply.
type call struct {
	http.ResponseWriter
	server  *Server
	request *http.Request
	ctx     context.Context
	Caller

	status int
	room   int64  // taken from server.room
	ref    string // the action, for the access log
}

// A route answers a call, or returns why it cannot.
type route func(*call) error

// Handle mounts a handler on a pattern of http.ServeMux, behind the service's check
// of the origin, its log and its metrics. The handler must check its callers, and
// bound what it reads.
func (s *Server) Handle(pattern string, h http.Handler) {
	s.mount(pattern, Anyone, func(c *call) error {
		h.ServeHTTP(c, c.request)
		return nil
	})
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
			if err := c.may(access); err != nil {
				return err
			}
			return answer(c)
		})
	})
}

// ServeHTTP never redirects: to `curl -f`, a redirect is a success.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if p := r.URL.EscapedPath(); p != "/" && path.Clean("/"+p) != p {
		s.run(w, r, "/", noRoute)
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
	began, c := time.Now(), &call{ResponseWriter: w, server: s, request: r, ctx: r.Context()}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := s.checkOrigin(r)
	defer func() {
		if c.room > 0 {
			s.room.Release(c.room)
		}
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
	c.ResponseWriter.WriteHeader(status)
}

func (c *call) Write(p []byte) (int, error) {
	if c.status == 0 {
		c.status = http.StatusOK
	} else {
		_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTime))
	}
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
	if path := c.request.URL.Path; strings.HasPrefix(strings.TrimLeft(path, "/"), "v1/") || path == api.QuestionRoute {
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

func (c *call) send(status int, contentType string, data []byte) {
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.WriteHeader(status)
	_, _ = c.ResponseWriter.Write(data) // a caller who has gone will ask again
}

// read fills v from the request's body.
func (c *call) read(v any) error {
	data, err := c.body()
	if err != nil {
		return err
	}
	return api.Read(data, v)
}

func (c *call) body() ([]byte, error) {
	tooLarge := &api.Error{Code: "too_large", Message: "the request is past the limit of 24 MiB; for a larger result, send result_digest"}
	size := c.request.ContentLength
	if size > maxRequest {
		return nil, tooLarge
	}
	source := http.MaxBytesReader(c.ResponseWriter, c.request.Body, maxRequest)
	data := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), smallRequest)+bytes.MinRead))
	_, err := data.ReadFrom(io.LimitReader(source, smallRequest))
	if err == nil && data.Len() == smallRequest {
		if size < 0 {
			size = maxRequest
		}
		if err := c.server.room.Acquire(c.ctx, size); err != nil {
			return nil, err
		}
		c.room = size
		data.Grow(int(size) - smallRequest + bytes.MinRead)
		_, err = data.ReadFrom(source)
	}
	if _, past := errors.AsType[*http.MaxBytesError](err); past {
		return nil, tooLarge
	} else if err != nil {
		return nil, api.Errorf(api.Unavailable, "the request did not arrive whole: %v", err)
	}
	return data.Bytes(), nil
}
