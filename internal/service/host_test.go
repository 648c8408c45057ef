package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A hostRig is a Host on loopback, whose logs each have an operator's token.
type hostRig struct {
	*testing.T
	host        *Host
	dir         string
	url         string
	secrets     map[string]string
	opens, open atomic.Int64 // so far, and now
	stop        func()
	mount       func(name string, s *Server)
}

func newHostRig(t *testing.T, names ...string) *hostRig {
	t.Parallel()
	return newHostRigIn(t, names...)
}

// newHostRigIn is for a test that is already parallel.
func newHostRigIn(t *testing.T, names ...string) *hostRig {
	r := &hostRig{T: t, dir: t.TempDir(), secrets: map[string]string{}, mount: func(string, *Server) {}}
	for _, name := range names {
		r.add(name)
	}
	return r
}

func (r *hostRig) path(name string) string { return filepath.Join(r.dir, name) }

func (r *hostRig) add(name string) {
	log, err := chain.Create(r.Context(), r.path(name), nil)
	must(r.T, err)
	must(r.T, log.Close())
	r.secrets[name], err = token.Create(filepath.Join(r.path(name), token.FileName), token.Token{Name: "ops", Role: token.Operator})
	must(r.T, err)
}

// start serves, and returns once each log has had its first visit.
func (r *hostRig) start(maxOpen int) {
	tokens := filepath.Join(r.TempDir(), token.FileName)
	secret, err := token.Create(tokens, token.Token{Name: "scraper", Role: token.Auditor})
	must(r.T, err)
	r.secrets["host"] = secret
	r.host, err = NewHost(HostConfig{Config: Config{Tokens: tokens}, Dir: r.dir, MaxOpen: maxOpen, idle: 50 * time.Millisecond, sweep: 10 * time.Millisecond,
		Shut: func(*Server, string) {},
		Plan: func(name, dir string) (*Plan, error) {
			mount := func(s *Server) {
				if r.open.Add(1) > int64(maxOpen) {
					r.Error("too many logs are open")
				}
				s.Go(func(ctx context.Context) { <-ctx.Done(); r.open.Add(-1) })
				r.mount(name, s)
			}
			return &Plan{Mount: mount, Open: func(ctx context.Context) (*chain.Log, error) {
				if r.opens.Add(1); databaseOf(dir) != "" { // it never answers
					<-ctx.Done()
					return nil, ctx.Err()
				}
				return chain.Open(ctx, dir, nil)
			}}, nil
		}})
	must(r.T, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.T, err)
	ctx, cancel := context.WithCancel(r.Context())
	served := make(chan error)
	go func() { served <- r.host.Serve(ctx, listener) }()
	r.url, r.stop = "http://"+listener.Addr().String(), sync.OnceFunc(func() { cancel(); must(r.T, <-served) })
	r.Cleanup(r.stop)
	r.awaitRest()
}

func (r *hostRig) await(what string, done func() bool) {
	r.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(giveUp) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitRest waits until every log in a folder is closed, and none is due a visit.
func (r *hostRig) awaitRest() {
	r.Helper()
	r.await("the logs to close", func() bool {
		r.host.mu.Lock()
		defer r.host.mu.Unlock()
		for _, t := range r.host.tenants {
			if t.room == r.host.rooms[""] && (t.spell != nil || t.visited || t.wake.Before(time.Now())) {
				return false
			}
		}
		return true
	})
}

func (r *hostRig) call(who, line, body string) (int, string) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(r.Context(), method, r.url+path, strings.NewReader(body))
	must(r.T, err)
	if who != "" {
		request.Header.Set("Authorization", "Bearer "+r.secrets[who])
	}
	request.Close = true
	reply, err := http.DefaultTransport.RoundTrip(request)
	must(r.T, err)
	defer func() { _ = reply.Body.Close() }()
	data, _ := io.ReadAll(reply.Body)
	return reply.StatusCode, string(data)
}

func (r *hostRig) want(status int, part, who, line, body string) {
	r.Helper()
	if got, reply := r.call(who, line, body); got != status || !strings.Contains(reply, part) {
		r.Errorf("%s as %q: got %d %.2000s, want %d with %q", line, who, got, reply, status, part)
	}
}

func (r *hostRig) claim(status int, part, name, scope string) {
	r.Helper()
	r.want(status, part, name, "POST /logs/"+name+"/v1/claims", fmt.Sprintf(`{"agent_id":"a","action_type":"pay","scope":%q}`, scope))
}

func TestATokenOpensOneLogAndTellsOfNoOther(t *testing.T) {
	r := newHostRig(t, "acme", "bolt", "torn")
	must(t, os.WriteFile(filepath.Join(r.path("torn"), "head"), []byte("torn"), 0o600))
	r.start(4)
	r.claim(200, "PROCEED", "acme", "1")
	r.claim(409, "PENDING", "acme", "1")
	r.claim(200, "PROCEED", "bolt", "1")
	r.claim(500, "damaged", "torn", "1")
	r.want(200, "ok", "acme", "GET /logs/acme/health", "")
	r.want(200, "ok", "", "GET /health", "")
	r.secrets["sub"] = "cfm_bQ.secret"
	for _, who := range []string{"", "acme", "host", "sub"} {
		for _, line := range []string{"POST /logs/%s/v1/claims", "GET /logs/%s/v1/key", "GET /logs/%s/health", "GET /logs/%s/metrics",
			"GET /logs/%s/nothing", "GET /logs/%s/v1/claims", "GET /logs/%s/../acme/v1/key", "POST /logs/%s/v1/webhooks/stripe"} {
			status, absent := r.call(who, fmt.Sprintf(line, "absent"), "{}")
			if status < 400 {
				t.Errorf("%s as %q: %d", line, who, status)
			}
			r.want(status, absent, who, fmt.Sprintf(line, "bolt"), "{}")
			r.want(status, absent, who, fmt.Sprintf(line, "torn"), "{}")
		}
	}
	for _, name := range []string{"ACME", "%61cme", "..", "bolt%2F..%2Facme", "acme.", "", strings.Repeat("a", 64)} {
		r.want(404, "cannot name a log", "acme", "GET /logs/"+name+"/v1/key", "")
	}
	r.want(404, "/logs/NAME", "acme", "GET /v1/key", "")
	r.want(401, "", "acme", "GET /metrics", "")
	if entries, _ := os.ReadDir(r.dir); len(entries) != 4 { // with the register
		t.Errorf("a call made a log: %v", entries)
	}
	r.awaitRest()
	for _, line := range []string{`counterfoil_log_up{log="torn"} 0`, `counterfoil_log_up{log="acme"} 1`,
		`counterfoil_actions{log="bolt",state="pending"} 1`, `counterfoil_claims_total{answer="PENDING",log="acme"} 1`} {
		r.want(200, line, "host", "GET /metrics", "")
	}
}

func TestLogsTakeTurnsAndPayOnce(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	r := newHostRig(t, names...)
	r.start(2)
	opens := r.opens.Load()
	r.want(401, "", "a", "GET /logs/b/v1/key", "")
	r.want(200, "counterfoil_logs_open 0", "host", "GET /metrics", "")
	if r.opens.Load() != opens {
		t.Error("a stranger or a scrape had a log opened")
	}
	var callers sync.WaitGroup
	var paid atomic.Int64
	for _, name := range append(names, names...) {
		callers.Go(func() {
			log, err := chain.Open(t.Context(), r.url+"/logs/"+name, &chain.Options{Token: r.secrets[name]})
			for i := 0; i < 5 && err == nil; i++ {
				in := logtest.Payment(fmt.Sprint(i), "100")
				in.Wait = time.Minute
				_, err = log.Do(t.Context(), in, func(context.Context, chain.Answer) (chain.Outcome, error) { paid.Add(1); return chain.Outcome{}, nil })
			}
			if err != nil || log.Close() != nil {
				t.Error(name, err)
			}
		})
	}
	if callers.Wait(); paid.Load() != 20 {
		t.Errorf("%d payments, want 20", paid.Load())
	}
	r.add("late")
	r.claim(200, "PROCEED", "late", "1")
}

func TestABusyLogCannotKeepAnotherOut(t *testing.T) {
	r := newHostRig(t, "busy", "other")
	r.start(1)
	r.claim(200, "PROCEED", "busy", "1")
	waited := make(chan struct{})
	go func() {
		defer close(waited)
		r.want(503, "ask again", "busy", "POST /logs/busy/v1/claims", `{"agent_id":"a","action_type":"pay","scope":"1","wait_ms":30000}`)
	}()
	r.await("the claim to wait", func() bool {
		r.host.mu.Lock()
		defer r.host.mu.Unlock()
		sp := r.host.tenants["busy"].spell
		if sp == nil || !sp.open || sp.calls == 0 || time.Since(sp.used) < 20*time.Millisecond || r.host.tenants["busy"].visited {
			return false
		}
		sp.opened = sp.opened.Add(-leastStay)
		return true
	})
	r.claim(200, "PROCEED", "other", "1")
	<-waited
}

func TestASilentDatabaseHoldsUpNoOtherLog(t *testing.T) {
	r := newHostRig(t, "well")
	for _, name := range []string{"a", "b", "c"} {
		must(t, os.Mkdir(r.path(name), 0o700))
		must(t, os.WriteFile(filepath.Join(r.path(name), "database"), []byte("postgres://127.0.0.1:1/silent?log="+name), 0o600))
	}
	r.start(1)
	r.claim(200, "PROCEED", "well", "1")
	r.host.mu.Lock()
	defer r.host.mu.Unlock()
	for name, tenant := range r.host.tenants {
		if tenant.err != nil {
			t.Errorf("the claim had to wait until %s gave up", name)
		}
	}
}

func TestAClosedLogIsOpenedForItsChores(t *testing.T) {
	r := newHostRig(t, "called", "direct", "timed")
	var unknown sync.Map
	var timed atomic.Int64
	r.mount = func(name string, s *Server) {
		s.Every(time.Hour, func(ctx context.Context) (next time.Time) {
			for _, err := range s.Log.List(ctx, chain.Query{States: []receipt.Status{receipt.Unknown}}) {
				unknown.Store(name, err == nil)
			}
			if name == "timed" && timed.Add(1) < 3 {
				return time.Now().Add(100 * time.Millisecond)
			}
			return next
		})
	}
	seen := func(name string) func() bool {
		return func() bool { found, _ := unknown.Load(name); return found == true }
	}
	r.start(4)
	r.await("the rounds that were asked for", func() bool { return timed.Load() == 3 })
	r.want(200, "PROCEED", "called", "POST /logs/called/v1/claims", `{"agent_id":"a","action_type":"pay","scope":"1","lease_ms":700}`)
	r.await("a lease that lapsed while the log was closed", seen("called"))

	log, err := chain.Open(t.Context(), r.path("direct"), nil)
	must(t, err)
	_, err = log.Do(t.Context(), logtest.Payment("1", "100"), func(context.Context, chain.Answer) (chain.Outcome, error) { return chain.Outcome{}, errors.New("lost") })
	if must(t, log.Close()); err == nil {
		t.Fatal("the outcome is known")
	}
	r.await("what another process wrote", seen("direct"))

	r.stop()
	unknown.Clear()
	r.start(1)
	r.await("a visit after a restart", seen("called"))
}

func TestACopyOfALogIsRefused(t *testing.T) {
	for _, when := range []string{"closed", "open"} {
		t.Run(when, func(t *testing.T) {
			r, aside := newHostRig(t, "acme"), t.TempDir()
			old, newest := filepath.Join(aside, "old"), filepath.Join(aside, "newest")
			must(t, os.CopyFS(old, os.DirFS(r.path("acme"))))
			r.start(4)
			must(t, os.CopyFS(r.path(".twin"), os.DirFS(old)))
			must(t, os.Rename(r.path(".twin"), r.path("twin")))
			r.secrets["twin"] = r.secrets["acme"]
			r.claim(503, "could not be opened", "twin", "1")

			r.claim(200, "PROCEED", "acme", "1")
			if when == "closed" {
				r.awaitRest()
			}
			must(t, errors.Join(os.Rename(r.path("acme"), newest), os.Rename(old, r.path("acme"))))
			r.claim(500, "damaged", "acme", "1")
			r.awaitRest()
			r.claim(500, "damaged", "acme", "1")

			must(t, errors.Join(os.Rename(r.path("acme"), old), os.Rename(newest, r.path("acme"))))
			r.await("the newest copy", func() bool { status, _ := r.call("acme", "GET /logs/acme/health", ""); return status == 200 })
			r.claim(409, "PENDING", "acme", "1")
		})
	}
}
