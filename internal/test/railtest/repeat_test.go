package railtest

import (
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
)

// Each retry is the first request with some text replaced, as a model would reword it.
func TestARewordedRetryIsNotSent(t *testing.T) {
	for name, c := range map[string]struct {
		rail, id, request, body string
		rewordings              []string // old>new
	}{
		"square": {"square", "", "POST /v2/payments", `{"idempotency_key":"k1","source_id":"c","customer_id":"ANN","amount_money":{"amount":4200,"currency":"USD"}}`,
			[]string{"k1>k2", `k1","source_id":"c>k2","source_id":"d`, `k1","source_id":"c","customer_id":"ANN>k2","source_id":"c","customer_id":"ann`, `"k1">"k2","reference_id":"7"`, `"k1">"k2","autocomplete":false`}},
		"square with an id": {"square", "", "POST /v2/payments", `{"reference_id":"inv-7","source_id":"c","amount_money":{"amount":4200,"currency":"USD"}}`,
			[]string{"inv-7>INV-7", "inv-7> inv-7", "reference_id>order_id", "4200>4500"}},
		"paypal payout": {"paypal", "", "POST /v1/payments/payouts", strings.Replace(payout, "may", "6f1e0b0c-58a4-4c4e-9d0e-3f1f6f0a7b11", 1),
			[]string{"7b11>7b12", "ann@>Ann@", `ann@example.com>ann@example.com `, "10.00>10"}},
		"paypal order": {"paypal", "", orders, `{"intent":"CAPTURE","payer":{"email_address":"ann@example.com"},"purchase_units":[{"amount":{"value":"42.00","currency_code":"USD"}}]}`,
			[]string{"ann@>ANN@", `[{>[{"payee":{"email_address":"shop@example.com"},`, `[{>[{"invoice_id":"7",`, "CAPTURE>AUTHORIZE"}},
		"alpaca": {"alpaca", "", "POST /v2/orders", `{"symbol":"AAPL","side":"buy","type":"limit","qty":"2","limit_price":"100","time_in_force":"day"}`,
			[]string{"AAPL>aapl", "buy>BUY", `"2">2.0`, "day>gtc"}},
		"alpaca at market": {"alpaca", "", "POST /v2/orders", `{"symbol":"AAPL","side":"buy","type":"market","qty":"2","time_in_force":"day"}`,
			[]string{"AAPL>aapl", `"2">"3"`}},
		"resend": {"resend", "", "POST /emails", `{"from":"a@example.com","to":"ann@example.com","subject":"Hi","text":"Hello"}`,
			[]string{`"ann@example.com">["Ann \u003cANN@example.com\u003e"]`, "Hi>Hi again", `"Hi">"Hi","cc":"bob@example.com"`}},
		"any API": {"idempotency-key", "", "POST /transfers", `{"to":"acme","amount":42}`,
			[]string{"acme>ACME", `42>"42.00"`, `42>42,"reference":null`, `42>42,"memo":"again"`, `acme>acme `}},
		"any API with an id": {"idempotency-key", "order", "POST /transfers", `{"order":1,"to":"acme","amount":42}`,
			[]string{"1>1.0", "1>1e0", `1>"1"`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.rail, strings.Fields(c.id)...)
			first := r.expect(chain.Proceed, c.request, c.body)
			for _, rewording := range c.rewordings {
				old, now, _ := strings.Cut(rewording, ">")
				same(t, "the body has "+old, strings.Contains(c.body, old), true)
				if again := r.send(c.request, strings.Replace(c.body, old, now, 1)); again.status == chain.Proceed || again.ref != first.ref {
					t.Errorf("%s: %s: %s", rewording, again.status, again.text)
				}
			}
		})
	}
}

func TestACancelledOrderIsNotReplayedOnAGuess(t *testing.T) {
	r := newRig(t, "alpaca")
	const buy = `{"symbol":"AAPL","side":"buy","type":"limit","qty":"2","limit_price":"100","time_in_force":"day"}`
	first := r.expect(chain.Proceed, "POST /v2/orders", buy)
	r.expect("", "DELETE /v2/orders/"+text(first.body, "id"), "")
	same(t, "the conflict", r.expect(chain.Conflict, "POST /v2/orders", buy).ref, first.ref)
}
