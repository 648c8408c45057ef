package chain

import (
	"cmp"
	"context"
	"iter"
	"math/big"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Query picks actions. A zero field matches every action.
type Query struct {
	// States are any of pending, succeeded, failed, unknown and disputed.
	States []receipt.Status

	Agent, Type, Scope, ID, Task, Payee, ProviderID string
	// Since and Until bound the time of the first claim; Until is left out.
	Since, Until time.Time
	// Undelivered picks payments that succeeded and have been neither delivered
	// nor refunded in full. A refund is not such a payment.
	Undelivered bool
	// Before continues a listing: give the Seq of the last action seen.
	Before int64
}

func (q *Query) matches(a *receipt.Action) bool {
	var payee string
	if a.Intent.Payment != nil {
		payee = a.Intent.Payment.Payee
	}
	for _, f := range [...][2]string{
		{q.Agent, a.Intent.Agent}, {q.Type, a.Intent.Type}, {q.Scope, a.Intent.Scope}, {q.ID, a.Intent.ID},
		{q.Task, a.Task}, {q.Payee, payee}, {q.ProviderID, a.ProviderID},
	} {
		if f[0] != "" && f[0] != f[1] {
			return false
		}
	}
	if q.Undelivered && (a.State != receipt.Succeeded || a.Intent.Payment == nil || a.Intent.Reverses != "" || !a.Delivered.IsZero()) {
		return false
	}
	return (len(q.States) == 0 || slices.Contains(q.States, a.State)) && (q.Before == 0 || a.Seq < q.Before) &&
		!a.Created.Before(q.Since) && (q.Until.IsZero() || a.Created.Before(q.Until))
}

// List yields the actions that match, newest first. An error ends it. Filters by
// state, agent, task, payee, provider id and time use an index; the others read
// every action that those leave.
func (l *Log) List(ctx context.Context, q Query) iter.Seq2[receipt.Action, error] {
	return func(yield func(receipt.Action, error) bool) {
		var failure error
		err := l.list(ctx, &q, func(a receipt.Action) bool {
			wanted := q.matches(&a)
			if wanted && q.Undelivered && len(a.ReversedBy) > 0 {
				wanted, failure = l.partlyKept(ctx, &a)
			}
			return failure == nil && (!wanted || yield(a, nil))
		})
		if err = cmp.Or(err, failure); err != nil {
			yield(receipt.Action{}, err)
		}
	}
}

// partlyKept says whether a payment's refunds have left any of it with the payee.
func (l *Log) partlyKept(ctx context.Context, a *receipt.Action) (bool, error) {
	rest, _ := new(big.Int).SetString(a.Amount(), 10)
	for _, ref := range a.ReversedBy {
		refund, err := l.Action(ctx, ref)
		if err != nil {
			return false, err
		}
		if refund.State == receipt.Succeeded {
			back, _ := new(big.Int).SetString(cmp.Or(refund.Amount(), a.Amount()), 10)
			rest.Sub(rest, back)
		}
	}
	return rest.Sign() > 0, nil
}

// list calls fn with every action that could match, until fn returns false.
func (l *Log) list(ctx context.Context, q *Query, fn func(receipt.Action) bool) error {
	if l.service != nil {
		return l.service.list(ctx, q, fn)
	}
	var c syntax.Checker
	onlyOpen := len(q.States) > 0
	for _, s := range q.States {
		syntax.OneOf(&c, "a state", s, receipt.Pending, receipt.Succeeded, receipt.Failed, receipt.Unknown, receipt.Disputed)
		onlyOpen = onlyOpen && s != receipt.Succeeded && s != receipt.Failed
	}
	state, err := l.state(ctx)
	if err = cmp.Or(invalid(c.Err), err); err != nil {
		return err
	}
	if !onlyOpen {
		return l.search(ctx, state, q, fn)
	}
	var open []receipt.Action
	if err := state.Open(l.opts.now(), func(a receipt.Action) { open = append(open, a) }); err != nil {
		return err
	}
	slices.SortFunc(open, func(a, b receipt.Action) int { return cmp.Compare(b.Seq, a.Seq) })
	for _, a := range open {
		if !fn(a) {
			break
		}
	}
	return nil
}
