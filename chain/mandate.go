package chain

import (
	"context"
	"crypto"
	"iter"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

// Issue records a mandate, and returns it with its account. From then on each of
// the agent's actions of that sort needs one. An empty ID is made up, and a zero
// Version becomes the next. owner, if not nil, is a key that the log was told to
// trust, and endorses it.
//
// To freeze an agent or trust a key, [Log.Append] a control receipt.
func (l *Log) Issue(ctx context.Context, m receipt.Mandate, owner crypto.Signer) (receipt.Account, error) {
	return l.engine().IssueDraft(ctx, receipt.Receipt{Mandate: &m}, owner)
}

// Delegate issues a child of m.Parent as that mandate's agent, to whom it must give leave
// with MayDelegate. An empty m.Agent is that agent itself: give the child a Task, or it binds
// all that the agent does. With no ID, the same parent, agent and task name the same child,
// so a retry gives no second allowance.
//
// For a sub-agent named "AGENT/…" it also returns a token, which a service on this log
// takes as that sub-agent's. Issuing the child again replaces the token.
func (l *Log) Delegate(ctx context.Context, m receipt.Mandate) (account receipt.Account, token string, err error) {
	return l.engine().Delegate(ctx, m, "")
}

// Revoke ends a mandate, and all below it. An agent's token may end those that it issued.
func (l *Log) Revoke(ctx context.Context, id string) error {
	_, err := l.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "revoke", Target: id})
	return err
}

// Mandates yields each mandate with what is spent, held and left, newest first.
// An error ends it.
func (l *Log) Mandates(ctx context.Context) iter.Seq2[receipt.Account, error] {
	return l.engine().Mandates(ctx)
}

// Requests returns the claims that wait for approval, oldest first. [Log.Body]
// has the arguments of each, under its fingerprint.
func (l *Log) Requests(ctx context.Context) ([]receipt.Request, error) {
	return l.engine().Requests(ctx)
}

// A Decision is an approver's answer to a request.
type Decision struct {
	// Status is [receipt.Approved] or [receipt.Rejected]. It stands until Expires.
	Status  receipt.Status
	Expires time.Time
	// Approver endorses it. The mandate must name this key.
	Approver crypto.Signer
	// Reason is free text, kept beside the chain.
	Reason string
	// Actor overrides [Options].Actor.
	Actor string
}

// Decide records a decision on a request, as the approver saw it in [Log.Requests].
// It covers that one intent.
func (l *Log) Decide(ctx context.Context, seen receipt.Request, d Decision) error {
	return l.engine().Decide(ctx, seen, engine.Decision(d))
}

// TrackRecord returns an agent's track record, or [ErrNoAction] if the log has never
// heard of it.
func (l *Log) TrackRecord(ctx context.Context, agent string) (receipt.TrackRecord, error) {
	return l.engine().TrackRecord(ctx, agent)
}
