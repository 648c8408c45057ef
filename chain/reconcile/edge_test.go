package reconcile_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

// refundOf returns an intent to refund part of a payment.
func refundOf(paid receipt.Action, amount string) chain.Intent {
	in := logtest.Payment("refund:"+paid.ProviderID, amount)
	in.Type, in.Reverses = "refund", paid.Ref
	return in
}

// settle claims an intent and reports an outcome, as a caller with its own Stripe code does.
func (g *rig) settle(in chain.Intent, o chain.Outcome) string {
	g.t.Helper()
	a, err := g.Settle(g.t.Context(), g.Expect(in, chain.Proceed).Claim, o)
	logtest.Must(g.t, err)
	return a.Ref
}

var lost = chain.Outcome{Status: receipt.Unknown}

func TestWhatAwaitsApprovalIsNeitherFailedNorMissing(t *testing.T) {
	for name, c := range map[string]struct {
		fault     stripetest.Fault
		forbidden []string
		waiting   string
		decide    func(*stripetest.Fake)
		decided   string
	}{
		"approved":               {stripetest.NeedsApproval, nil, "unknown/approval_required unknown", (*stripetest.Fake).Approve, "matched succeeded"},
		"rejected":               {stripetest.NeedsApproval, nil, "unknown/approval_required unknown", (*stripetest.Fake).Reject, "missing failed"},
		"rejected, out of sight": {stripetest.NeedsApproval, []string{"approval_requests"}, "unknown/approval_required unknown", (*stripetest.Fake).Reject, "unknown/approval_required unknown"},
		"its 403 was lost":       {stripetest.ApprovalLost, nil, "unknown/not_listed unknown", (*stripetest.Fake).Approve, "matched succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.fake.Forbidden, g.hooked = c.forbidden, true
			refund := refundOf(g.pay(order), "1000")
			a := g.pay(refund, c.fault)
			g.Advance(20 * 24 * time.Hour)
			g.want(a.Ref, c.waiting)
			g.Expect(refund, chain.Unknown)
			c.decide(g.fake)
			g.want(a.Ref, c.decided)
		})
	}
}

func TestTheBare400OfAResendIsUnknown(t *testing.T) {
	g := newRig(t)
	g.fake.Forbidden = []string{"approval_requests"}
	refund := refundOf(g.pay(order), "1000")
	a := g.pay(refund, stripetest.ApprovalLost)
	g.Advance(final)
	g.want(a.Ref, "missing failed") // nothing shows that it waits
	if again := g.pay(refund); again.State != receipt.Unknown {
		t.Fatalf("the resend is %s", again.State)
	}
	g.Advance(48 * time.Hour)
	g.want(a.Ref, "unknown/approval_required unknown")
	g.fake.Approve()
	g.want(a.Ref, "matched succeeded")
	g.wantPaid(a.Ref, 1)
}

// None of these actions says its kind or account, as none that v0.1.0 stored does.
func TestEveryKindAndAccountIsListedBeforeMissing(t *testing.T) {
	type object = stripetest.Object
	many := strings.Fields("acct_1 acct_2 acct_3 acct_4 acct_5 acct_6 acct_7 acct_8 acct_9 acct_10 acct_11")
	for name, c := range map[string]struct {
		held                *object
		accounts, forbidden []string
		payee, operation    string
		want                string
	}{
		"a transfer":                    {held: &object{Kind: stripetest.Transfers, Destination: "acct_1"}, payee: "acct_1", want: "matched succeeded"},
		"a payout":                      {held: &object{Kind: stripetest.Payouts}, want: "matched succeeded"},
		"a payout on its way":           {held: &object{Kind: stripetest.Payouts, Status: "pending"}, want: "unknown/processing unknown"},
		"an invoice":                    {held: &object{Kind: stripetest.Invoices}, want: "matched succeeded"},
		"a subscription":                {held: &object{Kind: stripetest.Subscriptions}, want: "unknown/not_listed unknown"},
		"a kind that is not listed":     {held: &object{Kind: stripetest.Topups}, want: "unknown/not_listed unknown"},
		"a direct charge":               {held: &object{Account: "acct_2"}, accounts: many[:3], want: "matched succeeded"},
		"a connected account's payout":  {held: &object{Kind: stripetest.Payouts, Account: "acct_2"}, accounts: many[:3], want: "matched succeeded"},
		"a direct charge for its payee": {held: &object{Account: "acct_11"}, accounts: many, payee: "acct_11", want: "matched succeeded"},
		"a direct charge for another":   {held: &object{Account: "acct_2"}, accounts: many[:3], payee: "acct_1", want: "mismatched/other_payee disputed"},
		"too many accounts":             {held: &object{Account: "acct_11"}, accounts: many, want: "unknown/not_listed unknown"},
		"accounts out of sight":         {held: &object{Account: "acct_1"}, accounts: many[:1], forbidden: []string{"accounts"}, want: "unknown/not_listed unknown"},
		"transfers out of sight":        {forbidden: []string{"transfers"}, want: "unknown/not_listed unknown"},
		"nowhere":                       {accounts: many[:3], want: "missing failed"},
		"where its context says":        {held: &object{Account: "acct_11"}, accounts: many, operation: "POST /v1/payment_intents?account=acct_11", want: "matched succeeded"},
		"not where its context says":    {accounts: many, forbidden: []string{"transfers"}, operation: "POST /v1/charges?account=self", want: "missing failed"},
		"a context with no account":     {accounts: many, operation: "POST /v1/charges", want: "unknown/not_listed unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			g := newRig(t)
			g.fake.Accounts, g.fake.Forbidden = c.accounts, c.forbidden
			in := logtest.Payment("order:1", "4200")
			in.Payment.Payee, in.Context.Operation = c.payee, c.operation
			ref := g.settle(in, lost)
			if c.held != nil {
				c.held.Amount, c.held.Ref = 4200, ref
				g.fake.Add(*c.held)
			}
			g.Advance(final)
			g.want(ref, c.want)
		})
	}
}

func TestASuccessOfAnyKindIsNotContradicted(t *testing.T) {
	g := newRig(t)
	g.fake.Accounts = []string{"acct_1"}
	g.pay(landmark)
	out, _ := g.Do(t.Context(), order, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
		return stripe.SendOut(ctx, a, &sdk.PayoutCreateParams{Amount: new(int64(4200)), Currency: new("usd")}, g.client.V1Payouts.Create)
	})
	direct := g.settle(logtest.Payment("direct", "5"), chain.Outcome{Status: receipt.Succeeded, ProviderID: g.fake.Add(stripetest.Object{Amount: 5, Account: "acct_1"}).ID})
	other := g.settle(logtest.Payment("other", "5"), chain.Outcome{Status: receipt.Succeeded, ProviderID: "cs_test_1"})
	g.Advance(final)
	if r := g.want(out.Ref, "matched succeeded"); r.ProviderID != "po_2" {
		t.Errorf("the payout is %q", r.ProviderID)
	}
	g.want(direct, "matched succeeded")
	g.want(other, "unknown/not_listed succeeded")
}

func TestATransfersReversalIsFoundUnderIt(t *testing.T) {
	g := newRig(t)
	transfer := g.fake.Add(stripetest.Object{Kind: stripetest.Transfers, Amount: 4200})
	paid := g.settle(order, chain.Outcome{Status: receipt.Succeeded, ProviderID: transfer.ID})
	back := g.settle(refundOf(g.Current(paid), "200"), lost)
	g.fake.Add(stripetest.Object{Kind: stripetest.Reversals, Amount: 200, Reverses: transfer.ID, Ref: back})
	g.want(back, "matched succeeded")
	g.want(paid, "matched succeeded")
}

func TestLandmarksInConnectedAccountsShowTheRightKey(t *testing.T) {
	g := newRig(t)
	g.fake.Accounts = []string{"acct_1"}
	g.settle(landmark, chain.Outcome{Status: receipt.Succeeded, ProviderID: g.fake.Add(stripetest.Object{Amount: 1, Account: "acct_1"}).ID})
	a := g.pay(order, stripetest.Dropped)
	g.Advance(48 * time.Hour)
	g.want(a.Ref, "missing failed")
}

func TestStripesUnitsAreConvertedAtItsEdge(t *testing.T) {
	for currency, c := range map[string]struct {
		minor string
		own   int64
	}{"ISK": {"5000", 500000}, "UGX": {"5000", 500000}, "MGA": {"50000000", 500000}, "JPY": {"5000", 5000}, "KWD": {"5000", 5000}} {
		t.Run(currency, func(t *testing.T) {
			g := newRig(t)
			in := logtest.Payment("order:1", c.minor)
			in.Payment.Currency = currency
			answer, err := g.Do(t.Context(), in, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
				amount, err := stripe.Amount(a.Amount, currency)
				if err != nil || amount != c.own {
					t.Errorf("Stripe is asked for %d (%v)", amount, err)
				}
				return stripe.Send(ctx, a, &sdk.ChargeCreateParams{Amount: &amount, Currency: new(strings.ToLower(currency))}, g.client.V1Charges.Create)
			})
			if logtest.Must(t, err); g.Current(answer.Ref).Confirmed.Amount != c.minor {
				t.Errorf("Send confirmed %s", g.Current(answer.Ref).Confirmed.Amount)
			}
			g.want(answer.Ref, "matched succeeded")
		})
	}
}

func TestAMatchInStripesUnitsStaysAMatch(t *testing.T) {
	g := newRig(t)
	refs := make([]string, 2)
	for i := range refs {
		in := logtest.Payment(fmt.Sprint(i), "500000")
		in.Payment.Currency = "ISK"
		refs[i] = g.settle(in, lost)
		g.fake.Add(stripetest.Object{Amount: 500000, Currency: "isk", Ref: refs[i]})
	}
	_, err := g.Append(t.Context(), receipt.Receipt{Kind: receipt.KindFinding, Ref: refs[0], Saw: g.Current(refs[0]).Revision, Status: receipt.Matched, ProviderID: "pi_1",
		Confirmed: receipt.Confirmed{Amount: "500000", Currency: "ISK"}, Lookup: &receipt.Lookup{Provider: "stripe", Started: g.Now()}}) // as v0.1.0 found it
	logtest.Must(t, err)
	if a := g.want(refs[0], "matched succeeded").Action; a.Confirmed.Amount != "500000" {
		t.Errorf("it is now confirmed as %s", a.Confirmed.Amount)
	}
	g.want(refs[1], "mismatched/other_amount disputed")
}

func TestADisputesStatusIsRead(t *testing.T) {
	for status, want := range map[string]string{"won": "matched succeeded", "warning_closed": "matched succeeded", "lost": "mismatched/charged_back disputed",
		"needs_response": "mismatched/charged_back disputed", "a new word": "mismatched/charged_back disputed"} {
		t.Run(status, func(t *testing.T) {
			g := newRig(t)
			a := g.pay(order)
			g.edit(func(f *stripetest.Fake) { f.Objects[0].Disputed, f.Objects[0].Dispute = true, status })
			g.want(a.Ref, want)
		})
	}
}

func TestARefundThatIsInTheLogIsOurs(t *testing.T) {
	g := newRig(t)
	paid := g.pay(order)
	support := func(scope string, o chain.Outcome) string {
		in := logtest.Payment(scope, "1000")
		in.Agent, in.Type = "support", "refund"
		return g.settle(in, o)
	}
	refund := func(ref string) string {
		return g.fake.Add(stripetest.Object{Kind: stripetest.Refunds, Amount: 1000, Reverses: paid.ProviderID, Ref: ref}).ID
	}
	support("by its id", chain.Outcome{Status: receipt.Succeeded, ProviderID: refund("")})
	refund(support("by its tag", lost))
	g.settle(chain.Intent{Agent: "tool", Type: "create_refund", Scope: "no payment"}, chain.Outcome{Status: receipt.Succeeded, ProviderID: refund("")})
	g.pay(refundOf(paid, "100")) // which is in the log by all three, and counts once
	g.want(paid.Ref, "matched succeeded")

	g.fake.Add(stripetest.Object{Kind: stripetest.Refunds, Amount: 50, Reverses: paid.ProviderID, Ref: strings.Repeat("a", 64)})
	if r := g.want(paid.Ref, "mismatched/refunded disputed"); !strings.HasPrefix(r.Reason, "$0.50 of") {
		t.Errorf("the reason is %q", r.Reason)
	}
}
