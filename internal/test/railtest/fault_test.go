package railtest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
)

// A write is each rail's main request. WHO stands for a party, and WHY for free text.
type write struct {
	rail, request, body, effect string
	// findable says that the provider's records can show whether it arrived.
	findable bool
}

var writes = []write{
	{"square", "POST /v2/payments", `{"source_id":"ccof:1","customer_id":"WHO","location_id":"BRANCH","note":"WHY","amount_money":{"amount":4200,"currency":"USD"}}`, "payment 4200", true},
	{"paypal", "POST /v2/checkout/orders", `{"intent":"CAPTURE","payment_source":{"paypal":{"vault_id":"WHO"}},` +
		`"purchase_units":[{"description":"WHY","amount":{"value":"42.00","currency_code":"USD"}}]}`, "capture 42.00", false},
	{"alpaca", "POST /v2/orders", `{"symbol":"SPY","side":"buy","type":"market","time_in_force":"day","notional":"42","client_order_id":"WHO-WHY"}`, "buy SPY $42", true},
	{"resend", "POST /emails", `{"from":"shop@example.com","to":"WHO@example.com","subject":"Hello","text":"WHY"}`, "mail Hello", false},
	{"idempotency-key", "POST /transfers", `{"amount":42,"to":"WHO","memo":"WHY"}`, "transfer 42", false},
}

func (w *write) to(who string) string { return strings.ReplaceAll(w.body, "WHO", who) }

func (w *write) times(n int) []string { return slices.Repeat([]string{w.effect}, n) }

func eachWrite(t *testing.T, name string, test func(*testing.T, *rig, *write)) {
	for _, w := range writes {
		t.Run(strings.TrimSpace(w.rail+" "+name), func(t *testing.T) { test(t, newRig(t, w.rail), &w) })
	}
}

func TestOneFaultCostsTheAgentNothing(t *testing.T) {
	t.Parallel()
	eachWrite(t, "", func(t *testing.T, r *rig, w *write) {
		faults := []Fault{None, RequestLost, ReplyLost, ErrorBefore, ErrorAfter}
		for i, fault := range faults {
			r.Fail(fault)
			body := w.to(strings.Repeat("a", i+1))
			first := r.expect(chain.Proceed, w.request, body)
			r.PruneKeys()
			same(t, "the replay after "+string(fault), r.expect(chain.Skip, w.request, body).text, first.text)
		}
		r.books(w.times(len(faults))...)
	})
}

func TestARewordedRequestIsRefused(t *testing.T) {
	t.Parallel()
	eachWrite(t, "", func(t *testing.T, r *rig, w *write) {
		first, second := w.to("ann"), strings.ReplaceAll(w.to("ann"), "WHY", "again")
		if w.rail == "alpaca" { // it has no free text, but a random id is as new on each try
			first = strings.ReplaceAll(w.body, "WHO-WHY", "0b9d2c1e-6f0a-4c55-9d53-3a1f6e7b8c90")
			second = strings.ReplaceAll(w.body, "WHO-WHY", "7c1e0b9d-0a6f-4d55-8d53-8c903a1f6e7b")
		}
		ref := r.expect(chain.Proceed, w.request, first).ref
		same(t, "the action named", r.expect(chain.Conflict, w.request, second).ref, ref)
		r.books(w.effect)
	})
}

func TestADeclineIsTriedAfresh(t *testing.T) {
	t.Parallel()
	eachWrite(t, "", func(t *testing.T, r *rig, w *write) {
		r.Fail(Decline)
		same(t, "the status", r.send(w.request, w.to("ann")).status, chain.Proceed)
		r.books()
		r.expect(chain.Proceed, w.request, w.to("ann"))
		r.books(w.effect)
	})
}

// Past the life of the key, only the provider's records can free the request.
func TestARetryAfterALongOutage(t *testing.T) {
	t.Parallel()
	for fault, found := range map[Fault]chain.Status{OutageBefore: chain.Proceed, OutageAfter: chain.Skip} {
		eachWrite(t, string(fault), func(_ *testing.T, r *rig, w *write) {
			for _, other := range []string{"bob", "cy", "di"} { // they show the account, and fill a page
				r.expect(chain.Proceed, w.request, w.to(other))
			}
			r.Fail(fault)
			r.expect(chain.Unknown, w.request, w.to("ann"))
			r.Recover()
			r.log.Advance(8 * time.Hour)
			r.PruneKeys()
			done := 4
			if w.findable {
				r.expect(found, w.request, w.to("ann"))
			} else if r.expect(chain.Unknown, w.request, w.to("ann")); fault == OutageBefore {
				done = 3
			}
			r.books(w.times(done)...)
		})
	}
}

// Where nothing can be looked up, the key is the only way to learn what happened.
func TestARetryWithinTheLeaseSendsAgain(t *testing.T) {
	t.Parallel()
	for _, fault := range []Fault{OutageBefore, OutageAfter} {
		for _, w := range slices.DeleteFunc(slices.Clone(writes), func(w write) bool { return w.findable }) {
			t.Run(w.rail+" "+string(fault), func(t *testing.T) {
				r := newRig(t, w.rail)
				r.Fail(fault)
				r.expect(chain.Unknown, w.request, w.to("ann"))
				r.Recover()
				r.log.Advance(time.Minute)
				r.expect(chain.Skip, w.request, w.to("ann"))
				r.books(w.effect)
			})
		}
	}
}
