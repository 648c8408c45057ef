package reconcile_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

var failed = chain.Outcome{Status: receipt.Failed, Code: "rate_limit"}

func withID(in chain.Intent, id string) chain.Intent {
	in.ID = id
	return in
}

func TestAFailureIsLookedUpBeforeItsCorrection(t *testing.T) {
	for _, ids := range [][2]string{{"", ""}, {"7", "7"}, {"7", ""}} {
		for held, want := range map[string]chain.Status{"succeeded": chain.Conflict, "pending": chain.Unknown, "unreadable": chain.Unknown, "nothing": chain.Proceed} {
			t.Run(fmt.Sprint(ids, held), func(t *testing.T) {
				g := newRig(t)
				ref := g.settle(withID(order, ids[0]), failed)
				switch g.hooked = true; held {
				case "unreadable":
					g.fake.Intercept = failPage(1, 500, "{}")
				case "succeeded", "pending":
					g.fake.Add(stripetest.Object{Kind: stripetest.Refunds, Amount: 4200, Status: held, Ref: ref})
				}
				g.Restart() // what is in memory must not matter
				answer := g.Expect(withID(logtest.Payment(order.Scope, "4500"), ids[1]), want)
				if want != chain.Proceed && answer.Ref != ref && answer.BlockedBy != ref {
					t.Errorf("the refusal does not name the failed action: %+v", answer)
				}
				if state := g.Current(ref).State; (state == receipt.Succeeded) != (held == "succeeded") {
					t.Errorf("the failed action is now %s", state)
				}
			})
		}
	}
}

func TestAnotherProcessIsHeldForTheSameLook(t *testing.T) {
	g := newRig(t)
	g.hooked = true
	for i := range 64 { // as many as the index of failures holds before it spills
		g.settle(logtest.Payment(fmt.Sprint(i), "1"), failed)
	}
	g.fake.Add(stripetest.Object{Amount: 4200, Ref: g.settle(order, failed)})
	guest, err := chain.Open(t.Context(), g.Dir, nil)
	logtest.Must(t, err)
	defer func() { _ = guest.Close() }()
	if answer, _ := guest.Claim(t.Context(), logtest.Payment(order.Scope, "4500")); answer.Status != chain.Conflict {
		t.Errorf("it is told %q", answer.Status)
	}
}

func TestOnlyACorrectionAsksAndOnlyOnce(t *testing.T) {
	g := newRig(t)
	g.hooked = true
	g.settle(withID(order, "1"), failed)
	g.pay(withID(logtest.Payment(order.Scope, "1"), "2"))
	g.pay(logtest.Payment("elsewhere", "1"))
	g.settle(withID(order, "1"), failed) // a retry has the same key
	if n := g.calls("GET /v1/charges"); n != 0 {
		t.Fatalf("%d lookups for no correction", n)
	}
	for i := range 8 {
		g.pay(logtest.Payment(order.Scope, fmt.Sprint(100+i)))
	}
	if n := g.calls("GET /v1/charges"); n != 1 {
		t.Errorf("%d lookups for one failure", n)
	}
}

func TestWhatTheReleaseFailedForApprovalIsNotRetried(t *testing.T) {
	g := newRig(t)
	refund := refundOf(g.pay(order), "1000")
	answer := g.Expect(refund, chain.Proceed)
	g.fake.Fail(stripetest.NeedsApproval)
	_, _ = g.send(t.Context(), refund, answer)
	_, err := g.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Failed, Code: reconcile.ApprovalRequired})
	logtest.Must(t, err)
	g.hooked = true
	g.Expect(refund, chain.Unknown)
	g.fake.Approve()
	g.Expect(refund, chain.Skip)
}

func TestARefusalSaysWhyNobodyWasAsked(t *testing.T) {
	g := newRig(t)
	g.pay(order, stripetest.ReplyLost)
	g.use(holding("bank"), holding("broker"))
	g.hooked = true
	if reason := g.Expect(order, chain.Unknown).Reason; !strings.HasSuffix(reason, "no provider was asked, because the payment names none") {
		t.Errorf("the reason is %q", reason)
	}
}
