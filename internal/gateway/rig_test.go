package gateway

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

var must = logtest.Must

const (
	intents = "/v1/payment_intents"
	refunds = "/v1/refunds"
	// charge is a payment by one customer, without its amount.
	charge = "currency=usd&confirm=true&customer=cus_1&payment_method=pm_card_visa"
)

// A rig is a gateway for Stripe's stand-in, on a log whose clock stands still.
type rig struct {
	t        *testing.T
	log      *logtest.Log
	provider *stripetest.Fake
	upstream string
	// meddle, if set, sees each request to the provider first, and may answer it.
	meddle atomic.Pointer[func(http.ResponseWriter, *http.Request) (answered bool)]
	posts  atomic.Int32

	tokens, secret string
	url            string
	stop           func()

	mu    sync.Mutex
	lines bytes.Buffer // what the gateways have logged
}

func newRig(t *testing.T, adjust ...func(*Config)) *rig {
	t.Parallel()
	r := &rig{t: t, log: logtest.New(t), tokens: filepath.Join(t.TempDir(), "tokens.jsonl")}
	r.provider, r.secret = stripetest.New(t, r.log.Now), r.token("bot", token.Agent)
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodPost {
			r.posts.Add(1)
		}
		if meddle := r.meddle.Load(); meddle == nil || !(*meddle)(w, req) {
			r.provider.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(upstream.Close)
	r.upstream = upstream.URL
	r.url, r.stop = r.start(r.log.Log, adjust...)
	return r
}

func (r *rig) token(name string, role token.Role) string {
	t := token.Token{Name: name, Role: role}
	if role == token.Agent {
		t.Agent = name
	}
	secret, err := token.Create(r.tokens, t)
	must(r.t, err)
	return secret
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lines.Write(line)
}

// start runs one more gateway.
func (r *rig) start(log *chain.Log, adjust ...func(*Config)) (url string, stop func()) {
	file, err := rail.Builtin("stripe")
	must(r.t, err)
	client, err := file.Connect(r.upstream, stripetest.Key, nil)
	must(r.t, err)
	config := Config{Rail: FileRail(file, client, []string{"metadata.order_id"}), Reconciler: NewReconciler(lookup.Provider(client))}
	for _, fn := range adjust {
		fn(&config)
	}
	logger := slog.New(slog.NewJSONHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug}))
	return r.listen(New(log, config, service.Config{Tokens: r.tokens, Logger: logger}).Serve)
}

func (r *rig) listen(serve func(context.Context, net.Listener) error) (url string, stop func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(r.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- serve(ctx, listener) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(stop)
	return "http://" + listener.Addr().String(), stop
}

// onPost has fn see each POST to the provider.
func (r *rig) onPost(fn func(http.ResponseWriter, *http.Request) (answered bool)) {
	meddle := func(w http.ResponseWriter, req *http.Request) bool {
		return req.Method == http.MethodPost && fn(w, req)
	}
	r.meddle.Store(&meddle)
}

// stall holds the next POST at the provider. It returns once send has got that far.
func (r *rig) stall(send func()) (release func()) {
	arrived, released, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	r.onPost(func(http.ResponseWriter, *http.Request) bool {
		r.meddle.Store(nil)
		close(arrived)
		<-released
		return false
	})
	go func() { defer close(done); send() }()
	<-arrived
	release = sync.OnceFunc(func() { close(released); <-done })
	r.t.Cleanup(release)
	return release
}

// A reply is what an agent sees.
type reply struct {
	code        int
	status      chain.Status
	ref, body   string
	shouldRetry string

	ID           string
	Amount       int
	ClientSecret string `json:"client_secret"`
	Error        struct{ Type, Code, Message string }
}

// call takes headers as "Name: value". A connection that fails gives the zero reply.
func (r *rig) call(ctx context.Context, method, url, form string, headers ...string) (out reply) {
	req, _ := http.NewRequestWithContext(ctx, method, url, strings.NewReader(form))
	req.Header = http.Header{"Authorization": {"Bearer " + r.secret}, "Content-Type": {"application/x-www-form-urlencoded"}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	res, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	if err != nil {
		return out
	}
	defer func() { _ = res.Body.Close() }()
	body, _ := io.ReadAll(res.Body)
	out = reply{code: res.StatusCode, status: chain.Status(res.Header.Get(statusHeader)), ref: res.Header.Get(refHeader), body: string(body),
		shouldRetry: res.Header.Get("Stripe-Should-Retry")}
	_ = json.Unmarshal(body, &out)
	return out
}

var statusCodes = map[chain.Status]int{chain.Proceed: 200, chain.Skip: 200, chain.Pending: 409, chain.Unknown: 409, chain.Conflict: 400, chain.Denied: 403}

// expect posts a form, and demands an answer with its usual HTTP status.
func (r *rig) expect(want chain.Status, path, form string, headers ...string) reply {
	r.t.Helper()
	got := r.call(context.Background(), http.MethodPost, r.url+path, form, headers...)
	if got.status != want || got.code != statusCodes[want] || got.code != 200 && (got.shouldRetry != "false" || got.Error.Message == "") {
		r.t.Fatalf("%s %s: got %d %s, want %s: %s", path, form, got.code, got.status, want, got.body)
	}
	return got
}

// paid demands that so many actions have taken effect, each once, and that the log verifies.
func (r *rig) paid(want int) {
	r.t.Helper()
	n := 0
	for ref, objects := range r.provider.Paid() {
		if ref != "" {
			n += len(objects)
		}
	}
	if n != want {
		r.t.Fatalf("the provider has %d effects, not %d", n, want)
	}
	r.log.Verified()
}

func (r *rig) mandate(m receipt.Mandate) {
	m.ID, m.Agent, m.Currency = "m", "bot", "USD"
	_, err := r.log.Issue(context.Background(), m, nil)
	must(r.t, err)
}

func (r *rig) kinds(ref string) (kinds string) {
	history, err := r.log.Receipts(context.Background(), ref)
	must(r.t, err)
	for _, receipt := range history {
		kinds += " " + string(receipt.Kind)
	}
	return strings.TrimSpace(kinds)
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
