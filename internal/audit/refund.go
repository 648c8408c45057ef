package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// findRefund lists every reversal as a possible exception. judgeRefund decides after
// the last receipt, because either action may still change its state.
func (a *Audit) findRefund(s *step) {
	if r := &s.Receipt; r.Attempt == 1 && r.Intent.Reverses != "" && !a.memory.IsExcerpt() {
		a.raiseAt(s, BadRefund, r.Intent.Reverses, "")
	}
}

// judgeRefund says what is wrong with a reversal, or "". It must be called for each in
// order, and keeps in refunded what has been returned so far of each payment.
func (a *Audit) judgeRefund(ref string, refunded *spill.Map) string {
	refund := a.action(ref)
	if refund.State == receipt.Failed {
		return ""
	}
	original := a.action(refund.Intent.Reverses)
	if original.State != receipt.Succeeded {
		return fmt.Sprintf("it reverses an action that did not succeed (%s)", original.State)
	}
	if refund.Intent.Payment == nil {
		return ""
	}
	var found []string
	back, paid := totalOf(&refund), totalOf(&original)
	switch {
	case original.Intent.Payment == nil:
		return "it returns money for an action that was no payment"
	case !strings.EqualFold(back.Currency, paid.Currency):
		found = append(found, fmt.Sprintf("it returns %s of a payment of %s",
			money.Format(back.amount().String(), back.Currency), money.Format(paid.Paid, paid.Currency)))
	default:
		earlier, err := refunded.Get(original.Ref)
		a.fail(err)
		sum := money.Int(string(earlier))
		refunded.Put(original.Ref, []byte(sum.Add(sum, back.amount()).String()))
		if sum.Cmp(paid.amount()) > 0 {
			found = append(found, fmt.Sprintf("it brings the refunds to %s, of %s paid",
				money.Format(sum.String(), paid.Currency), money.Format(paid.Paid, paid.Currency)))
		}
	}
	if is, was := partiesOf(&refund), partiesOf(&original); !is.fit(was) {
		found = append(found, fmt.Sprintf("it goes %s, and the payment went %s", is, was))
	}
	return strings.Join(found, "; ")
}

// parties are those of a payment. Either may be unnamed.
type parties struct{ payer, payee string }

func partiesOf(a *receipt.Action) parties {
	pay := a.Intent.Payment
	return parties{money.Party(pay.Payer), money.Party(cmp.Or(a.Confirmed.Payee, pay.Payee))}
}

func (p parties) String() string {
	return text.Joined(" ", text.Prefixed("from ", p.payer), text.Prefixed("to ", p.payee))
}

// fit reports whether a refund's parties are those of a payment. Callers write a refund
// either way round: with the parties as they were, or swapped.
func (p parties) fit(payment parties) bool {
	if payment == (parties{}) || p.payee == "" && (p.payer == "" || payment.payer == "") {
		return true // there is nothing to compare
	}
	same := func(x, y string) bool { return x != "" && x == y }
	clash := func(x, y string) bool { return x != "" && y != "" && x != y }
	for _, q := range []parties{payment, {payment.payee, payment.payer}} {
		if (same(p.payer, q.payer) || same(p.payee, q.payee)) && !clash(p.payer, q.payer) && !clash(p.payee, q.payee) {
			return true
		}
	}
	return false
}
