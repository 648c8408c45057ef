package railtest

import (
	"context"
	"encoding/json"
	"flag"
	"io"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

var must = logtest.Must

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "16") // most of the time is the gateway's pauses between sends
	m.Run()
}

// A rig is a gateway for a built-in rail and its stand-in, on a clock that stands still.
type rig struct {
	*Provider
	t          *testing.T
	log        *logtest.Log
	rail       *rail.Rail
	client     *rail.Client
	url, token string
	// writes counts the agent's requests that are no reads.
	writes atomic.Int32
}

// counting is a rail that counts the writes that it is given.
type counting struct {
	gateway.Rail
	writes *atomic.Int32
	last   atomic.Pointer[http.Request]
}

func (c *counting) Read(ctx context.Context, r *http.Request, body []byte) (*gateway.Call, *rail.Reply, error) {
	if r.Method != http.MethodGet && !strings.HasSuffix(r.URL.Path, tokenPath) && c.last.Swap(r) != r {
		c.writes.Add(1)
	}
	return c.Rail.Read(ctx, r, body)
}

func newRig(t *testing.T, name string, ids ...string) *rig {
	t.Parallel()
	r, tokens := &rig{t: t}, filepath.Join(t.TempDir(), "tokens.jsonl")
	var reconciler *reconcile.Reconciler
	r.log = logtest.New(t, func(o *chain.Options) {
		o.Reconcile = func(ctx context.Context, log *chain.Log, ref string) error {
			return gateway.Recheck(reconciler)(ctx, log, ref)
		}
	})
	r.Provider = New(t, name, r.log.Now)
	var err error
	r.rail, err = rail.Builtin(name)
	must(t, err)
	r.client, err = r.rail.Connect(r.URL, r.Credential, nil)
	must(t, err)
	r.token, err = token.Create(tokens, token.Token{Name: "bot", Role: token.Agent, Agent: "bot"})
	must(t, err)
	reconciler = gateway.NewReconciler(lookup.Provider(r.client))
	g := gateway.New(r.log.Log, gateway.Config{Rail: &counting{Rail: gateway.FileRail(r.rail, r.client, ids), writes: &r.writes}, Reconciler: reconciler},
		service.Config{Tokens: tokens, Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelError}))})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error)
	go func() { served <- g.Serve(t.Context(), listener) }()
	t.Cleanup(func() { must(t, <-served) })
	r.url = "http://" + listener.Addr().String()
	return r
}

// An answer is what an agent sees.
type answer struct {
	code      int
	status    chain.Status
	ref, text string
	body      any
}

// send takes a request such as "POST /v2/payments", and headers as "Name: value".
func (r *rig) send(request, body string, headers ...string) (a answer) {
	r.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, r.url+path, strings.NewReader(body))
	must(r.t, err)
	for _, header := range append(headers, "Content-Type: application/json", r.rail.Credential.Header+": "+r.rail.Credential.Prefix+r.token) {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	res, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	must(r.t, err)
	defer func() { _ = res.Body.Close() }()
	data, _ := io.ReadAll(res.Body)
	a = answer{code: res.StatusCode, status: chain.Status(res.Header.Get("Counterfoil-Status")), ref: res.Header.Get("Counterfoil-Action-Ref"), text: string(data)}
	_ = json.Unmarshal(data, &a.body)
	if strings.Contains(a.text, secret) || strings.Contains(a.text, "access-") {
		r.t.Fatalf("the reply has the credential: %s", data)
	}
	return a
}

// expect demands a status, with a 2xx just if that is PROCEED, SKIP or none.
func (r *rig) expect(want chain.Status, request, body string, headers ...string) answer {
	r.t.Helper()
	a := r.send(request, body, headers...)
	if a.status != want || (a.code/100 == 2) != (want == chain.Proceed || want == chain.Skip || want == "") {
		r.t.Fatalf("%s %s: got %d %s, want %s: %s", request, body, a.code, a.status, want, a.text)
	}
	return a
}

// books demands the provider's effects, that the log verifies, and that all which
// was sent fits the provider's own description.
func (r *rig) books(want ...string) {
	r.t.Helper()
	if got := r.Effects(); !slices.Equal(got, want) {
		r.t.Fatalf("the provider has %q, want %q", got, want)
	}
	r.log.Verified()
	checkExchanges(r.t, r.rail.Name, r.Exchanges())
}

func (r *rig) budget(cents string) {
	_, err := r.log.Issue(r.t.Context(), receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", Budget: cents}, nil)
	must(r.t, err)
}

func (r *rig) spent(want string) {
	r.t.Helper()
	for account, err := range r.log.Mandates(r.t.Context()) {
		must(r.t, err)
		same(r.t, "the amount spent", account.Spent, want)
	}
}

// reconcile demands a verdict, as 'counterfoil reconcile' would give it.
func (r *rig) reconcile(ref string, want receipt.Status) {
	r.t.Helper()
	var result reconcile.Result
	must(r.t, reconcile.New(lookup.Provider(r.client)).Reconcile(r.t.Context(), r.log.Log, []string{ref}, func(got reconcile.Result) { result = got }))
	if result.Verdict != want {
		r.t.Fatalf("%s: got %s (%s: %s), want %s", result.Action.Intent.Type, result.Verdict, result.Code, result.Reason, want)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
