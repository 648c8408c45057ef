package chain_test

import (
	"slices"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// team has an operator share the mandate of "orch" among sub-agents.
func team(t *testing.T, l *logtest.Log, agents ...string) {
	t.Helper()
	grant(t, l, receipt.Mandate{ID: "top", Agent: "orch", Currency: "USD", Budget: "1000"})
	for _, agent := range agents {
		grant(t, l, receipt.Mandate{Parent: "top", Agent: agent})
	}
}

func TestATeamPaysAnOrderOnce(t *testing.T) {
	l := logtest.New(t)
	l.Report(l.Expect(byAgent("orch", "", "early", "1"), chain.Proceed), receipt.Succeeded)
	team(t, l, "orch/a", "orch/b", "orch/a/helper")
	l.Expect(byAgent("orch/a", "", "early", "1"), chain.Conflict)

	first := l.Expect(byAgent("orch/a", "", "7", "100"), chain.Proceed)
	refused := func() {
		t.Helper()
		for _, agent := range []string{"orch", "orch/b", "orch/a/helper"} {
			if a := l.Expect(byAgent(agent, "", "7", "150"), chain.Conflict); a.Ref != first.Ref || !slices.Equal(a.Fields, []string{"agent_id", "amount"}) {
				t.Errorf("%s got %+v", agent, a)
			}
		}
	}
	refused()
	l.Report(first, receipt.Succeeded)
	l.Restart()
	refused()
	l.Expect(byAgent("orch/a", "", "7", "100"), chain.Skip)
	l.Expect(byAgent("orchard", "", "7", "100"), chain.Proceed)
	refund := byAgent("orch/b", "", "7", "100")
	refund.Type = "refund.send"
	l.Expect(refund, chain.Proceed)

	// Another takes over an order that failed, and then the first may not try again.
	l.Report(l.Expect(byAgent("orch/a", "", "8", "100"), chain.Proceed), receipt.Failed)
	l.Expect(byAgent("orch/b", "", "8", "100"), chain.Proceed)
	l.Expect(byAgent("orch/a", "", "8", "100"), chain.Conflict)

	// Two fail, and then the first is found to have been paid after all.
	late := l.Expect(byAgent("orch/a", "", "9", "100"), chain.Proceed)
	l.Report(late, receipt.Failed)
	l.Report(l.Expect(byAgent("orch/b", "", "9", "100"), chain.Proceed), receipt.Failed)
	l.Report(late, receipt.Succeeded)
	l.Expect(byAgent("orch/b", "", "9", "100"), chain.Conflict)
	l.Verified()
}

func TestATeamSharesARepeatWindow(t *testing.T) {
	for _, id := range []string{"rent", ""} {
		l := logtest.New(t)
		team(t, l, "orch/a", "orch/b")
		a, b := byAgent("orch/a", "", id, "1"), byAgent("orch/b", "", id, "1")
		a.RepeatAfter, b.RepeatAfter = time.Hour, time.Hour
		for _, turn := range [][2]chain.Intent{{a, b}, {a, b}, {b, a}} {
			l.Report(l.Expect(turn[0], chain.Proceed), receipt.Succeeded)
			l.Expect(turn[1], chain.Conflict)
			l.Advance(2 * time.Hour)
		}
		l.Verified()
	}
}

func TestASubAgentWithNoMandateCannotPay(t *testing.T) {
	l := logtest.New(t)
	grant(t, l, receipt.Mandate{ID: "top", Agent: "orch", Currency: "USD", Budget: "1000", MayDelegate: true})
	mail := byAgent("orch/typo", "", "mail", "1")
	mail.Payment = nil
	l.Expect(mail, chain.Proceed)
	wantDenied(t, l, byAgent("orch/typo", "", "1", "5000"), "no_mandate")
	// A gateway must not pass its payments of unknown amount either.
	found, err := (*engine.Log)(l.Log).Precedents(t.Context(), engine.Likeness{Intent: receipt.Intent{Agent: "orch/typo"}, Unpriced: true})
	if err != nil || !found.Budgeted {
		t.Errorf("%+v, %v", found, err)
	}
	order(t, l, "release", "orch/typo", "")
	l.Expect(byAgent("orch/typo", "", "1", "5000"), chain.Proceed)

	// A name with a slash means nothing where no mandate is shared.
	grant(t, l, receipt.Mandate{Agent: "shop", Currency: "USD", Budget: "1"})
	l.Expect(byAgent("shop/east", "", "1", "5000"), chain.Proceed)
	l.Expect(byAgent("shop/west", "", "1", "5000"), chain.Proceed)
	l.Verified()
}
