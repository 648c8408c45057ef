package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

var order = logtest.Payment("order:1", "4200")

// landmark, once paid, shows which account the log's payments go to.
var landmark = logtest.Payment("order:0", "1")

// failPage answers the nth GET, and each after it, in place of the books.
func failPage(n, status int, body string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		if n--; n > 0 {
			return false
		}
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
		return true
	}
}

// failList answers for one path under /v1: its first page or, with " after", a later one.
func failList(page string, status int, body string) func(http.ResponseWriter, *http.Request) bool {
	path, later := strings.CutSuffix(page, " after")
	return func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Path == "/v1/"+path && r.Form.Has("starting_after") == later && failPage(1, status, body)(w, r)
	}
}

// holding is a provider that holds these records for every action, and has no clock.
func holding(name string, records ...reconcile.Record) reconcile.Provider {
	return reconcile.Provider{Name: name, FlightTime: time.Minute, Find: func(_ context.Context, q []reconcile.Query) ([]reconcile.Evidence, error) {
		return slices.Repeat([]reconcile.Evidence{{Records: records}}, len(q)), nil
	}}
}

func TestRetriedAfterTheEffect(t *testing.T) {
	g := newRig(t)
	answer := g.Expect(order, chain.Proceed)
	_, err := g.send(t.Context(), order, answer)
	logtest.Must(t, err)
	g.Restart()
	g.Expect(order, chain.Pending)
	g.hooked = true
	if skip := g.Expect(order, chain.Skip); skip.ProviderID != "pi_1" || skip.Confirmed.Fee != "30" {
		t.Errorf("the replay has %q and %+v", skip.ProviderID, skip.Confirmed)
	}
	g.wantPaid(answer.Ref, 1)
}

func TestATimeoutIsNoFailureAndAForgottenKeyPaysOnce(t *testing.T) {
	for _, fault := range []stripetest.Fault{stripetest.Gateway504, stripetest.ReplyLost, stripetest.Slow, stripetest.Stored500Paid, stripetest.Processing} {
		t.Run(fmt.Sprint(fault), func(t *testing.T) {
			g := newRig(t)
			a := g.pay(order, fault)
			if again := g.Expect(order, chain.Unknown); again.IdempotencyKey != a.IdempotencyKey {
				t.Error("the key changed")
			}
			g.Advance(25 * time.Hour)
			g.want(a.Ref, "matched succeeded")
			g.Expect(order, chain.Skip)
			if g.wantPaid(a.Ref, 1); g.calls("POST /v1/payment_intents") != 1 {
				t.Error("the reconciler wrote to the provider")
			}
		})
	}
}

func TestMissingWaitsAndKeepsTheKey(t *testing.T) {
	for fault, early := range map[stripetest.Fault]time.Duration{stripetest.Dropped: 20 * time.Minute, stripetest.Stored500: 24*time.Hour + 5*time.Minute} {
		t.Run(early.String(), func(t *testing.T) {
			g := newRig(t)
			g.pay(landmark)
			a := g.pay(order, fault)
			g.Advance(early)
			g.want(a.Ref, "unknown/too_early unknown")
			if g.want(a.Ref, "unknown/too_early unknown").Recorded {
				t.Error("a look that learnt nothing left a receipt")
			}
			g.Advance(time.Minute)
			g.want(a.Ref, "missing failed")
			if retry := g.pay(order); retry.State != receipt.Succeeded || retry.IdempotencyKey != a.IdempotencyKey {
				t.Errorf("the retry is %s under %s", retry.State, retry.IdempotencyKey)
			}
		})
	}
}

func TestASteppedClockProvesNothing(t *testing.T) {
	g := newRig(t)
	a := g.pay(order, stripetest.Dropped)
	g.edit(func(*stripetest.Fake) { g.ahead = time.Hour })
	g.Advance(time.Hour)
	g.want(a.Ref, "unknown/too_early unknown")

	g.use(holding("bank"))
	g.want(a.Ref, "unknown/no_clock unknown")
	g.uptime = 6 * time.Minute
	g.want(a.Ref, "unknown/no_clock unknown")
	g.uptime += time.Second
	g.want(a.Ref, "missing failed")

	g.use(holding("bank")) // a new process need not watch it all again
	g.hooked = true
	g.Expect(order, chain.Proceed)
}

func TestSearchFindsWhatAFastClockHidesFromTheListing(t *testing.T) {
	g := newRig(t)
	g.edit(func(*stripetest.Fake) { g.ahead = 3 * time.Hour })
	a := g.pay(order, stripetest.ReplyLost)
	g.Advance(4 * time.Hour)
	g.want(a.Ref, "matched succeeded")
}

func TestAbsenceProvesNothing(t *testing.T) {
	g := newRig(t)
	untagged, elsewhere, mail := logtest.Payment("a", "1"), logtest.Payment("b", "1"), chain.Intent{Agent: "bot", Type: "mail", Scope: "c", Tagged: true}
	untagged.Tagged, elsewhere.Payment.Provider = false, "bank"
	var refs []string
	for _, in := range []chain.Intent{untagged, elsewhere, mail, order} {
		refs = append(refs, g.Expect(in, chain.Proceed).Ref)
	}
	g.Advance(48 * time.Hour)
	g.want(refs[0], "unknown/untagged unknown")
	g.want(refs[1], "unknown/no_provider unknown")
	g.want(refs[2], "unknown/no_provider unknown")
	g.use(stripe.Provider(g.client), holding("bank"))
	g.want(refs[3], "unknown/no_provider unknown")
}

func TestAnErrorOnAnyPageIsUnknown(t *testing.T) {
	g := newRig(t)
	a := g.pay(order, stripetest.Dropped)
	for range 150 {
		g.fake.Add(stripetest.Object{Amount: 1})
	}
	g.Advance(final)
	pages := []string{"payment_intents", "payment_intents after", "charges after", "refunds", "transfers", "payouts", "invoices", "accounts",
		"events after", "payment_intents/search", "charges/search"}
	for _, page := range pages {
		bodies := map[string]int{`{"error":{"type":"api_error"}}`: 500, `{"error":{"code":"rate_limit"}}`: 429, "<html>": 200, `{"data":[null]}`: 200,
			"{}": 200, `{"data":[],"has_more":true}`: 200}
		for body, status := range bodies {
			g.edit(func(f *stripetest.Fake) { f.Intercept = failList(page, status, body) })
			if r := g.check(a.Ref)[0]; r.Code != "lookup_failed" || r.Action.State != receipt.Unknown {
				t.Fatalf("%s for %s: %s, %s", body, page, r.Verdict, r.Reason)
			}
		}
	}
	g.edit(func(f *stripetest.Fake) {
		f.Intercept = failList("charges/search", 400, `{"error":{"message":"no search here"}}`)
	})
	g.want(a.Ref, "missing failed")
}

func TestWhatTheProviderHolds(t *testing.T) {
	type object = stripetest.Object
	for _, c := range []struct {
		want string
		held []object
	}{
		{"matched succeeded", []object{{Amount: 4200, Status: "failed"}, {Amount: 4200, Converted: 3900, Available: true}}},
		{"mismatched/other_amount disputed", []object{{Amount: 4201}}},
		{"mismatched/other_amount disputed", []object{{Amount: 4200, Currency: "eur"}}},
		{"mismatched/other_payee disputed", []object{{Amount: 4200, Destination: "acct_2"}}},
		{"mismatched/refunded disputed", []object{{Amount: 4200, Refunded: 1}}},
		{"mismatched/charged_back disputed", []object{{Amount: 4200, Disputed: true}}},
		{"mismatched/second_effect disputed", []object{{Amount: 4200}, {Amount: 4200, Kind: stripetest.Charges}}},
		{"unknown/processing unknown", []object{{Amount: 4200, Status: "pending"}}},
		{"missing failed", []object{{Amount: 4200, Status: "failed"}}},
	} {
		t.Run(c.want, func(t *testing.T) {
			g := newRig(t)
			ref := g.Expect(order, chain.Proceed).Ref
			for _, o := range c.held {
				o.Ref = ref
				g.fake.Add(o)
			}
			g.Advance(final)
			first := g.want(ref, c.want)
			if !first.Recorded || g.want(ref, c.want).Recorded || !g.Verified().Valid {
				t.Error("want one finding, in a valid log")
			}
			if a := first.Action; a.Matched && (a.Confirmed.ConvertedAmount != "3900" || a.Confirmed.ConvertedCurrency != "EUR" || a.Cleared.IsZero()) {
				t.Errorf("confirmed %+v, cleared %v", a.Confirmed, a.Cleared)
			}
		})
	}
}

func TestARefundIsAnActionOfItsOwn(t *testing.T) {
	g := newRig(t)
	paid, refund := g.pay(order), logtest.Payment("order:1", "1000")
	refund.Type, refund.Reverses = "refund", paid.Ref
	back := g.pay(refund, stripetest.ReplyLost)
	if r := g.want(back.Ref, "matched succeeded"); r.ProviderID != "re_2" {
		t.Errorf("the refund is %s", r.ProviderID)
	}
	g.want(paid.Ref, "matched succeeded")

	g.fake.Add(stripetest.Object{Kind: stripetest.Refunds, Amount: 5, Reverses: paid.ProviderID})
	seen := g.want(paid.Ref, "mismatched/refunded disputed").Action
	_, err := g.Resolve(t.Context(), seen, chain.Outcome{Status: receipt.Succeeded, Reason: "goodwill"})
	logtest.Must(t, err)
	g.want(paid.Ref, "mismatched/refunded succeeded") // the operator knew of that one
	g.fake.Add(stripetest.Object{Kind: stripetest.Refunds, Amount: 5, Reverses: paid.ProviderID})
	g.want(paid.Ref, "mismatched/refunded disputed")

	g.edit(func(f *stripetest.Fake) { f.Objects[1].Status = "failed" })
	g.want(back.Ref, "mismatched/contradicted disputed")
}

func TestAReportedSuccessIsChecked(t *testing.T) {
	g := newRig(t)
	report := func(scope, id string, tagged bool) string {
		in := logtest.Payment(scope, "4200")
		in.Tagged = tagged
		a, err := g.Settle(t.Context(), g.Expect(in, chain.Proceed).Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: id})
		logtest.Must(t, err)
		return a.Ref
	}
	g.fake.Add(stripetest.Object{Amount: 4200})
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: "another"})
	if r := g.want(report("by its charge", "ch_1", false), "matched succeeded"); r.ProviderID != "ch_1" || g.calls("GET /v1/charges") > 0 {
		t.Errorf("found as %s, with %d listings", r.ProviderID, g.calls("GET /v1/charges"))
	}
	g.want(report("the same by its intent", "pi_1", false), "mismatched/shared_provider_id disputed")
	g.want(report("another's", "pi_2", true), "mismatched/other_action disputed")
	if r := g.want(report("invented and untagged", "pi_8", false), "unknown/untagged succeeded"); r.Next != "stop" {
		t.Errorf("a run is told to %s at an id that the provider does not know", r.Next)
	}
	invented := report("invented", "pi_9", true)
	if r := g.want(invented, "unknown/too_early succeeded"); r.Next != "stop" {
		t.Errorf("a run is told to %s at a success that the provider does not show", r.Next)
	}
	g.Advance(final)
	g.want(invented, "missing/contradicted disputed")
}

func TestAnotherAccountProvesNothing(t *testing.T) {
	g := newRig(t)
	paid, lost := g.pay(logtest.Payment("a", "1")), g.pay(order, stripetest.ReplyLost)
	also, dropped := g.pay(logtest.Payment("b", "1")), g.pay(logtest.Payment("c", "1"), stripetest.Dropped)
	g.Advance(48 * time.Hour)
	other := stripetest.New(t, g.Now)
	g.use(stripe.Provider(stripetest.Client(other.URL)))
	g.hooked = true
	g.Expect(order, chain.Unknown)
	for _, r := range g.check(paid.Ref, lost.Ref, also.Ref, dropped.Ref) {
		if r.Code != "other_account" || r.Next != "stop" || r.Action.State == receipt.Failed || r.Action.State == receipt.Disputed {
			t.Errorf("%s is %s, %s: %s", r.Action.Intent.Scope, r.Action.State, r.Verdict, r.Reason)
		}
	}
	g.use(stripe.Provider(g.client))
	g.edit(func(f *stripetest.Fake) { f.Intercept = failList("payment_intents/"+also.ProviderID, 500, "{}") })
	if r := g.check(dropped.Ref)[0]; r.Code != "lookup_failed" {
		t.Errorf("a landmark that cannot be read gave %s", r.Verdict)
	}
	g.edit(func(f *stripetest.Fake) { f.Intercept = nil })
	g.want(dropped.Ref, "missing failed")
	g.Expect(order, chain.Skip)
}

func TestALatePaymentIsFound(t *testing.T) {
	g := newRig(t)
	other := logtest.Payment("order:2", "4200")
	left, retried := g.pay(order, stripetest.Dropped), g.pay(other, stripetest.Dropped)
	g.Advance(final)
	g.sweep()
	g.pay(other)
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: left.Ref})
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: retried.Ref})
	g.use(stripe.Provider(g.client)) // a new process
	g.sweep()
	if a, b := g.Current(left.Ref).State, g.Current(retried.Ref).State; a != receipt.Succeeded || b != receipt.Disputed {
		t.Errorf("they are %s and %s", a, b)
	}
	if g.Advance(25 * time.Hour); len(g.sweep()) != 1 {
		t.Error("after a day only the dispute should be due")
	}
}

func TestARetryLooksAgainAtWhatWasMissing(t *testing.T) {
	g := newRig(t)
	g.pay(landmark)
	other := logtest.Payment("order:2", "4200")
	late := g.pay(order, stripetest.Dropped)
	g.pay(other, stripetest.Dropped)
	g.Advance(final)
	g.sweep()
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: late.Ref})
	g.Advance(30 * 24 * time.Hour)
	g.hooked = true
	g.Expect(order, chain.Skip)
	g.Expect(other, chain.Proceed)
}

func TestARetryNeedsTheKeyOrASecondLook(t *testing.T) {
	g := newRig(t)
	soon, late := logtest.Payment("order:2", "1"), logtest.Payment("order:3", "1")
	g.pay(landmark)
	g.pay(soon, stripetest.Dropped)
	g.pay(order, stripetest.Dropped)
	unfinished := g.pay(late, stripetest.Dropped)
	g.Advance(final)
	g.sweep()
	g.hooked = true
	g.edit(func(f *stripetest.Fake) { f.Intercept = failPage(1, 500, "{}") })
	g.Expect(soon, chain.Proceed)

	g.Advance(23 * time.Hour)
	for range 7 { // past the quota of looks
		if refused := g.Expect(order, chain.Unknown); refused.Code != "missing_unconfirmed" {
			t.Errorf("refused as %s: %s", refused.Code, refused.Reason)
		}
	}
	guest, err := chain.Open(t.Context(), g.Dir, nil)
	logtest.Must(t, err)
	defer func() { _ = guest.Close() }()
	if answer, _ := guest.Claim(t.Context(), order); answer.Status != chain.Unknown {
		t.Errorf("another process is told %q", answer.Status)
	}

	g.Advance(time.Minute)
	g.edit(func(f *stripetest.Fake) { f.Intercept = nil })
	g.fake.Add(stripetest.Object{Amount: 1, Ref: unfinished.Ref, Status: "pending"})
	g.Expect(late, chain.Unknown)
	g.Expect(order, chain.Proceed)
}

func TestAPauseDoesNotUseUpTheSecondLook(t *testing.T) {
	g := newRig(t)
	a := g.pay(order, stripetest.Dropped)
	g.Advance(final)
	g.want(a.Ref, "missing failed")
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: a.Ref})
	g.Advance(25 * time.Hour)
	g.pay(logtest.Payment(order.Scope, "1"), stripetest.ReplyLost)
	g.hooked = true
	g.Expect(order, chain.Skip)
}

func TestAConclusiveMissingNeedsNoSecondLook(t *testing.T) {
	g := newRig(t)
	a, p := g.pay(order, stripetest.Dropped), stripe.Provider(g.client)
	p.Conclusive, p.KeyLifetime = true, 0
	g.use(p)
	g.Advance(final)
	g.want(a.Ref, "missing failed")
	g.edit(func(f *stripetest.Fake) { f.Intercept = failPage(1, 500, "{}") })
	g.hooked = true
	g.Expect(order, chain.Proceed)
}

func TestAnotherAccountCannotRepeatALogsFirstPayment(t *testing.T) {
	g := newRig(t)
	second, third := logtest.Payment("order:2", "1"), logtest.Payment("order:3", "1")
	a, b, c := g.pay(order, stripetest.ReplyLost), g.pay(second, stripetest.ReplyLost), g.pay(third, stripetest.ReplyLost)
	g.use(stripe.Provider(stripetest.Client(stripetest.New(t, g.Now).URL)))
	g.Advance(final)
	g.want(a.Ref, "missing failed")
	g.want(b.Ref, "missing failed")
	g.hooked = true
	g.Expect(order, chain.Proceed) // under the key that Stripe still keeps

	g.Advance(24 * time.Hour)
	g.Expect(second, chain.Unknown)
	g.want(c.Ref, "unknown/other_account unknown")
}

func TestARestoredLogFindsWhatItForgot(t *testing.T) {
	g := newRig(t)
	g.Advance(time.Minute)
	intent := receipt.Intent{Agent: order.Agent, Type: order.Type, Scope: order.Scope, Payment: order.Payment}
	g.Advance(2 * time.Hour)
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: "the lost one", Key: receipt.IdempotencyKey(intent.Fingerprint(), 0)})
	g.Advance(30 * time.Minute) // past the listing's margin, and too soon for Search
	_, err := g.Append(t.Context(), receipt.Receipt{Kind: receipt.KindRestore})
	logtest.Must(t, err)
	g.hooked = true
	g.Expect(order, chain.Skip)
}

func TestAFindingOnAnActionThatMovedOnIsDropped(t *testing.T) {
	g := newRig(t)
	answer := g.Expect(order, chain.Proceed)
	g.Advance(final)
	p := holding("bank")
	p.Find = func(context.Context, []reconcile.Query) ([]reconcile.Evidence, error) {
		g.Report(answer, receipt.Succeeded)
		return []reconcile.Evidence{{Time: g.Now()}}, nil
	}
	g.use(p)
	if r := g.check(answer.Ref)[0]; r.Code != "stale_finding" || r.Action.State != receipt.Succeeded {
		t.Errorf("got %+v", r)
	}
}

func TestTwoHundredUnknownsAreListedOnce(t *testing.T) {
	g := newRig(t)
	for i := range 200 {
		g.pay(logtest.Payment(fmt.Sprint(i), "100"), []stripetest.Fault{stripetest.ReplyLost, stripetest.Dropped}[i%4/3])
		g.Advance(time.Minute)
	}
	g.Advance(final)
	verdicts := map[receipt.Status]int{}
	for _, r := range g.sweep() {
		verdicts[r.Verdict]++
	}
	// 150 payments make two pages.
	got := fmt.Sprint(verdicts, g.calls("GET /v1/payment_intents"), g.calls("GET /v1/charges"), g.calls("GET /v1/refunds"), g.calls("GET /v1/payment_intents/pi_1"))
	if want := "map[matched:150 missing:50] 2 2 1 0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestClaimsAskAtABoundedRate(t *testing.T) {
	g := newRig(t)
	g.pay(order, stripetest.Dropped)
	g.hooked = true
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() { _, _ = g.Claim(t.Context(), order) })
	}
	group.Wait()
	if n := g.calls("GET /v1/charges"); n < 1 || n > 5 {
		t.Errorf("50 claims made %d lookups", n)
	}
	g.Restart() // the refusals that it has folded are signed now
	g.Advance(time.Minute)
	before := g.calls("GET /v1/charges")
	for range 12 { // each in a process of its own
		g.Restart()
		g.use(stripe.Provider(g.client))
		g.Expect(order, chain.Unknown)
	}
	if n := g.calls("GET /v1/charges") - before; n != 5 {
		t.Errorf("12 processes made %d lookups", n)
	}
	g.Advance(final)
	g.Expect(order, chain.Proceed)
}

func TestWatchSettlesWhatNobodyRetries(t *testing.T) {
	g := newRig(t)
	a := g.pay(order, stripetest.Slow)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	g.r.Watch(ctx, g.Log.Log, time.Millisecond, func(r reconcile.Result, err error) {
		logtest.Must(t, err)
		if g.Advance(4 * time.Minute); r.Verdict != receipt.Unknown {
			stop()
		}
	})
	g.Expect(order, chain.Skip)
	g.wantPaid(a.Ref, 1)
}

func TestBackOff(t *testing.T) {
	var s reconcile.Schedule
	var turns []int
	for tick := range 100 {
		if len(s.Tick("a")) > 0 {
			turns = append(turns, tick)
		}
	}
	if !slices.Equal(turns, []int{0, 1, 3, 7, 15, 31, 63, 95}) {
		t.Errorf("looked at ticks %v", turns)
	}
}
