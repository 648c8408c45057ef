package engine

import (
	"cmp"
	"context"
	"fmt"
	"math/big"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

var askReversed = question[receipt.Intent, string]{name: "reversed", answer: (*view).reversed}

// Reversed returns the action_ref of what an intent reverses, which it may name by the
// provider's id. It returns [ErrNoAction] for an id that confirms no action.
func (l *Log) Reversed(ctx context.Context, in receipt.Intent) (string, error) {
	if ref, err := hexID("", in.Reverses); err == nil {
		return ref, nil
	}
	return askReversed.of(ctx, l, in)
}

// reversed gives the same action for an id every time, or refuses: a retry that got
// another would be another refund.
func (v *view) reversed(in receipt.Intent) (string, error) {
	first, err := v.state.FirstOwner(in.Reverses)
	if err != nil {
		return "", err
	}
	if first != "" {
		a, err := v.action(first)
		if err != nil {
			return "", err
		}
		if pay := in.Payment; pay != nil && pay.Provider != "" && !rules.Serves(pay.Provider, &a.Intent) {
			first = ""
		}
	}
	alike, err := v.state.Owner(&in, in.Reverses)
	switch {
	case err != nil:
		return "", err
	case first == "" && alike == "" && v.state.Head.Trial: // a trial log stops no claim
		return "", nil
	case first == "" && alike == "":
		return "", wire.Fault("no_action", "reverses: %.80q is neither an action_ref nor the provider id of an action that succeeded", in.Reverses)
	case first != "" && alike != "" && first != alike && !v.state.Head.Trial:
		return "", wire.Fault("bad_receipt", "reverses: several actions have the provider id %.80q; give the action_ref", in.Reverses)
	}
	return cmp.Or(first, alike), nil
}

// Reversals returns those of an action that have not failed, and how much of a payment
// the ones that succeeded have given back. One with no amount, or in another currency,
// counts for all of it.
func Reversals(a *receipt.Action, read func(ref string) (receipt.Action, error)) (refs []string, back *big.Int, err error) {
	back = new(big.Int)
	for _, ref := range a.ReversedBy {
		refund, err := read(ref)
		if err != nil {
			return nil, nil, err
		}
		if refund.State != receipt.Failed {
			refs = append(refs, ref)
		}
		if pay := refund.Intent.Payment; refund.State == receipt.Succeeded && a.Intent.Payment != nil {
			amount := a.Amount()
			if pay != nil && pay.Currency == a.Intent.Payment.Currency {
				amount = rules.Spent(&refund)
			}
			back.Add(back, money.Int(amount))
		}
	}
	return refs, back, nil
}

// addReversals tells a replay that what it replays has since been undone.
func (v *view) addReversals(answer *Answer) error {
	a, err := v.action(answer.Ref)
	if err != nil {
		return err
	}
	refs, back, err := Reversals(&a, v.action)
	switch answer.ReversedBy = refs; {
	case err != nil || len(refs) == 0:
		return err
	case back.Sign() > 0:
		answer.ReversedAmount = back.String()
		answer.Reason += fmt.Sprintf(", but %s of its %s has since been given back", money.Format(answer.ReversedAmount, a.Intent.Payment.Currency),
			money.Format(rules.Spent(&a), a.Intent.Payment.Currency))
	default:
		answer.Reason += ", but a later action has undone it or is undoing it"
	}
	answer.Reason += "; to do it again, use a new id"
	return nil
}
