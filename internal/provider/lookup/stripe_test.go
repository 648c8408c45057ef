package lookup_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

type object = stripetest.Object

const pay = "amount=4200&currency=usd"

// writes has a request for each guarded route that can be looked up, with the
// object that it needs. That has the number 1.
var writes = []struct {
	line, body string
	before     *object
}{
	{"POST /v1/payment_intents", pay, nil},
	{"POST /v1/payment_intents", pay + "&confirm=true&capture_method=manual", nil},
	{"POST /v1/payment_intents", pay + "&confirm=true&transfer_data[destination]=acct_1&expand[]=latest_charge", nil},
	{"POST /v1/payment_intents/pi_1/confirm", "", &object{Status: "unconfirmed"}},
	{"POST /v1/payment_intents/pi_1/capture", "", &object{Status: "held"}},
	{"POST /v1/payment_intents/pi_1/capture", "amount_to_capture=5&final_capture=false", &object{Status: "held", Captured: 5}},
	{"POST /v1/payment_intents/pi_1/cancel", "", &object{Status: "held"}},
	{"POST /v1/payment_intents/pi_1", "amount=9000", &object{Status: "unconfirmed"}},
	{"POST /v1/payment_intents/pi_1/increment_authorization", "amount=9000", &object{Status: "held"}},
	{"POST /v1/charges", pay, nil},
	{"POST /v1/charges", pay + "&capture=false", nil},
	{"POST /v1/charges/ch_1/capture", "", &object{Kind: stripetest.Charges, Status: "held"}},
	{"POST /v1/refunds", "payment_intent=pi_1", &object{Refunded: 200}},
	{"POST /v1/charges/ch_1/refunds", "amount=5", &object{}},
	{"POST /v1/refunds/re_1/cancel", "", &object{Kind: stripetest.Refunds, Status: "pending"}},
	{"POST /v1/transfers", pay + "&destination=acct_1", nil},
	{"POST /v1/transfers/tr_1/reversals", "", &object{Kind: stripetest.Transfers}},
	{"POST /v1/payouts", pay, nil},
	{"POST /v1/payouts/po_1/cancel", "", &object{Kind: stripetest.Payouts, Status: "pending"}},
	{"POST /v1/invoices", "customer=cus_1", nil},
	{"POST /v1/invoices", "customer=cus_1&auto_advance=true", nil},
	{"POST /v1/invoices/in_1", "auto_advance=true", &object{Kind: stripetest.Invoices, Status: "draft"}},
	{"POST /v1/invoices/in_1/finalize", "", &object{Kind: stripetest.Invoices, Status: "draft"}},
	{"POST /v1/invoices/in_1/finalize", "auto_advance=true", &object{Kind: stripetest.Invoices, Status: "draft"}},
	{"POST /v1/invoices/in_1/pay", "", &object{Kind: stripetest.Invoices, Status: "open"}},
	{"POST /v1/invoices/in_1/pay", "paid_out_of_band=true", &object{Kind: stripetest.Invoices, Status: "open"}},
	{"POST /v1/invoices/in_1/void", "", &object{Kind: stripetest.Invoices, Status: "open"}},
	{"POST /v1/invoiceitems", pay + "&customer=cus_1", &object{Kind: stripetest.Customers}},
	{"POST /v1/invoiceitems", pay + "&customer=cus_9&invoice=in_1", &object{Kind: stripetest.Invoices, Status: "draft", AutoAdvance: true}},
	{"POST /v1/credit_notes", "invoice=in_1&amount=5&refund_amount=5", &object{Kind: stripetest.Invoices}},
	{"POST /v1/credit_notes/cn_1/void", "", &object{Kind: stripetest.CreditNotes}},
	{"POST /v1/subscriptions", "customer=cus_1&items[0][price]=price_1", nil},
	{"POST /v1/subscriptions/sub_1", "items[0][price]=price_2", &object{Kind: stripetest.Subscriptions}},
	{"DELETE /v1/subscriptions/sub_1", "", &object{Kind: stripetest.Subscriptions}},
}

func connect(t *testing.T, address string, transport http.RoundTripper) *rail.Client {
	r, err := rail.Builtin("stripe")
	logtest.Must(t, err)
	c, err := r.Connect(address, stripetest.Key, transport)
	logtest.Must(t, err)
	return c
}

// send does what a gateway does with one request, less its rules on which are the same.
func send(t *testing.T, log *logtest.Log, c *rail.Client, scope, line, body, account string) (*rail.Request, receipt.Action) {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	h := httptest.NewRequest(method, path, nil)
	h.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Stripe-Account": {account}}
	q, err := c.Rail.Read(h, []byte(body), nil)
	logtest.Must(t, err)
	logtest.Must(t, c.Resolve(t.Context(), q))
	answer := log.Expect(chain.Intent{Agent: "bot", Type: q.Type, Scope: scope, Payment: q.Payment, Tagged: q.Tagged, Context: receipt.Context{Operation: q.Place}}, chain.Proceed)
	p, err := q.Prepare(answer)
	logtest.Must(t, err)
	reply, err := c.Send(t.Context(), p)
	a, err := log.Settle(t.Context(), answer.Claim, p.Sort(reply, err, 1).Outcome)
	logtest.Must(t, err)
	return q, a
}

func look(t *testing.T, log *logtest.Log, p reconcile.Provider, ref string) (result reconcile.Result) {
	t.Helper()
	logtest.Must(t, reconcile.New(p).Reconcile(t.Context(), log.Log, []string{ref}, func(r reconcile.Result) { result = r }))
	return result
}

func TestEachWriteIsFoundOrMissed(t *testing.T) {
	log := logtest.New(t)
	for i, w := range writes {
		for fault, want := range map[stripetest.Fault]string{stripetest.None: "succeeded matched", stripetest.ReplyLost: "unknown matched", stripetest.Dropped: "unknown missing"} {
			fake, account := stripetest.New(t, log.Now), []string{"", "acct_1"}[(i+int(fault))%2]
			if fake.Accounts = []string{"acct_1"}; w.before != nil {
				before := *w.before
				before.Amount, before.Account = 4200, account
				fake.Add(before)
			}
			for range 3*i + int(fault) { // so that no two actions get one id
				fake.Add(object{Kind: stripetest.Customers})
			}
			c := connect(t, fake.URL, nil)
			fake.Fail(fault)
			q, a := send(t, log, c, fmt.Sprint(i, fault), w.line, w.body, account)
			log.Advance(21 * time.Minute)
			p := lookup.Provider(c)
			p.Has = nil // the log's other payments went to other stand-ins
			r := look(t, log, p, a.Ref)
			if got := string(a.State) + " " + string(r.Verdict); got != want || r.Action.State == receipt.Disputed {
				t.Errorf("%s %s, fault %d: got %s (%s), want %s", w.line, w.body, fault, got, r.Reason, want)
			} else if fault != stripetest.Dropped {
				if reply, err := c.Fetch(t.Context(), q, r.Action.ProviderID); err != nil || strings.Contains(w.body, "expand") != bytes.Contains(reply.Body, []byte(`"latest_charge":{`)) {
					t.Errorf("%s %s: fetched %v, %v", w.line, w.body, reply, err)
				}
			}
			fake.Close()
		}
	}
}

func TestLaterChangesDoNotDisputeAnAction(t *testing.T) {
	log := logtest.New(t)
	c := connect(t, stripetest.New(t, log.Now).URL, nil)
	var refs []string
	for i, w := range [][2]string{{"", pay + "&capture_method=manual"}, {"/pi_1", "amount=9000"}, {"/pi_1", "amount=8000"}, {"/pi_1/confirm"}, {"/pi_1/cancel"}} {
		_, a := send(t, log, c, fmt.Sprint(i), "POST /v1/payment_intents"+w[0], w[1], "")
		refs = append(refs, a.Ref)
	}
	log.Advance(time.Hour)
	for i, ref := range refs {
		if r := look(t, log, lookup.Provider(c), ref); r.Next != "replay" || r.Verdict != receipt.Matched && r.Code != "not_listed" {
			t.Errorf("step %d is %s, %s: %s", i, r.Action.State, r.Verdict, r.Reason)
		}
	}
}

func TestWhatLeavesNoTraceIsNeverMissing(t *testing.T) {
	log := logtest.New(t)
	fake := stripetest.New(t, log.Now)
	fake.Add(object{Kind: stripetest.Invoices, Status: "open", Amount: 5})
	fake.Add(object{Kind: stripetest.Invoices, Status: "pending", Amount: 5}) // a debit is under way
	c := connect(t, fake.URL, nil)
	for _, path := range []string{"in_1/send", "in_1/add_lines", "in_2/pay"} {
		fake.Fail(stripetest.Dropped)
		_, a := send(t, log, c, path, "POST /v1/invoices/"+path, "", "")
		log.Advance(time.Hour)
		if r := look(t, log, lookup.Provider(c), a.Ref); r.Verdict != receipt.Unknown {
			t.Errorf("%s is %s", path, r.Verdict)
		}
	}
}

type watcher func(*http.Request, *http.Response)

func (w watcher) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := http.DefaultTransport.RoundTrip(req)
	if err == nil {
		w(req, res)
	}
	return res, err
}

// stripe-mock checks each request against Stripe's OpenAPI description.
func TestStripeMockTakesEveryRequest(t *testing.T) {
	address := os.Getenv("COUNTERFOIL_STRIPE_MOCK")
	if address == "" {
		t.Skip("COUNTERFOIL_STRIPE_MOCK is not set")
	}
	c := connect(t, address, watcher(func(req *http.Request, res *http.Response) {
		if res.StatusCode != http.StatusOK {
			body, _ := io.ReadAll(res.Body)
			t.Errorf("%s %s: %s", req.Method, req.URL, body)
		}
	}))
	log := logtest.New(t)
	for i, w := range writes {
		send(t, log, c, fmt.Sprint(i), w.line, w.body, "")
	}
	values, now := map[string]string{"transfer": "tr_1", "charge": "ch_1"}, time.Now()
	for _, k := range c.Rail.Kinds {
		if k.Get != "" {
			_, err := k.Retrieve(t.Context(), c.Get, "", "x_1", values)
			logtest.Must(t, err)
		}
		if k.List != "" {
			logtest.Must(t, k.Each(t.Context(), c.Get, "", rail.Span{Since: now, Until: now}, values, func(rail.Object) error { return nil }))
		}
	}
}

// An openAPI is as much of Stripe's description as names the parameters of each operation.
type openAPI struct {
	Paths map[string]map[string]struct {
		Parameters  []struct{ Name string }
		RequestBody struct {
			Content map[string]struct {
				Schema struct{ Properties map[string]json.RawMessage }
			}
		}
	}
}

var names = regexp.MustCompile(`\{\w+\}`)

// parameters returns nil for an operation that the API lacks.
func (api *openAPI) parameters(pattern string) (known []string) {
	method, path, _ := strings.Cut(pattern, " ")
	for template, operations := range api.Paths {
		if op, ok := operations[strings.ToLower(method)]; ok && names.ReplaceAllString(template, "*") == names.ReplaceAllString(path, "*") {
			known = append(known, "")
			for _, p := range op.Parameters {
				known = append(known, p.Name)
			}
			for name := range op.RequestBody.Content["application/x-www-form-urlencoded"].Schema.Properties {
				known = append(known, name)
			}
		}
	}
	return known
}

func TestTheRailNamesOnlyWhatStripesDescriptionHas(t *testing.T) {
	vectors := os.Getenv("COUNTERFOIL_VECTORS")
	if vectors == "" {
		t.Skip("COUNTERFOIL_VECTORS is not set")
	}
	packed, err := os.ReadFile(filepath.Join(vectors, "openapi", "stripe-spec3.json.gz"))
	logtest.Must(t, err)
	text, err := gzip.NewReader(bytes.NewReader(packed))
	logtest.Must(t, err)
	var api openAPI
	logtest.Must(t, json.NewDecoder(text).Decode(&api))
	r, err := rail.Builtin("stripe")
	logtest.Must(t, err)
	for _, rt := range r.Routes {
		var known []string
		if slices.Contains(rt.Match, "POST /v1/customers") {
			known = []string{"account_balance", "plan"} // older versions have them, and a caller can choose one
		}
		for _, pattern := range rt.Match {
			if known = append(known, api.parameters(pattern)...); api.parameters(pattern) == nil {
				t.Errorf("Stripe has no %s", pattern)
			} else if rt.Tag != nil && !slices.Contains(api.parameters(pattern), "metadata") {
				t.Errorf("%s takes no metadata", pattern)
			}
		}
		used := slices.Concat(rt.Only, rt.Refused, rt.Object, rt.Amount, rt.Plus, rt.Currency, rt.Payer, rt.Payee, rt.Text)
		for source := range rt.When {
			used = append(used, source)
		}
		for _, source := range used {
			if name, _, _ := strings.Cut(source, "."); !strings.Contains(source, ":") && !slices.Contains(known, name) {
				t.Errorf("%s has no parameter %s", rt.Match, name)
			}
		}
	}
}
