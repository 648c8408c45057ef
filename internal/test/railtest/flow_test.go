package railtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// once sends a request whose reply is lost, repeats it, and has the reconciler agree.
func (r *rig) once(request, body string, headers ...string) answer {
	r.t.Helper()
	r.Fail(ReplyLost)
	first := r.expect(chain.Proceed, request, body, headers...)
	same(r.t, "the repeat's action", r.expect(chain.Skip, request, body, headers...).ref, first.ref)
	r.reconcile(first.ref, receipt.Matched)
	return first
}

func (r *rig) denied(why, request, body string, headers ...string) {
	r.t.Helper()
	if a := r.expect(chain.Denied, request, body, headers...); !strings.Contains(a.text, why) {
		r.t.Fatalf("%s %s: want %s in %s", request, body, why, a.text)
	}
}

func TestSquare(t *testing.T) {
	r := newRig(t, "square")
	r.budget("10000")
	const usd = `"amount_money":{"amount":%d,"currency":"USD"}`
	hold := r.once("POST /v2/payments", fmt.Sprintf(`{"source_id":"c","autocomplete":false,"tip_money":{"amount":200,"currency":"USD"},`+usd+`}`, 4000))
	id := text(hold.body, "payment.id")
	r.once("POST /v2/payments/"+id+"/complete", "{}")
	r.spent("4200")

	r.Slow()
	refund := fmt.Sprintf(`{"payment_id":%q,"reason":"late",`+usd+`}`, id, 1000)
	pending := r.expect(chain.Proceed, "POST /v2/refunds", refund)
	r.expect(chain.Unknown, "POST /v2/refunds", strings.Replace(refund, "1000", "999", 1))
	r.Finish()
	r.reconcile(pending.ref, receipt.Matched)
	same(t, "the replay's status", text(r.expect(chain.Skip, "POST /v2/refunds", refund).body, "refund.status"), "COMPLETED")
	same(t, "what it reverses", r.log.Current(pending.ref).Intent.Reverses, hold.ref)

	other := r.once("POST /v2/payments", fmt.Sprintf(`{"source_id":"d","autocomplete":false,`+usd+`}`, 100))
	r.once("POST /v2/payments/"+text(other.body, "payment.id")+"/cancel", "")
	r.once("POST /v2/refunds", fmt.Sprintf(`{"unlinked":true,"destination_id":"card",`+usd+`}`, 300))
	r.denied("over_limit", "POST /v2/payments", fmt.Sprintf(`{"source_id":"e","tip_money":{"amount":9000,"currency":"USD"},`+usd+`}`, 1))
	r.denied("by its id", "POST /v2/payments/cancel", `{"idempotency_key":"mine"}`)
	r.denied("unlisted", "PUT /v2/payments/"+id, `{}`)
	r.books("hold 4200", "COMPLETED 4200", "refund 1000", "hold 100", "CANCELED 100", "refund 300")
}

const (
	orders = "POST /v2/checkout/orders"
	order  = `{"intent":%q,"purchase_units":[{"invoice_id":%[1]q,"amount":{"value":"42.00","currency_code":"USD"}}]}`
	payout = `{"sender_batch_header":{"sender_batch_id":"may"},"items":[{"receiver":"ann@example.com","amount":{"value":"10.00","currency":"USD"}},` +
		`{"receiver":"bob@example.com","amount":{"value":"2.5","currency":"USD"}}]}`
)

func TestPayPalOrderAndRefund(t *testing.T) {
	r := newRig(t, "paypal")
	r.budget("8400")
	made := r.once(orders, fmt.Sprintf(order, "CAPTURE"))
	paid := r.once(orders+"/"+text(made.body, "id")+"/capture", "")
	r.spent("4200")
	refund := "POST /v2/payments/captures/" + text(paid.body, "purchase_units.0.payments.captures.0.id") + "/refund"
	same(t, "what it reverses", r.log.Current(r.once(refund, "").ref).Intent.Reverses, made.ref)
	r.spent("8400")
	r.denied("new order", "PATCH /v2/checkout/orders/"+text(made.body, "id"), `[]`)
	r.denied("Auth-Assertion", refund, "", "PayPal-Auth-Assertion: other")
	r.denied("in one way", orders, `{"purchase_units":[{"payee":{"merchant_id":"A"}},{"payee":{"email_address":"b@example.com"}}]}`)
	r.books("capture 42.00", "refund 42.00")
}

func TestPayPalAuthorization(t *testing.T) {
	r := newRig(t, "paypal")
	r.budget("10000")
	const part = `{"amount":{"value":"%d.00","currency_code":"USD"}}`
	held := r.once(orders+"/"+text(r.once(orders, fmt.Sprintf(order, "AUTHORIZE")).body, "id")+"/authorize", "")
	hold := "POST /v2/payments/authorizations/" + text(held.body, "purchase_units.0.payments.authorizations.0.id")
	refund := "POST /v2/payments/captures/" + text(r.once(hold+"/capture", fmt.Sprintf(part, 30)).body, "id") + "/refund"
	r.spent("4200")
	r.once(hold+"/capture", fmt.Sprintf(part, 2))
	r.once(hold+"/void", "")
	r.once(refund, fmt.Sprintf(part, 5))
	r.spent("4900")
	r.denied("unpriced", refund, "")
	r.books("authorization 42.00", "capture 30.00", "capture 2.00", "void", "refund 5.00")
}

func TestPayPalPayout(t *testing.T) {
	r := newRig(t, "paypal")
	r.budget("2000")
	r.Slow()
	r.Fail(ReplyLost)
	sent := r.expect(chain.Proceed, "POST /v1/payments/payouts", payout)
	r.reconcile(sent.ref, receipt.Unknown)
	r.Finish()
	r.expect(chain.Skip, "POST /v1/payments/payouts", payout)
	r.spent("1250")
	r.denied("over_limit", "POST /v1/payments/payouts", strings.Replace(payout, "may", "june", 1))
	r.books("payout 12.50")
}

func TestPayPalNamesTheFirstBatch(t *testing.T) {
	r := newRig(t, "paypal")
	r.Fail(OutageAfter)
	r.expect(chain.Unknown, "POST /v1/payments/payouts", payout)
	r.Recover()
	r.PruneKeys()
	r.log.Advance(time.Minute)
	r.expect(chain.Skip, "POST /v1/payments/payouts", payout)
	r.books("payout 12.50")
}

func TestPayPalRenewsItsToken(t *testing.T) {
	r := newRig(t, "paypal")
	r.expect(chain.Proceed, orders, writes[1].to("ann"))
	r.log.Advance(tokenLife) // for PayPal alone, as if it had revoked the token
	same(t, "the reply", r.send(orders, writes[1].to("bob")).code, http.StatusUnauthorized)
	r.expect(chain.Proceed, orders, writes[1].to("bob"))
	r.books(writes[1].times(2)...)
}

func TestAlpacaAmounts(t *testing.T) {
	t.Parallel()
	alpaca, err := rail.Builtin("alpaca")
	must(t, err)
	const buy = `"side":"buy","type":"limit",`
	for body, want := range map[string]string{
		`"symbol":"SPY","side":"sell","type":"market","notional":"42.5"`:                 "4250",
		buy + `"symbol":"SPY","qty":"3","limit_price":"10.50"`:                           "3150",
		buy + `"symbol":"SPY","qty":0.001,"limit_price":1.0001`:                          "1",
		buy + `"symbol":"1INCH/USD","qty":"2","limit_price":"0.25"`:                      "50",
		`"symbol":"SPY","side":"buy","type":"market","qty":"3"`:                          "unpriced",
		`"symbol":"SPY","side":"buy","type":"market","qty":"3","limit_price":"0.01"`:     "unpriced",
		`"symbol":"SPY","side":"buy","type":"market","qty":"3","notional":"1"`:           "unpriced",
		`"symbol":"SPY","side":"sell","type":"limit","qty":"3","limit_price":"0.01"`:     "unpriced",
		buy + `"symbol":"SPY","limit_price":"1"`:                                         "unpriced",
		buy + `"symbol":"SPY260619C00500000","qty":"1","limit_price":"2"`:                "unpriced",
		buy + `"symbol":"ETH/BTC","qty":"1","limit_price":"0.05"`:                        "unpriced",
		buy + `"symbol":"ethbtc","qty":"1","limit_price":"0.05"`:                         "unpriced",
		buy + `"order_class":"mleg","qty":"1","limit_price":"1","legs":[{"symbol":"A"}]`: "unpriced",
		buy + `"symbol":"SPY","qty":"-3","limit_price":"1"`:                              "refused",
		buy + `"symbol":"SPY","qty":"1e3","limit_price":"1"`:                             "refused",
		buy + `"symbol":"SPY","qty":"1","Qty":"9","limit_price":"1"`:                     "refused",
	} {
		got := "refused"
		if q, err := alpaca.ReadCall("POST", "/v2/orders", []byte("{"+body+"}")); err == nil && q.Unpriced {
			got = "unpriced"
		} else if err == nil {
			got = q.Payment.Amount
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}
}

func TestAlpaca(t *testing.T) {
	r := newRig(t, "alpaca")
	const shares = `{"symbol":"SPY","side":"buy","type":"market","time_in_force":"day","qty":"3"}`
	placed := r.once("POST /v2/orders", shares)
	r.expect(chain.Conflict, "POST /v2/orders", strings.Replace(shares, "SPY", "spy", 1))
	replaced := r.once("PATCH /v2/orders/"+text(placed.body, "id"), `{"qty":"4","client_order_id":"more"}`)
	r.expect("", "DELETE /v2/orders/"+text(replaced.body, "id"), "")
	r.reconcile(replaced.ref, receipt.Matched)

	r.Fail(ReplyLost)
	sold := r.expect(chain.Unknown, "DELETE /v2/positions/SPY?percentage=50", "")
	r.log.Advance(48 * time.Hour)
	r.reconcile(sold.ref, receipt.Unknown) // it had no key to be found by
	r.expect(chain.Unknown, "DELETE /v2/positions/SPY?percentage=50", "")
	r.books("buy SPY 3", "buy SPY 4", "sell SPY 1")
}

// The first look fails, so the order is sent again, and Alpaca's 422 must not read as a failure.
func TestAlpacaRefusesTheResend(t *testing.T) {
	r := newRig(t, "alpaca")
	r.Fail(ReplyLost)
	r.LoseReads(1)
	r.expect(chain.Proceed, writes[2].request, writes[2].to("ann"))
	same(t, "a 422 was given", slices.ContainsFunc(r.Exchanges(), func(x Exchange) bool { return x.Status == http.StatusUnprocessableEntity }), true)
	r.books(writes[2].effect)
}

func TestResend(t *testing.T) {
	r := newRig(t, "resend", "tags[name=order].value")
	r.budget("1") // a mail is no payment
	const mail = `{"from":"shop@example.com","to":%s,"subject":"Order %s","tags":[{"name":"kind","value":"a"},{"name":"order","value":"%[2]s"}]}`
	r.once("POST /emails", fmt.Sprintf(mail, `"ann@example.com"`, "1"))
	r.once("POST /emails", fmt.Sprintf(mail, `"ann@example.com"`, "2"))
	r.expect(chain.Conflict, "POST /emails/batch", `[{"from":"shop@example.com","to":["Ann <ANN@example.com>"],"subject":"Again"}]`)
	r.denied("unlisted", "POST /broadcasts", `{"send":true}`)
	r.denied("unlisted", "POST /api-keys", `{"name":"mine"}`)
	r.books("mail Order 1", "mail Order 2")
}

func TestACP(t *testing.T) {
	r := newRig(t, "idempotency-key")
	r.budget("9000")
	const version, payment = "API-Version: 2025-09-29", `{"payment_data":{"token":"vt_1"}}`
	session := func() string {
		return "POST /checkout_sessions/" + text(r.expect("", "POST /checkout_sessions", "{}", version).body, "id") + "/complete"
	}
	complete := session()
	r.Fail(Decline)
	r.expect(chain.Proceed, complete, payment, version)
	r.spent("0")
	r.once(complete, payment, version)
	r.spent("4200")

	const allowance = `{"payment_method":{"number":"4242424242424242"},"allowance":{"max_amount":1000,"currency":"usd","merchant_id":"shop","checkout_session_id":"2"}}`
	first := r.expect(chain.Proceed, "POST /agentic_commerce/delegate_payment", allowance, version)
	same(t, "the replay", r.expect(chain.Skip, "POST /agentic_commerce/delegate_payment", allowance, version).text, first.text)
	args, err := r.log.Body(t.Context(), first.ref, r.log.Current(first.ref).Intent.ArgsDigest)
	if must(t, err); !strings.Contains(string(args), "shop") || strings.Contains(string(args), "4242") {
		t.Errorf("the log has the card: %s", args)
	}
	r.denied("over_limit", session(), payment, version)
	r.denied("unpriced", "POST /transfers", `{"amount":1,"currency":"USD"}`)
	r.books("checkout 4200", "allowance 1000")
}

// With no gateway, a caller sends the request itself, with the key where the rail seeks it.
func TestWithNoGateway(t *testing.T) {
	t.Parallel()
	eachWrite(t, "", func(t *testing.T, r *rig, w *write) {
		in := chain.Intent{Agent: "bot", Type: w.rail + ".send", Scope: "1", Tagged: w.findable}
		if w.rail != "resend" {
			in.Payment = &receipt.Payment{Amount: "4200", Currency: "USD", Provider: w.rail}
		}
		a := r.log.Expect(in, chain.Proceed)
		body := strings.NewReplacer("WHO-WHY", a.IdempotencyKey, "WHY", a.IdempotencyKey, `"notional":"42"`, `"qty":"1"`).Replace(w.body)
		method, path, _ := strings.Cut(w.request, " ")
		q, err := r.rail.ReadCall(method, path, []byte(body))
		must(t, err)
		p, err := q.Prepare(a)
		must(t, err)
		reply, err := r.client.Send(t.Context(), p)
		must(t, err)
		verdict := r.rail.Sort(reply, rail.Sent{Times: 1})
		same(t, "the reply, sorted with no route", verdict.Status, receipt.Succeeded)

		switch {
		case w.findable:
			r.log.Report(a, receipt.Unknown)
			r.reconcile(a.Ref, receipt.Matched)
			in.Scope = "never sent"
			lost := r.log.Expect(in, chain.Proceed)
			r.log.Advance(time.Hour)
			r.reconcile(lost.Ref, receipt.Missing)
		case verdict.ProviderID != "":
			_, err = r.log.Settle(t.Context(), a.Claim, chain.Outcome{Status: receipt.Unknown, ProviderID: verdict.ProviderID})
			must(t, err)
			r.reconcile(a.Ref, receipt.Matched)
		default:
			r.log.Advance(48 * time.Hour)
			r.reconcile(a.Ref, receipt.Unknown)
		}
	})
}
