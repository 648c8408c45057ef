package stripe_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

type creator = func(context.Context, *sdk.PaymentIntentCreateParams) (*sdk.PaymentIntent, error)

func sendIntent(ctx context.Context, a chain.Answer, amount int64, create creator) (chain.Outcome, error) {
	return stripe.Send(ctx, a, &sdk.PaymentIntentCreateParams{Amount: &amount, Currency: new("usd"), Confirm: new(true)}, create)
}

func clientOver(address string, transport http.RoundTripper) *sdk.Client {
	return sdk.NewClient(stripetest.Key, sdk.WithBackends(sdk.NewBackendsWithConfig(&sdk.BackendConfig{URL: &address, MaxNetworkRetries: new(int64(0)),
		HTTPClient: &http.Client{Transport: transport}, LeveledLogger: &sdk.LeveledLogger{Level: sdk.LevelNull}})))
}

func TestSendSortsErrors(t *testing.T) {
	log := logtest.New(t)
	fake := stripetest.New(t, log.Now)
	create := stripetest.Client(fake.URL).V1PaymentIntents.Create
	type faults = []stripetest.Fault
	for name, c := range map[string]struct {
		faults faults
		want   receipt.Status
	}{
		"paid":                     {faults{stripetest.None}, receipt.Succeeded},
		"rate limit":               {faults{stripetest.RateLimited}, receipt.Failed},
		"decline":                  {faults{stripetest.Declines}, receipt.Declined},
		"500":                      {faults{stripetest.Stored500}, receipt.Unknown},
		"processing":               {faults{stripetest.Processing}, receipt.Unknown},
		"key in use":               {faults{stripetest.Slow, stripetest.None}, receipt.Unknown},
		"lost, then a rate limit":  {faults{stripetest.ReplyLost, stripetest.RateLimited}, receipt.Unknown},
		"lost, then its replay":    {faults{stripetest.ReplyLost, stripetest.None}, receipt.Succeeded},
		"decline, then its replay": {faults{stripetest.Declines, stripetest.None}, receipt.Declined},
	} {
		fake.Fail(c.faults...)
		answer, _ := log.Do(t.Context(), logtest.Payment(name, "5"), func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			o, err := sendIntent(ctx, a, 5, func(ctx context.Context, p *sdk.PaymentIntentCreateParams) (pi *sdk.PaymentIntent, err error) {
				for range c.faults { // as stripe-go retries, unasked
					pi, err = create(ctx, p)
				}
				return pi, err
			})
			if o.Status != c.want || strings.Contains(string(o.Result), "secret") {
				t.Errorf("%s: got %s with %s, want %s", name, o.Status, o.Result, c.want)
			}
			return o, err
		})
		if receipts, _ := log.Receipts(t.Context(), answer.Ref); receipts[1].Status != c.want {
			t.Errorf("%s: the log has %s, want %s", name, receipts[1].Status, c.want)
		}
	}

	answer := log.Expect(logtest.Payment("other", "5"), chain.Proceed)
	unplugged := clientOver(fake.URL, &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("no route") }})
	if o, _ := sendIntent(t.Context(), answer, 5, unplugged.V1PaymentIntents.Create); o.Status != receipt.Failed {
		t.Errorf("never connected: got %s", o.Status)
	}
	_, _ = sendIntent(t.Context(), answer, 5, create)
	if o, _ := sendIntent(t.Context(), answer, 6, create); o.Status != receipt.Unknown {
		t.Errorf("a key used with other parameters: got %s", o.Status)
	}
}

func TestTheTagKeepsTheFirstKey(t *testing.T) {
	log := logtest.New(t)
	fake := stripetest.New(t, log.Now)
	fake.Fail(stripetest.Declines)
	var keys []string
	var answer chain.Answer
	for range 2 {
		answer, _ = log.Do(t.Context(), logtest.Payment("a", "5"), func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			keys = append(keys, a.IdempotencyKey)
			return sendIntent(ctx, a, 5, stripetest.Client(fake.URL).V1PaymentIntents.Create)
		})
	}
	if paid := fake.Paid()[answer.Ref]; len(paid) != 1 || paid[0].Key != keys[0] || keys[1] == keys[0] {
		t.Errorf("under the keys %v it paid %v", keys, paid)
	}
}

type watcher func(*http.Request, *http.Response)

func (w watcher) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := new(http.Transport).RoundTrip(req)
	if err == nil {
		w(req, res)
	}
	return res, err
}

// stripe-mock checks each request against Stripe's OpenAPI description.
func TestRequestShapes(t *testing.T) {
	address := os.Getenv("COUNTERFOIL_STRIPE_MOCK")
	if address == "" {
		t.Skip("COUNTERFOIL_STRIPE_MOCK is not set")
	}
	var mu sync.Mutex // lists are read side by side
	seen := map[string]bool{}
	client := clientOver(address, watcher(func(req *http.Request, res *http.Response) {
		mu.Lock()
		defer mu.Unlock()
		if seen[req.Method+" "+req.URL.Path] = true; res.StatusCode != http.StatusOK {
			t.Errorf("%s %s: %s", req.Method, req.URL, res.Status)
		}
	}))
	ctx, a := t.Context(), chain.Answer{Status: chain.Proceed, Ref: "r", IdempotencyKey: "k", FirstKey: "k"}
	_, _ = sendIntent(ctx, a, 5, client.V1PaymentIntents.Create)
	_, _ = stripe.Send(ctx, a, &sdk.ChargeCreateParams{Amount: new(int64(5)), Currency: new("usd")}, client.V1Charges.Create)
	_, _ = stripe.Send(ctx, a, &sdk.RefundCreateParams{PaymentIntent: new("pi_1")}, client.V1Refunds.Create)
	_, _ = stripe.SendOut(ctx, a, &sdk.TransferCreateParams{Amount: new(int64(5)), Currency: new("usd"), Destination: new("acct_1")}, client.V1Transfers.Create)
	_, _ = stripe.SendOut(ctx, a, &sdk.PayoutCreateParams{Amount: new(int64(5)), Currency: new("usd")}, client.V1Payouts.Create)
	var queries []reconcile.Query
	for _, id := range []string{"", "pi_1", "ch_1", "re_1", "tr_1", "po_1"} {
		queries = append(queries, reconcile.Query{FirstKey: "k", Since: time.Now(),
			Action: receipt.Action{Ref: "r", State: receipt.Succeeded, Tagged: true, ProviderID: id, Intent: receipt.Intent{Payment: &receipt.Payment{}}}})
	}
	evidence, err := stripe.Provider(client).Find(ctx, queries)
	logtest.Must(t, err)
	for i, e := range evidence {
		if e.Err != nil || e.Time.IsZero() || len(e.Records) != min(i, 1) {
			t.Errorf("query %d: %+v", i, e)
		}
	}
	for _, kind := range strings.Fields("payment_intents/pi_1 charges/ch_1 refunds/re_1 transfers/tr_1 payouts/po_1 payment_intents charges refunds transfers " +
		"payouts invoices invoiceitems credit_notes subscriptions accounts payment_intents/search charges/search") {
		if !seen["GET /v1/"+kind] {
			t.Errorf("%s was not read", kind)
		}
	}
}
