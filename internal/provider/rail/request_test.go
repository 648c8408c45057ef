package rail_test

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
)

const order = `{"invoice":"7","note":"hi","tip":{"value":"1","currency":"usd"},"items":[` +
	`{"seller":"ann","price":{"value":"40.50","currency":"USD"}},{"seller":"ann","price":{"value":"0.5","currency":"USD"}}]}`

var proceed = chain.Answer{Ref: strings.Repeat("a", 64), IdempotencyKey: strings.Repeat("b", 32), FirstKey: strings.Repeat("c", 32), Attempt: 1}

// books answers the reads that Resolve makes.
func books(_ context.Context, _, target string) (*rail.Reply, error) {
	path, _, _ := strings.Cut(target, "?")
	body, ok := map[string]string{
		"/v1/charges/ch_1":         `{"id":"ch_1","payment_intent":"pi_1","amount":900,"amount_captured":900,"amount_refunded":100,"currency":"usd","customer":"cus_1"}`,
		"/v1/payment_intents/pi_1": `{"id":"pi_1","amount":900,"amount_received":900,"currency":"usd","customer":"cus_1","latest_charge":{"id":"ch_1","amount_refunded":100}}`,
		"/v1/payment_intents/pi_2": `{"id":"pi_2","amount":500000,"amount_capturable":500000,"currency":"isk","transfer_data":{"destination":"acct_1"}}`,
		"/v1/invoices/in_1":        `{"id":"in_1","amount_due":700,"amount_remaining":600,"currency":"eur","customer":"cus_1","auto_advance":false}`,
		"/v1/invoices/in_2":        `{"id":"in_2","amount_due":700,"currency":"eur","customer":"cus_1","auto_advance":true}`,
		"/v1/customers/cus_1":      `{"id":"cus_1","subscriptions":{"data":[]}}`,
		"/v1/customers/cus_2":      `{"id":"cus_2","subscriptions":{"data":[{"id":"sub_1"}]}}`,
		"/orders/7":                `{"order":{"id":"7","state":"PAID","total":{"value":"42.00","currency":"USD"}}}`,
	}[path]
	if !ok {
		return &rail.Reply{Status: http.StatusNotFound, Body: []byte(`{"error":{"code":"resource_missing"}}`)}, nil
	}
	return &rail.Reply{Status: http.StatusOK, Body: []byte(body)}, nil
}

// read reads and resolves a request. headers are "Name: value".
func read(r *rail.Rail, line, body string, headers ...string) (*rail.Request, error) {
	method, target, _ := strings.Cut(line, " ")
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return nil, err
	}
	h := &http.Request{Method: method, URL: u, Header: http.Header{}}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		h.Header.Add(name, value)
	}
	if h.Header.Get("Content-Type") == "" {
		h.Header.Set("Content-Type", map[string]string{"form": "application/x-www-form-urlencoded", "json": "application/json; charset=UTF-8"}[r.Body])
	}
	q, err := r.Read(h, []byte(body), []string{"metadata.order_id"})
	if err != nil {
		return nil, err
	}
	return q, q.Resolve(context.Background(), books)
}

func mustRead(t *testing.T, r *rail.Rail, line, body string, headers ...string) *rail.Request {
	t.Helper()
	q, err := read(r, line, body, headers...)
	if err != nil {
		t.Fatalf("%s %s: %v", line, body, err)
	}
	return q
}

func summary(q *rail.Request) string {
	money := "-"
	if p := q.Payment; p != nil {
		money = fmt.Sprintf("%s %s %s>%s", p.Amount, p.Currency, p.Payer, p.Payee)
	} else if q.Unpriced {
		money = "?"
	}
	if q.Prior != nil {
		money += " after " + q.Prior.Amount
	}
	if q.Mode != rail.Guard {
		return string(q.Mode)
	}
	return fmt.Sprintf("%s %s %v", q.Operation, money, q.Parties)
}

func TestWhatARequestMeans(t *testing.T) {
	for name, cases := range map[string][][3]string{"stripe": {
		{"POST /v1/payment_intents", "amount=4200&currency=usd&customer=cus_1&payment_method=pm_1&confirm=True", "payment 4200 USD cus_1> [cus_1]"},
		{"POST /v1/payment_intents?amount=4200", "currency=usd&payment_method=pm_1&transfer_data%5Bdestination%5D=acct_1", "payment 4200 USD pm_1>acct_1 [acct_1 pm_1]"},
		{"POST /v1/charges", "amount=500000&currency=isk&source=tok_1", "payment 5000 ISK tok_1> [tok_1]"},
		{"POST /v1/payment_intents/pi_2/confirm", "", "confirm 5000 ISK >acct_1 after 5000 [pi_2]"},
		{"POST /v1/payment_intents/pi_2/capture", "amount_to_capture=100", "capture 1 ISK >acct_1 after 5000 [pi_2]"},
		{"POST /v1/payment_intents/pi_1", "amount=1500", "change_amount 1500 USD cus_1> after 900 [pi_1]"},
		{"POST /v1/payment_intents/pi_1", "description=x&expand[]=customer", "pass"},
		{"POST /v1/payment_intents/pi_1/cancel", "", "cancel - [pi_1]"},
		{"POST /v1/refunds", "charge=ch_1", "refund 800 USD >cus_1 [pi_1]"},
		{"POST /v1/refunds", "payment_intent=pi_1", "refund 800 USD >cus_1 [pi_1]"},
		{"POST /v1/transfers", "amount=500000&currency=mga&destination=acct_1", "transfer 50000000 MGA >acct_1 [acct_1]"},
		{"POST /v1/payouts", "amount=5&currency=jpy", "payout 5 JPY > []"},
		{"POST /v1/invoices", "customer=cus_1", "invoice - [cus_1]"},
		{"POST /v1/invoices", "customer=cus_1&auto_advance=1", "invoice ? [cus_1]"},
		{"POST /v1/invoices/in_1", "auto_advance=true", "change_invoice ? [in_1]"},
		{"POST /v1/invoices/in_1/finalize", "", "finalize - [in_1]"},
		{"POST /v1/invoices/in_1/finalize", "auto_advance=true", "finalize 700 EUR cus_1> [in_1]"},
		{"POST /v1/invoices/in_2/finalize", "", "finalize 700 EUR cus_1> [in_2]"},
		{"POST /v1/invoices/in_1/pay", "", "pay_invoice 600 EUR cus_1> [in_1]"},
		{"POST /v1/invoices/in_1/pay", "paid_out_of_band=true", "pay_invoice - [in_1]"},
		{"POST /v1/invoiceitems", "customer=cus_1&amount=-5&currency=usd", "invoice_item - [cus_1]"},
		{"POST /v1/invoiceitems", "customer=cus_2&amount=5&currency=usd", "invoice_item 5 USD cus_2> [cus_2]"},
		{"POST /v1/invoiceitems", "customer=cus_1&invoice=in_2&pricing[price]=price_1", "invoice_item ? [in_2]"},
		{"POST /v1/credit_notes", "invoice=in_1&amount=9&refund_amount=5&credit_amount=4", "credit_note 9 EUR >cus_1 [in_1]"},
		{"POST /v1/subscriptions", "customer=cus_1&items[0][price]=price_1", "subscription ? [cus_1]"},
		{"POST /v1/customers", "name=Ann", "pass"},
		{"GET /v1/coupons/50%25?expand[]=a&expand[]=b", "", "pass"},
	}, shopFile: {
		{"POST /orders", order, "order 4200 USD >ann [ann]"},
		{"POST /orders", `{"items":[{"price":{"value":1,"currency":"JPY"}},{"sku":"x"}]}`, "order ? []"},
		{"POST /orders/7/refund", "", "refund 4200 USD > [7]"},
		{"DELETE /carts/7", "", "DELETE /carts/7 - []"},
		{"POST /token", "grant_type=client_credentials", "login"},
	}} {
		for _, c := range cases {
			if got := summary(mustRead(t, load(t, name), c[0], c[1])); got != c[2] {
				t.Errorf("%s %s:\n got %s\nwant %s", c[0], c[1], got, c[2])
			}
		}
	}
}

func TestSpellingsOfOneRequestHaveTheSameParameters(t *testing.T) {
	r := load(t, "stripe")
	first := mustRead(t, r, "POST /v1/refunds", "charge=ch_1&amount=5&metadata[a]=1")
	for _, c := range [][2]string{
		{"POST /v1/refunds", "metadata%5Ba%5D=1&amount=5&payment_intent=pi_1&reason=duplicate&expand[0]=charge"},
		{"POST /v1/charges/ch_1/refunds?amount=5", "metadata[a]=1"},
		{"POST /v1/charges/ch_1/refund", "amount=5&metadata[a]=1"},
	} {
		if q := mustRead(t, r, c[0], c[1]); !bytes.Equal(q.Params, first.Params) {
			t.Errorf("%s is %s, not %s", c, q.Params, first.Params)
		}
	}
	call, err := r.ReadCall("POST", "/v1/refunds", []byte(`{"charge":"ch_1","amount":5,"metadata":{"a":1},"reason":null}`))
	if err != nil || call.Resolve(t.Context(), books) != nil || !bytes.Equal(call.Params, first.Params) {
		t.Errorf("as a call: %+v, %v", call, err)
	}
	for _, other := range []*rail.Request{mustRead(t, r, "POST /v1/refunds", "charge=ch_1&amount=5&metadata[a]=2"),
		mustRead(t, r, "POST /v1/refunds", "charge=ch_1&amount=5&metadata[a]=1", "Stripe-Account: acct_1")} {
		if bytes.Equal(other.Params, first.Params) {
			t.Errorf("another request is also %s", first.Params)
		}
	}
	card := mustRead(t, r, "POST /v1/charges", "amount=5&currency=usd&card[number]=4242424242424242")
	if kept := fmt.Sprint(string(card.Params), card.Parties, card.Payment); strings.Contains(kept, "42424242") {
		t.Errorf("the log would keep %s", kept)
	}
}

func TestIDsAndKeys(t *testing.T) {
	for _, c := range [][3]string{
		{"", "Idempotency-Key: stripe-node-retry-0b0e7c52-6c58-4b0a-9d1f-0e6c6f1f2a3b", "/"},
		{"", "Idempotency-Key: 0b0e7c52-6c58-4b0a-9d1f-0e6c6f1f2a3b", "/"},
		{"", "Idempotency-Key: 1798223349123456789_a-B_c9", "/"},
		{"&metadata[order_id]=7", "Idempotency-Key: order-7", "7/order-7"},
		{"&metadata[order_id]=7", "Counterfoil-Id: 8", "8/"},
	} {
		if q := mustRead(t, load(t, "stripe"), "POST /v1/payouts", "amount=5&currency=usd"+c[0], c[1]); q.ID+"/"+q.OwnKey != c[2] {
			t.Errorf("%s: the id is %q and the key %q", c[1], q.ID, q.OwnKey)
		}
	}
}

func TestWhatCouldBeReadTwoWaysIsRefused(t *testing.T) {
	const pay = "amount=5&currency=usd"
	for name, cases := range map[string][][4]string{"stripe": {
		{"POST /v1/charges", pay + "&amount=6", "", "given twice"},
		{"POST /v1/charges", pay + "&%61mount=6", "", "given twice"},
		{"POST /v1/charges", pay + "&metadata=&metadata[a]=1", "", "given twice"},
		{"POST /v1/charges?amount=6", pay, "", "both the query and the body"},
		{"POST /v1/charges", pay + "&[amount]=6", "", "not a plain name"},
		{"POST /v1/charges", pay + "&a=1;amount=6", "", "semicolon"},
		{"POST /v1/charges", pay + "&description=%ff", "", "UTF-8"},
		{"POST /v1/charges", pay + "&_method=DELETE", "", "_method"},
		{"POST /v1/charges", "amount=5.0&currency=usd", "", "not an amount"},
		{"POST /v1/charges", "amount=010&currency=usd", "", "not an amount"},
		{"POST /v1/charges", "amount[id]=5&currency=usd", "", "no number"},
		{"POST /v1/charges", "amount=-5&currency=usd", "", "not an amount"},
		{"POST /v1/charges", "amount=550&currency=isk", "", "not an amount"},
		{"POST /v1/charges", "amount=5&currency=usd+", "", "not the code"},
		{"POST /v1/charges", pay + "&metadata[counterfoil_key]=x", "", "Counterfoil's tag"},
		{"POST /v1/charges/ch_1", "metadata=", "", "Counterfoil's tag"},
		{"POST /v1/refunds", "charge=ch_1&amount=", "", "is empty"},
		{"POST /v1/refunds", "charge=ch_1&currency=eur", "", "both EUR and USD"},
		{"POST /v1/refunds", "charge=ch_1&payment_intent=pi_2", "", "exactly one"},
		{"POST /v1/refunds", "charge=..%2Fbalance", "", "not an id"},
		{"POST /v1/charges/", pay, "", "not plain"},
		{"POST /v1/customers/../charges", pay, "", "not plain"},
		{"POST /v1/customers/x%2F..%2F..%2Fcharges", pay, "", "not plain"},
		{"GET /v1/x/%2e%2e/charges", "", "", "not plain"},
		{"GET /v1/charges?_method=POST", "", "", "overrides no method"},
		{"GET /v1/charges", "", "X-HTTP-Method-Override: POST", "not allowed"},
		{"POST /v1/charges", pay, "Content-Encoding: gzip", "Content-Encoding"},
		{"POST /v1/charges", pay, "Content-Type: multipart/form-data", "the body must be"},
		{"POST /v1/charges", pay, "Stripe-Context: acct_1", "not allowed"},
		{"POST /v1/topups", pay, "", "does not allow"},
		{"POST /v1/customers/cus_1", "balance=-500", "", "does not allow"},
		{"POST /v1/payment_intents/pi_1", "currency=gbp", "", "does not allow"},
		{"POST /v1/payment_intents/pi_1", "amount=5&customer=cus_2", "", "does not allow"},
	}, shopFile: {
		{"POST /orders", `{"items":[],"items":[]}`, "", "items"},
		{"POST /orders", `{"items":[{"price":{"value":"1","Value":"9","currency":"USD"}}]}`, "", "must be spelled value"},
		{"POST /orders", `{"items":[{"price":{"value":"1.001","currency":"USD"}}]}`, "", "not an amount"},
		{"POST /orders", `{"items":[{"price":{"value":1e2,"currency":"USD"}}]}`, "", "not an amount"},
		{"POST /orders?tip=9", order, "", "tip"},
		{"POST /keys", "{}", "", "hand out a credential"},
	}} {
		for _, c := range cases {
			_, err := read(load(t, name), c[0], c[1], c[2])
			if err == nil || !strings.Contains(err.Error(), c[3]) || c[3] == "does not allow" && !errors.Is(err, rail.ErrUnlisted) {
				t.Errorf("%s %s %s: got %v, want %q", c[0], c[1], c[2], err, c[3])
			}
		}
	}
}

func TestWhatIsSent(t *testing.T) {
	short := strings.NewReplacer(proceed.Ref, "REF", proceed.IdempotencyKey, "KEY", proceed.FirstKey, "FIRST", "\r\n", "|")
	const price = `"items":[{"price":{"currency":"USD","value":"1"}}]`
	for _, c := range []struct {
		rail, line, body, want string
		tagged                 bool
	}{
		{"stripe", "POST /v1/refunds?charge=ch_1", "", "POST /v1/refunds|Content-Type: application/x-www-form-urlencoded|Idempotency-Key: KEY|Stripe-Version: 1||" +
			"amount=800&charge=ch_1&metadata[counterfoil_key]=FIRST&metadata[counterfoil_action_ref]=REF", true},
		{"stripe", "POST /v1/payment_intents/pi_2/capture", "", "amount_to_capture=500000", true},
		{shopFile, "POST /orders/7/refund", "", `{"amount":{"currency":"USD","value":"42.00"},"request_id":"KEY"}`, false},
		{shopFile, "POST /orders", `{"request_id":"mine","reference":"A-7",` + price + `}`, `"reference":"A-7 FIRST","request_id":"KEY"}`, true},
		{shopFile, "POST /orders", `{"reference":"ORDER-77",` + price + `}`, `"reference":"ORDER-77","request_id":"KEY"}`, false},
		{shopFile, "DELETE /carts/7?all=1", "", `DELETE /carts/7?all=1|Content-Type: application/json|Idempotency-Key: "KEY"||`, false},
	} {
		q := mustRead(t, load(t, c.rail), c.line, c.body, "Stripe-Version: 1", "Authorization: Bearer token", "Idempotency-Key: mine", "User-Agent: sdk")
		p, err := q.Prepare(proceed)
		if err != nil {
			t.Fatal(err)
		}
		if got := short.Replace(string(p.Bytes())); !strings.HasSuffix(got, c.want) || q.Tagged != c.tagged {
			t.Errorf("tagged: %v\n got %s\nwant %s", q.Tagged, got, c.want)
		}
	}
}

// exercise takes a request through every step. What is sent must mean what was read.
func exercise(t *testing.T, r *rail.Rail, line, body string) {
	q, err := read(r, line, body)
	if err != nil || q.Mode != rail.Guard {
		return
	}
	if place, ok := r.Place(q.Place); !ok || place.Type != q.Type {
		t.Fatalf("the place %q does not lead back to %s", q.Place, q.Type)
	}
	p, err := q.Prepare(proceed)
	if err != nil {
		return
	}
	p.Sort(&rail.Reply{Status: http.StatusOK, Body: []byte(body)}, nil, 1)
	if r.Name != "stripe" || r.Body != "form" || q.Payment == nil || !q.Stated {
		return
	}
	text := textproto.NewReader(bufio.NewReader(bytes.NewReader(p.Bytes())))
	_, _ = text.ReadLine()
	_, _ = text.ReadMIMEHeader()
	sent, _ := io.ReadAll(text.R)
	form, err := url.ParseQuery(string(sent))
	if amount, _ := r.Spell(q.Payment.Amount, q.Payment.Currency); err != nil || len(form["amount"]) > 1 ||
		strings.Contains("payment refund transfer payout", q.Operation) && form.Get("amount") != amount {
		t.Fatalf("%s was authorized, but %s is sent (%v)", amount, sent, err)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add("POST /v1/payment_intents?expand[]=a", "amount=4200&currency=usd&metadata[a]=b&confirm=true")
	f.Add("POST /v1/charges/ch_1/refunds", "amount=5")
	f.Add("POST /orders", order)
	stripe, shop := load(f, "stripe"), load(f, shopFile)
	f.Fuzz(func(t *testing.T, line, body string) {
		exercise(t, stripe, line, body)
		exercise(t, shop, line, body)
	})
}
