package chain_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

const hourMS = 60 * 60 * 1000

func paying(agent, id, payee, amount string) chain.Intent {
	in := byAgent(agent, "dinner", id, amount)
	in.Payment.Payee = payee
	return in
}

func TestDinnerOrderedAgainIsHeld(t *testing.T) {
	l := logtest.New(t)
	key, public := newKey(t)
	grant(t, l, receipt.Mandate{ID: "top", Agent: "bot", Currency: "USD", Budget: "100000", HoldSimilarMS: hourMS, SimilarBy: []string{"task"}, Approvers: []string{public}})
	grant(t, l, receipt.Mandate{Parent: "top", Agent: "bot/b"})
	first := l.Expect(paying("bot", "1", "pizza", "4200"), chain.Proceed)
	l.Report(first, receipt.Unknown)
	must(t, find(t, l, first.Ref, receipt.Matched))

	again := paying("bot/b", "2", "sushi", "4620")
	if a := wantDenied(t, l, again, "awaiting_approval top looks_alike"); a.BlockedBy != first.Ref {
		t.Errorf("it is blocked by %q", a.BlockedBy)
	}
	request := waiting(t, l)[0]
	if request.BlockedBy != first.Ref {
		t.Errorf("the approver is shown %q", request.BlockedBy)
	}
	must(t, l.Decide(t.Context(), request, chain.Decision{Status: receipt.Approved, Approver: key, Expires: l.Now().Add(time.Hour)}))
	l.Expect(again, chain.Proceed)
	l.Verified()
}

func TestInvoicesToDifferentPayeesAreNotHeld(t *testing.T) {
	l := logtest.New(t)
	grant(t, l, receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", HoldSimilarMS: hourMS})
	var last chain.Answer
	for n := range 200 {
		last = l.Expect(paying("bot", fmt.Sprint(n), fmt.Sprint("payee", n), "1000"), chain.Proceed)
		l.Report(last, receipt.Succeeded)
	}
	wantDenied(t, l, paying("bot", "a", "payee3", "1250"), "looks_alike m looks_alike")
	wantDenied(t, l, paying("bot", "b", "", "800"), "looks_alike m looks_alike")
	l.Expect(paying("bot", "c", "payee3", "1251"), chain.Proceed)
	refund := paying("bot", "d", "payee199", "1000")
	refund.Reverses = last.Ref
	l.Report(l.Expect(refund, chain.Proceed), receipt.Failed)
	l.Expect(refund, chain.Proceed) // nor is a retry its own look-alike
	l.Advance(time.Hour)
	l.Expect(byAgent("bot", "", "e", "1000"), chain.Proceed)
	l.Verified()
}

func TestApprovalOfAnAmountDoesNotCoverALookAlike(t *testing.T) {
	l := logtest.New(t)
	key, public := newKey(t)
	grant(t, l, receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", HoldSimilarMS: hourMS, ApproveAbove: "10", Approvers: []string{public}})
	first, second := paying("bot", "1", "acme", "4200"), paying("bot", "2", "acme", "4500")
	l.Expect(first, chain.Denied)
	l.Expect(second, chain.Denied)
	for _, request := range waiting(t, l) {
		must(t, l.Decide(t.Context(), request, chain.Decision{Status: receipt.Approved, Approver: key, Expires: l.Now().Add(time.Hour)}))
	}
	l.Expect(first, chain.Proceed)
	if wantDenied(t, l, second, "awaiting_approval m looks_alike"); len(waiting(t, l)) != 1 {
		t.Error("the approver was not asked again")
	}
}

// The queues must give the answer of a search through every action, whatever they have dropped.
func TestLookAlikesAreThoseThatASearchFinds(t *testing.T) {
	l, dice := logtest.New(t), rand.New(rand.NewPCG(3, 4))
	grant(t, l, receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", HoldSimilarMS: 60_000, SimilarMargin: "1"})
	type payment struct {
		chain.Answer
		payee  string
		amount int
		state  receipt.Status
		since  time.Time
	}
	var all []*payment
	held := 0
	for n := range 900 {
		l.Advance(time.Duration(dice.IntN(2000)) * time.Millisecond)
		p := &payment{payee: []string{"", "a", "b", "b"}[dice.IntN(4)], amount: 1000 + dice.IntN(9000), state: receipt.Pending}
		alike := func(q *payment) bool {
			return (p.payee == q.payee || p.payee == "" || q.payee == "") && 100*(max(p.amount, q.amount)-min(p.amount, q.amount)) <= max(p.amount, q.amount) &&
				q.state != receipt.Failed && (q.state != receipt.Succeeded || l.Now().Sub(q.since) < time.Minute)
		}
		in := byAgent("bot", "", fmt.Sprint(n), fmt.Sprint(p.amount))
		in.Payment.Payee = p.payee
		if slices.ContainsFunc(all, alike) {
			held++
			if a := l.Expect(in, chain.Denied); !slices.ContainsFunc(all, func(q *payment) bool { return q.Ref == a.BlockedBy && alike(q) }) {
				t.Fatalf("claim %d is blocked by %q", n, a.BlockedBy)
			}
			continue
		}
		p.Answer, all = l.Expect(in, chain.Proceed), append(all, p)
		if dice.IntN(25) == 0 { // late word of an old payment, which may dispute it or bring it back
			p = all[dice.IntN(len(all))]
		}
		state := l.Report(p.Answer, []receipt.Status{receipt.Succeeded, receipt.Succeeded, receipt.Succeeded, receipt.Failed}[dice.IntN(4)]).State
		if state != p.state {
			p.state, p.since = state, l.Now()
		}
	}
	if l.Verified(); held < 100 || len(all) < 300 {
		t.Errorf("the run proves little: %d held, %d paid", held, len(all))
	}
}
