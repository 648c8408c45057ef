package gateway

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

const customers = "/v1/customers"

// onGet has the provider answer each read with a status and a body.
func (r *rig) onGet(status int, body string) {
	meddle := func(w http.ResponseWriter, req *http.Request) bool {
		if req.Method == http.MethodGet {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
		return req.Method == http.MethodGet
	}
	r.meddle.Store(&meddle)
}

func (r *rig) says(got reply, want string) {
	r.t.Helper()
	if !strings.Contains(got.Error.Message, want) {
		r.t.Fatalf("%q does not say %q", got.Error.Message, want)
	}
}

func TestAScriptThatMakesItsCustomerCanRunAgain(t *testing.T) {
	r := newRig(t)
	const ann, pay = "email=ann@example.com&name=Ann", "amount=4200&currency=usd&confirm=true&customer="
	r.provider.Fail(stripetest.ReplyLost)
	var made reply
	for _, want := range []chain.Status{chain.Proceed, chain.Skip} {
		made = r.expect(want, customers, ann)
		r.expect(want, intents, pay+made.ID)
	}
	r.paid(1)
	r.says(r.expect(chain.Conflict, customers, ann+"&description=again"), made.ID)
	r.expect(chain.Proceed, customers, "email=bob@example.com&name=Ann")
	r.expect(chain.Proceed, customers, ann+order7)
	r.expect(chain.Denied, customers, ann+"&balance=-500")
	// Without an address, two customers that look alike may be two people.
	one, two := r.call(t.Context(), http.MethodPost, r.url+customers, "name=Ann"), r.call(t.Context(), http.MethodPost, r.url+customers, "name=Ann")
	same(t, "two customers", one.ID != two.ID && two.code == 200, true)
	r.onGet(200, `{"id":"`+made.ID+`","deleted":true}`)
	r.says(r.expect(chain.Conflict, customers, ann), "deleted")
}

func TestWhatTheProviderDoesNotHaveIsNotReplayed(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42+order7)
	r.expect(chain.Proceed, intents, charge+"&amount=1")
	r.onGet(404, `{"error":{"code":"resource_missing"}}`) // as after a change from the test key to the live one
	r.expect(chain.Pending, intents, pay42+order7)
	r.log.Advance(showTime)
	r.says(r.expect(chain.Conflict, intents, pay42+order7), first.ID)
	r.expect(chain.Conflict, intents, charge+"&amount=1")
	r.onGet(404, "a proxy's page")
	r.expect(chain.Skip, intents, pay42+order7)
	same(t, "requests", r.posts.Load(), 2)
}

func TestAnIDStillHoldsAfterTheFlagsChange(t *testing.T) {
	r := newRig(t)
	with := r.url
	without, _ := r.start(r.log.Log, func(c *Config) { c.Rail.(*fileRail).idPaths = nil })
	for amount, urls := range map[string][2]string{"1": {with, without}, "2": {without, with}} {
		order := charge + "&amount=" + amount + "00&metadata[order_id]=" + amount
		r.url = urls[0]
		first := r.expect(chain.Proceed, intents, order)
		r.log.Advance(pastDay)
		r.url = urls[1]
		same(t, "the conflict", r.expect(chain.Conflict, intents, order).ref, first.ref)
		r.expect(chain.Proceed, intents, order+"1")
	}
	// An id in a header leaves the parameters of two payments alike.
	r.expect(chain.Proceed, intents, pay42, "Counterfoil-Id: may")
	r.log.Advance(pastDay)
	r.expect(chain.Proceed, intents, pay42)
	r.paid(6)
}

func TestAPaymentWithNoIDIsWarnedOfOnce(t *testing.T) {
	r := newRig(t)
	paid := r.expect(chain.Proceed, intents, pay42+order7)
	r.expect(chain.Proceed, customers, "email=ann@example.com")
	r.expect(chain.Proceed, refunds, "amount=1&metadata[orderId]=7&payment_intent="+paid.ID)
	r.expect(chain.Proceed, refunds, "amount=2&payment_intent="+paid.ID)
	held := r.expect(chain.Proceed, intents, charge+"&amount=5&capture_method=manual", "Counterfoil-Id: 8")
	r.expect(chain.Proceed, intents+"/"+held.ID+"/capture", "")
	r.stop()
	same(t, "warnings", strings.Count(r.lines.String(), "no business id"), 1)
}

func TestARefusalSaysWhatWasDone(t *testing.T) {
	r := newRig(t)
	first := r.expect(chain.Proceed, intents, pay42+order7)
	r.says(r.expect(chain.Conflict, intents, charge+"&amount=1"+order7), "done as "+first.ID)
	r.provider.Fail(stripetest.Stored500)
	r.expect(chain.Unknown, intents, charge+"&amount=2")
	r.says(r.expect(chain.Unknown, intents, charge+"&amount=2"), "this request was sent before")
	r.says(r.expect(chain.Unknown, intents, charge+"&amount=3"), "for the same parties")
}
