package chain

import (
	"context"
	"iter"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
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

// List yields the actions that match, newest first. An error ends it. Filters by
// state, agent, task, payee, provider id and time use an index; the others read
// every action that those leave.
func (l *Log) List(ctx context.Context, q Query) iter.Seq2[receipt.Action, error] {
	return l.engine().List(ctx, engine.Query(q))
}

// Action returns an action as it stands now, or [ErrNoAction].
func (l *Log) Action(ctx context.Context, ref string) (receipt.Action, error) {
	return l.engine().Action(ctx, ref)
}

// Receipts returns the receipts about an action, in order.
func (l *Log) Receipts(ctx context.Context, ref string) ([]receipt.Receipt, error) {
	return l.engine().Receipts(ctx, ref, 0)
}

// Body returns the arguments, result or reason that an action keeps under a
// digest, or nil if the log holds only the digest. For a request or an approval,
// ref is the fingerprint; for any other receipt about no action, its hash.
func (l *Log) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return l.engine().Body(ctx, ref, digest)
}
