// Package stripetest is a stateful stand-in for Stripe, on a clock that the test
// sets. It has what stripe-mock lacks: idempotency keys that are stored, in use
// and pruned, search that lags, connected accounts, approvals, and requests that go
// wrong in chosen ways. It was written from Stripe's documents, not from its replies.
package stripetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/stripe/stripe-go/v85"
)

const (
	// Key is the only API key that it accepts.
	Key         = "sk_test_fake"
	keyLifetime = 24 * time.Hour
)

// A Fault is what goes wrong with one write.
type Fault int

// The faults. Only Declines and the two Stored500s are kept under the key.
const (
	None          Fault = iota
	Dropped             // the request never arrives, and the connection is reset
	ReplyLost           // it takes effect, and the connection is reset
	Gateway504          // it takes effect, and a gateway answers with HTML
	Slow                // it takes effect after ten minutes; meanwhile its key is in use
	RateLimited         // 429
	Declines            // 402
	Stored500           // 500, and nothing comes of it
	Stored500Paid       // 500, and it takes effect 20 hours later
	Processing          // 200, and it succeeds an hour later
	NeedsApproval       // 403, and it takes effect on [Fake.Approve]
	ApprovalLost        // the same, but the connection is reset
)

// A Fake is the server. Lock it to touch its fields while requests may arrive.
type Fake struct {
	*httptest.Server
	sync.Mutex
	// Objects are the books, oldest first.
	Objects []*Object
	// Accounts are the connected accounts, which Stripe-Account may name.
	Accounts []string
	// Forbidden are the kinds, by their paths, that the key may not read.
	Forbidden []string
	// Faults are used up, one for each write.
	Faults []Fault
	// Intercept, if set, may answer a GET in place of the books.
	Intercept func(http.ResponseWriter, *http.Request) (answered bool)
	// Calls counts requests by method and path, such as "GET /v1/charges".
	Calls map[string]int

	now       func() time.Time
	keys      map[string]*stored // by account and key
	delayed   []delayed
	approvals []*approval
}

type stored struct {
	at      time.Time
	request string
	answer  // its status is 0 while it runs
}

type answer struct {
	status int
	body   any
}

type delayed struct {
	at time.Time
	do func(at time.Time)
}

// Start starts a fake on the loopback address.
func Start(now func() time.Time) *Fake {
	f := &Fake{now: now, keys: map[string]*stored{}, Calls: map[string]int{}}
	f.Server = httptest.NewServer(f)
	return f
}

// New starts a fake that ends with the test.
func New(t testing.TB, now func() time.Time) *Fake {
	f := Start(now)
	t.Cleanup(f.Close)
	return f
}

// Client returns a client for a server at address. It does not retry.
func Client(address string) *sdk.Client {
	return sdk.NewClient(Key, sdk.WithBackends(sdk.NewBackendsWithConfig(&sdk.BackendConfig{URL: &address, MaxNetworkRetries: new(int64(0)),
		// net/http would resend on a connection that it has used before.
		HTTPClient:      &http.Client{Transport: &http.Transport{DisableKeepAlives: true}},
		EnableTelemetry: new(false), LeveledLogger: &sdk.LeveledLogger{Level: sdk.LevelNull}})))
}

// Fail sets the faults for the next writes.
func (f *Fake) Fail(faults ...Fault) {
	f.Lock()
	defer f.Unlock()
	f.Faults = faults
}

// PruneKeys forgets every idempotency key, as a day's passing does.
func (f *Fake) PruneKeys() {
	f.Lock()
	defer f.Unlock()
	clear(f.keys)
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	f.catchUp()
	f.Calls[r.Method+" "+r.URL.Path]++
	w.Header().Set("Date", f.now().UTC().Format(http.TimeFormat))
	err := r.ParseForm()
	c := &call{Fake: f, form: r.Form, account: r.Header.Get("Stripe-Account"), key: r.Header.Get("Idempotency-Key"), method: r.Method}
	path := append(strings.SplitN(strings.TrimPrefix(r.URL.Path, "/v1/"), "/", 4), "", "", "")
	c.kind, c.id, c.verb, c.inner = path[0], path[1], path[2], path[3]
	switch {
	case r.Header.Get("Authorization") != "Bearer "+Key:
		problem(http.StatusUnauthorized, "invalid_request_error", "").write(w)
	case err != nil:
		invalid("", "").write(w)
	case c.account != "" && !slices.Contains(f.Accounts, c.account):
		problem(http.StatusForbidden, "invalid_request_error", "account_invalid").write(w)
	case r.Method != http.MethodGet:
		c.post(w)
	case f.Intercept != nil && f.Intercept(w, r):
	case r.URL.Path == "/v2/core/approval_requests":
		f.listApprovals(r.Header.Get("Stripe-Version")).write(w)
	default:
		c.get().write(w)
	}
}

// catchUp lets happen what was due by now.
func (f *Fake) catchUp() {
	var later []delayed
	for _, d := range f.delayed {
		if d.at.After(f.now()) {
			later = append(later, d)
		} else {
			d.do(d.at)
		}
	}
	f.delayed = later
}

func (f *Fake) after(d time.Duration, do func(time.Time)) {
	f.delayed = append(f.delayed, delayed{f.now().Add(d), do})
}

// post applies the next fault and the rules of idempotency keys to a write.
func (c *call) post(w http.ResponseWriter) {
	fault := None
	if len(c.Faults) > 0 {
		fault, c.Faults = c.Faults[0], c.Faults[1:]
	}
	if fault == Dropped {
		panic(http.ErrAbortHandler)
	}
	key, request := c.account+" "+c.key, fmt.Sprint(c.method, c.kind, c.id, c.verb, c.form.Encode())
	s := c.keys[key]
	switch {
	case fault == RateLimited:
		s = &stored{answer: problem(http.StatusTooManyRequests, "invalid_request_error", "rate_limit")}
	case s == nil || c.key == "" || c.now().Sub(s.at) >= keyLifetime:
		s = &stored{at: c.now(), request: request}
		c.keys[key] = s
		if c.execute(s, fault); s.status/100 == 4 && s.status != http.StatusPaymentRequired {
			delete(c.keys, key) // it did not start to run
		}
	case s.request != request:
		s = &stored{answer: problem(http.StatusBadRequest, "idempotency_error", "")}
	case s.status == 0:
		s = &stored{answer: problem(http.StatusConflict, "invalid_request_error", "idempotency_key_in_use")}
	default:
		w.Header().Set("Idempotent-Replayed", "true")
	}
	switch {
	case fault == ReplyLost || fault == ApprovalLost || s.status == 0:
		panic(http.ErrAbortHandler)
	case fault == Gateway504:
		http.Error(w, "<html>Gateway Timeout</html>", http.StatusGatewayTimeout)
	default:
		s.write(w)
	}
}

func (c *call) execute(s *stored, fault Fault) {
	if c.awaitsApproval() {
		s.answer = invalid("", "")
		return
	}
	switch fault {
	case Slow:
		c.after(10*time.Minute, func(at time.Time) { s.answer = c.run(at, "succeeded") })
	case Declines:
		s.answer = c.run(c.now(), "failed")
	case Stored500, Stored500Paid:
		if s.answer = problem(http.StatusInternalServerError, "api_error", ""); fault == Stored500Paid {
			c.after(20*time.Hour, func(at time.Time) { c.run(at, "succeeded") })
		}
	case Processing:
		s.answer = c.run(c.now(), "pending")
	case NeedsApproval, ApprovalLost:
		s.answer = c.askApproval()
	default:
		s.answer = c.run(c.now(), "succeeded")
	}
}

func problem(status int, kind, code string) answer {
	e := members{"type": kind, "message": fmt.Sprint("the fake says ", kind, " ", code)}
	if code != "" {
		e["code"] = code
	}
	return answer{status, members{"error": e}}
}

// with adds a member to an error.
func (a answer) with(name string, value any) answer {
	a.body.(members)["error"].(members)[name] = value
	return a
}

func invalid(code, param string) answer {
	a := problem(http.StatusBadRequest, "invalid_request_error", code)
	if param != "" {
		a.with("param", param)
	}
	return a
}

func noObject() answer {
	return problem(http.StatusNotFound, "invalid_request_error", "resource_missing")
}
func noRoute() answer { return problem(http.StatusNotFound, "invalid_request_error", "") }

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body)
}
