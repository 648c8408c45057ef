package console

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A rig is a console on a real log. Its service is open, which must admit nobody.
type rig struct {
	testing.TB
	log     *logtest.Log
	config  Config
	node    http.Handler
	secrets map[string]string
	records map[string][]reconcile.Record // the provider's, by action_ref
}

func newRig(t testing.TB, adjust ...func(*chain.Options)) *rig {
	r := &rig{TB: t, log: logtest.New(t, append(adjust, func(o *chain.Options) { o.Name = "payments.example.com" })...),
		secrets: map[string]string{}, records: map[string][]reconcile.Record{}}
	key, err := keys.Generate()
	r.must(err)
	provider := reconcile.Provider{Name: "bank", Batch: 1, FlightTime: time.Hour, Find: func(_ context.Context, q []reconcile.Query) ([]reconcile.Evidence, error) {
		return []reconcile.Evidence{{Time: r.log.Now(), Records: r.records[q[0].Action.Ref]}}, nil
	}}
	r.config = Config{Tokens: filepath.Join(t.TempDir(), "tokens.jsonl"), Approver: key, Reconciler: reconcile.New(provider)}
	for _, t := range []token.Token{{Name: "on-call", Role: token.Operator}, {Name: "audit", Role: token.Auditor}, {Name: "bot", Role: token.Agent, Agent: "bot"}} {
		r.secrets[t.Name], err = token.Create(r.config.Tokens, t)
		r.must(err)
	}
	r.start()
	return r
}

// start replaces the node with one that remembers nothing.
func (r *rig) start() {
	s := service.New(r.log.Log, service.Config{Tokens: r.config.Tokens, Open: true})
	Mount(s, r.config)
	r.node = s
}

func (r *rig) must(err error) {
	r.Helper()
	logtest.Must(r, err)
}

func (r *rig) unknown(in chain.Intent) receipt.Action {
	return r.log.Report(r.log.Expect(in, chain.Proceed), receipt.Unknown)
}

func (r *rig) paid(in chain.Intent) receipt.Action {
	return r.log.Report(r.log.Expect(in, chain.Proceed), receipt.Succeeded)
}

func (r *rig) settle(claim chain.Answer, o chain.Outcome) receipt.Action {
	a, err := r.log.Settle(r.Context(), claim.Claim, o)
	r.must(err)
	return a
}

// hold gives the provider a payment in USD for an action.
func (r *rig) hold(a receipt.Action, id, amount string) {
	r.records[a.Ref] = []reconcile.Record{{ID: id, State: receipt.Succeeded, Confirmed: receipt.Confirmed{Amount: amount, Currency: "USD"}}}
}

func (r *rig) size() int64 {
	head, err := (*engine.Log)(r.log.Log).Head(r.Context())
	r.must(err)
	return head.Size
}

// mandate issues one whose approver, if it needs any, is the console.
func (r *rig) mandate(m receipt.Mandate) {
	if m.ApproveAbove != "" {
		m.Approvers = []string{publicOf(r.config.Approver)}
	}
	r.issue(m)
}

func (r *rig) issue(m receipt.Mandate) {
	r.Helper()
	_, err := r.log.Issue(r.Context(), m, nil)
	r.must(err)
}

func (r *rig) request(in chain.Intent) receipt.Request {
	r.log.Expect(in, chain.Denied)
	requests, err := r.log.Requests(r.Context())
	r.must(err)
	return requests[len(requests)-1]
}

func (r *rig) anchor() {
	note, err := r.log.Checkpoint(r.Context())
	r.must(err)
	_, err = r.log.Append(r.Context(), receipt.Receipt{Kind: receipt.KindAnchor, Anchor: &receipt.Anchor{Type: "witness", Target: "witness.example", Checkpoint: string(note)}})
	r.must(err)
}

func pay(agent, kind, scope string, amount int, currency, payee string) chain.Intent {
	return chain.Intent{Agent: agent, Type: kind, Scope: scope, Tagged: true, Args: map[string]any{"for": scope, "amount": amount},
		Context: receipt.Context{Task: "run-" + scope[len(scope)-4:], Tool: "payments", Policy: "spend-policy", PolicyVersion: "7"},
		Payment: &receipt.Payment{Amount: fmt.Sprint(amount), Currency: currency, Payee: payee}}
}

// month fills the log with a month's work, and returns an unknown action and a request.
func (r *rig) month() (receipt.Action, receipt.Request) {
	r.mandate(receipt.Mandate{ID: "supplier-invoices", Agent: "billing", Currency: "USD", Budget: "3000000", ApproveAbove: "200000"})
	r.mandate(receipt.Mandate{ID: "customer-refunds", Agent: "support", Currency: "USD", Period: "month", PeriodBudget: "150000", ApproveAbove: "20000"})
	for day := range 28 {
		for i, in := range []chain.Intent{
			pay("billing", "invoice.pay", fmt.Sprint("invoice:", 1010+day), 14000+day*day*7919%90000, "USD", "northwind"),
			pay("support", "refund.issue", fmt.Sprint("order:", 88100+day), 1500+day*613%5000, "USD", fmt.Sprint("cus_", 4200+day)),
			pay("travel", "ticket.book", fmt.Sprint("trip:", 2200+day), 8000+day*3770%21000, "JPY", "rail-east"),
		}[:2+day%3/2] {
			claim := r.log.Expect(in, chain.Proceed)
			_, err := r.log.Settle(r.Context(), claim.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: fmt.Sprintf("ch_%d_%d", day, i)})
			if r.must(err); day%7 == i {
				r.log.Expect(in, chain.Skip)
			}
		}
		r.log.Advance(24*time.Hour + 19*time.Minute)
	}
	in := pay("billing", "invoice.pay", "invoice:1042", 124000, "USD", "northwind")
	unknown := r.unknown(in)
	r.log.Advance(40 * time.Second)
	r.log.Expect(in, chain.Unknown)
	r.log.Advance(95 * time.Minute)
	claim := r.log.Expect(pay("support", "refund.issue", "order:88213", 4200, "USD", "cus_4311"), chain.Proceed)
	r.log.Report(claim, receipt.Succeeded)
	r.log.Report(claim, receipt.Failed)
	r.log.Advance(50 * time.Minute)
	request := r.request(pay("billing", "invoice.pay", "invoice:1047", 480000, "USD", "fabrikam"))
	r.log.Advance(20 * time.Minute)
	r.log.Expect(pay("travel", "ticket.book", "trip:2291", 14500, "JPY", "rail-east"), chain.Proceed)
	r.anchor()
	r.log.Advance(17 * time.Minute)
	return unknown, request
}

// A person keeps a cookie, and the proof from their last page.
type person struct {
	*rig
	cookie *http.Cookie
	proof  string
	header http.Header // added to each request
	last   *httptest.ResponseRecorder
}

var proofField = regexp.MustCompile(`name="proof" value="(\w+)"`)

func (r *rig) as(name string) *person {
	p := &person{rig: r}
	p.post(303, "/login", "token", " "+r.secrets[name]+"\r\n")
	p.get(200, "/")
	return p
}

func (p *person) get(status int, path string) string {
	p.Helper()
	return p.do(status, "GET", path, nil)
}

func (p *person) post(status int, path string, fields ...string) string {
	p.Helper()
	form := url.Values{"proof": {p.proof}}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return p.do(status, "POST", path, strings.NewReader(form.Encode()))
}

func (p *person) do(status int, method, path string, body io.Reader) string {
	p.Helper()
	req := httptest.NewRequest(method, "http://127.0.0.1"+path, body)
	if p.header != nil {
		req.Header = p.header.Clone()
	}
	if req.Header.Set("Content-Type", "application/x-www-form-urlencoded"); p.cookie != nil {
		req.AddCookie(p.cookie)
	}
	p.last = httptest.NewRecorder()
	p.node.ServeHTTP(p.last, req)
	page := p.last.Body.String()
	if p.last.Code != status {
		p.Fatalf("%s %s: status %d, want %d\n%s", method, path, p.last.Code, status, page)
	}
	if cookie, err := http.ParseSetCookie(p.last.Header().Get("Set-Cookie")); err == nil {
		p.cookie = cookie
	}
	if found := proofField.FindStringSubmatch(page); found != nil {
		p.proof = found[1]
	}
	return page
}

// wantInOrder demands that a page has each part after the one before.
func (r *rig) wantInOrder(page string, parts ...string) {
	r.Helper()
	rest, found := page, false
	for _, part := range parts {
		if _, rest, found = strings.Cut(rest, part); !found {
			r.Fatalf("no %q in its place in\n%s", part, page)
		}
	}
}
