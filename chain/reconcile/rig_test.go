package reconcile_test

import (
	"context"
	"strconv"
	"strings"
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

// final is past the default lease and Stripe's default flight time.
const final = 21 * time.Minute

// A rig is a real log and a fake Stripe on one clock.
type rig struct {
	*logtest.Log
	t      *testing.T
	fake   *stripetest.Fake
	client *sdk.Client
	r      *reconcile.Reconciler
	// hooked makes claims ask first. ahead is how far the log's clock has stepped past Stripe's.
	hooked        bool
	ahead, uptime time.Duration
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	g := &rig{t: t}
	g.Log = logtest.New(t, func(o *chain.Options) {
		o.Reconcile = func(ctx context.Context, log *chain.Log, ref string) error {
			if !g.hooked {
				return nil
			}
			return g.r.OnClaim(ctx, log, ref)
		}
	})
	g.fake = stripetest.New(t, func() time.Time { return g.Now().Add(-g.ahead) })
	g.client = stripetest.Client(g.fake.URL)
	g.use(stripe.Provider(g.client))
	return g
}

func (g *rig) use(providers ...reconcile.Provider) {
	g.r = reconcile.New(providers...).Hasten(func() time.Duration { return g.uptime })
}

// send makes the request that an intent calls for. Its type says of which kind.
func (g *rig) send(ctx context.Context, in chain.Intent, a chain.Answer) (chain.Outcome, error) {
	amount, _ := strconv.ParseInt(a.Amount, 10, 64)
	switch {
	case in.Reverses != "":
		return stripe.Send(ctx, a, &sdk.RefundCreateParams{Amount: &amount, PaymentIntent: new(g.Current(in.Reverses).ProviderID)}, g.client.V1Refunds.Create)
	case in.Type == "charge":
		return stripe.Send(ctx, a, &sdk.ChargeCreateParams{Amount: &amount, Currency: new("usd")}, g.client.V1Charges.Create)
	}
	return stripe.Send(ctx, a, &sdk.PaymentIntentCreateParams{Amount: &amount, Currency: new("usd"), Confirm: new(true)}, g.client.V1PaymentIntents.Create)
}

// pay runs an intent through Do while Stripe has these faults.
func (g *rig) pay(in chain.Intent, faults ...stripetest.Fault) receipt.Action {
	g.t.Helper()
	g.fake.Fail(faults...)
	answer, _ := g.Do(g.t.Context(), in, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) { return g.send(ctx, in, a) })
	return g.Current(answer.Ref)
}

func (g *rig) check(refs ...string) (results []reconcile.Result) {
	g.t.Helper()
	logtest.Must(g.t, g.r.Reconcile(g.t.Context(), g.Log.Log, refs, func(r reconcile.Result) { results = append(results, r) }))
	return results
}

func (g *rig) sweep() []reconcile.Result {
	g.t.Helper()
	refs, err := g.r.Due(g.t.Context(), g.Log.Log)
	logtest.Must(g.t, err)
	return g.check(refs...)
}

// want checks an action, and demands "verdict[/code] state". A preview must agree.
func (g *rig) want(ref, want string) reconcile.Result {
	g.t.Helper()
	var preview reconcile.Result
	before := g.receipts(ref)
	logtest.Must(g.t, g.r.DryRun(g.t.Context(), g.Log.Log, []string{ref}, func(r reconcile.Result) { preview = r }))
	if g.receipts(ref) != before {
		g.t.Fatal("a preview wrote a receipt")
	}
	r := g.check(ref)[0]
	if got := strings.TrimSuffix(string(r.Verdict)+"/"+r.Code, "/") + " " + string(g.Current(ref).State); got != want {
		g.t.Fatalf("got %s (%s), want %s", got, r.Reason, want)
	}
	if preview.Verdict != r.Verdict || preview.Next != r.Next {
		g.t.Fatalf("the preview said %s and %s, but the check %s and %s", preview.Verdict, preview.Next, r.Verdict, r.Next)
	}
	return r
}

func (g *rig) receipts(ref string) int {
	receipts, err := g.Receipts(g.t.Context(), ref)
	logtest.Must(g.t, err)
	return len(receipts)
}

func (g *rig) wantPaid(ref string, times int) {
	g.t.Helper()
	if got := len(g.fake.Paid()[ref]); got != times {
		g.t.Fatalf("paid %d times, want %d", got, times)
	}
}

func (g *rig) calls(request string) int {
	g.fake.Lock()
	defer g.fake.Unlock()
	return g.fake.Calls[request]
}

// edit changes the fake.
func (g *rig) edit(fn func(*stripetest.Fake)) {
	g.fake.Lock()
	defer g.fake.Unlock()
	fn(g.fake)
}
