package chain_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func paid(t *testing.T, l *logtest.Log, in chain.Intent, providerID string) chain.Answer {
	answer := l.Expect(in, chain.Proceed)
	_, err := l.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: providerID})
	must(t, err)
	return answer
}

func refundOf(what, id, amount string) chain.Intent {
	in := logtest.Payment("refunds", amount)
	in.ID, in.Reverses = id, what
	return in
}

func TestReplaySaysHowMuchWasReversed(t *testing.T) {
	l := logtest.New(t)
	charge := logtest.Payment("booking", "5000")
	ref := paid(t, l, charge, "pi_1").Ref
	l.Report(l.Expect(refundOf(ref, "a", "5000"), chain.Proceed), receipt.Failed)
	if got := l.Expect(charge, chain.Skip); got.ReversedAmount != "" || got.ReversedBy != nil {
		t.Errorf("a failed refund shows as %+v", got)
	}
	paid(t, l, refundOf(ref, "b", "2000"), "re_1")
	l.Expect(refundOf(ref, "c", "3000"), chain.Proceed)
	for _, log := range []*chain.Log{l.Log, join(t, l)} {
		got, _ := log.Claim(t.Context(), charge)
		if got.Status != chain.Skip || got.ReversedAmount != "2000" || len(got.ReversedBy) != 2 || !strings.Contains(got.Reason, "20.00") {
			t.Errorf("got %+v", got)
		}
	}
}

func TestRefundNamesItsPaymentByProviderID(t *testing.T) {
	l := logtest.New(t)
	ref := paid(t, l, logtest.Payment("booking", "5000"), "pi_AbC").Ref
	refund := paid(t, l, refundOf("pi_AbC", "", "100"), "re_1")
	if got := l.Current(refund.Ref).Intent.Reverses; got != ref {
		t.Errorf("it reverses %s, not %s", got, ref)
	}
	l.Expect(refundOf(strings.ToUpper(ref), "", "100"), chain.Skip)
	if _, err := l.Claim(t.Context(), refundOf("pi_abc", "", "100")); !errors.Is(err, chain.ErrNoAction) {
		t.Errorf("another id gave %v", err)
	}

	// The same id at a named provider: the refund could now mean either.
	other, vague := logtest.Payment("other", "5000"), refundOf("pi_AbC", "", "100")
	other.Payment.Provider, vague.Payment.Provider = "adyen", "adyen"
	paid(t, l, other, "pi_AbC")
	if answer, err := l.Claim(t.Context(), vague); answer.Status != "" || !strings.Contains(err.Error(), "several actions") {
		t.Errorf("got %q, %v", answer.Status, err)
	}
}
