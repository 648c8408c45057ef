// Package stripetest is a stateful stand-in for Stripe, on a clock that the test
// sets. It has what stripe-mock lacks: idempotency keys that are stored, in use
// and pruned, search that lags, and requests that go wrong in chosen ways.
package stripetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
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

// A Fault is what goes wrong with one POST.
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
)

// A Fake is the server. Lock it to touch its fields while requests may arrive.
type Fake struct {
	*httptest.Server
	sync.Mutex
	// Objects are the books, oldest first.
	Objects []*Object
	// Faults are used up, one for each POST.
	Faults []Fault
	// Intercept, if set, may answer a GET in place of the books.
	Intercept func(http.ResponseWriter, *http.Request) (answered bool)
	// Calls counts requests by method and path, such as "GET /v1/charges".
	Calls map[string]int

	now     func() time.Time
	keys    map[string]*stored
	delayed []delayed
}

type stored struct {
	at      time.Time
	request string
	status  int // 0 while it runs
	body    any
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

// Fail sets the faults for the next POSTs.
func (f *Fake) Fail(faults ...Fault) {
	f.Lock()
	defer f.Unlock()
	f.Faults = faults
}

func (f *Fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.Lock()
	defer f.Unlock()
	f.catchUp()
	f.Calls[r.Method+" "+r.URL.Path]++
	w.Header().Set("Date", f.now().UTC().Format(http.TimeFormat))
	kind, id, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v1/"), "/")
	switch err := r.ParseForm(); {
	case r.Header.Get("Authorization") != "Bearer "+Key:
		reply(w, http.StatusUnauthorized, problem("invalid_request_error", ""))
	case err != nil || prefixes[kind] == "":
		reply(w, http.StatusNotFound, problem("invalid_request_error", ""))
	case r.Method == http.MethodPost:
		f.post(w, r, kind)
	case f.Intercept == nil || !f.Intercept(w, r):
		f.get(w, r.Form, kind, id)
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

func (f *Fake) post(w http.ResponseWriter, r *http.Request, kind string) {
	fault := None
	if len(f.Faults) > 0 {
		fault, f.Faults = f.Faults[0], f.Faults[1:]
	}
	if fault == Dropped {
		panic(http.ErrAbortHandler)
	}
	key, request := r.Header.Get("Idempotency-Key"), kind+"?"+r.PostForm.Encode()
	s := f.keys[key]
	switch {
	case fault == RateLimited:
		reply(w, http.StatusTooManyRequests, problem("invalid_request_error", "rate_limit"))
		return
	case s == nil || key == "" || f.now().Sub(s.at) >= keyLifetime:
		s = &stored{at: f.now(), request: request}
		f.keys[key] = s
		f.execute(s, fault, kind, r.PostForm)
	case s.request != request:
		reply(w, http.StatusBadRequest, problem("idempotency_error", ""))
		return
	case s.status == 0:
		reply(w, http.StatusConflict, problem("invalid_request_error", "idempotency_key_in_use"))
		return
	default:
		w.Header().Set("Idempotent-Replayed", "true")
	}
	switch {
	case fault == ReplyLost || s.status == 0:
		panic(http.ErrAbortHandler)
	case fault == Gateway504:
		http.Error(w, "<html>Gateway Timeout</html>", http.StatusGatewayTimeout)
	default:
		reply(w, s.status, s.body)
	}
}

func (f *Fake) execute(s *stored, fault Fault, kind string, form url.Values) {
	amount, _ := strconv.ParseInt(form.Get("amount"), 10, 64)
	create := func(at time.Time, status string) *Object {
		return f.add(Object{Kind: kind, Status: status, Created: at, Amount: amount, Currency: form.Get("currency"),
			Ref: form.Get("metadata[counterfoil_action_ref]"), Key: form.Get("metadata[counterfoil_key]"),
			Destination: form.Get("transfer_data[destination]"), Reverses: cmp.Or(form.Get("payment_intent"), form.Get("charge"))})
	}
	succeed := func(at time.Time) { s.status, s.body = http.StatusOK, create(at, "succeeded").render(kind, "") }
	after := func(d time.Duration, do func(time.Time)) { f.delayed = append(f.delayed, delayed{f.now().Add(d), do}) }
	switch fault {
	case Slow:
		after(10*time.Minute, succeed)
	case Declines:
		create(f.now(), "failed")
		s.status, s.body = http.StatusPaymentRequired, problem("card_error", "card_declined")
	case Stored500, Stored500Paid:
		if s.status, s.body = http.StatusInternalServerError, problem("api_error", ""); fault == Stored500Paid {
			after(20*time.Hour, func(at time.Time) { create(at, "succeeded") })
		}
	case Processing:
		o := create(f.now(), "pending")
		s.status, s.body = http.StatusOK, o.render(kind, "")
		after(time.Hour, func(time.Time) { o.Status = "succeeded" })
	default:
		succeed(f.now())
	}
}

func problem(kind, code string) any {
	return members{"error": members{"type": kind, "code": code, "message": fmt.Sprint("the fake says ", kind, " ", code)}}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
