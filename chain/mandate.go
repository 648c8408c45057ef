package chain

import (
	"context"
	"crypto"
	"crypto/rand"
	"iter"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Issue records a mandate, and returns it with its account. From then on each of
// the agent's actions of that sort needs one. An empty ID is made up, and a zero
// Version becomes the next. owner, if not nil, is a key that the log was told to
// trust, and endorses it.
//
// To revoke a mandate or freeze an agent, [Log.Append] a control receipt.
func (l *Log) Issue(ctx context.Context, m receipt.Mandate, owner crypto.Signer) (receipt.Account, error) {
	state, err := l.state(ctx)
	if err != nil {
		return receipt.Account{}, err
	}
	if m.Currency = syntax.Currency(m.Currency); m.ID == "" {
		m.ID = "m-" + strings.ToLower(rand.Text()[:12])
	}
	if m.Version == 0 {
		last, err := state.Account(m.ID, l.opts.now())
		if err != nil && wire.Code(err) != "no_mandate" {
			return receipt.Account{}, err
		}
		m.Version = last.Mandate.Version + 1
	}
	draft := receipt.Receipt{Kind: receipt.KindMandate, Mandate: &m}
	if owner != nil {
		if err := draft.Endorse(state.Head.Name, owner); err != nil {
			return receipt.Account{}, err
		}
	}
	if _, err := l.append(ctx, draft); err != nil {
		return receipt.Account{}, err
	}
	if state, err = l.state(ctx); err != nil {
		return receipt.Account{}, err
	}
	return state.Account(m.ID, l.opts.now())
}

// Mandates yields each mandate with what is spent, held and left, newest first.
// An error ends it.
func (l *Log) Mandates(ctx context.Context) iter.Seq2[receipt.Account, error] {
	if l.service != nil {
		return l.service.mandates(ctx)
	}
	return func(yield func(receipt.Account, error) bool) {
		state, err := l.state(ctx)
		if err != nil {
			yield(receipt.Account{}, err)
			return
		}
		for n := state.Head.Mandates - 1; n >= 0; n-- {
			if account, err := state.NthAccount(n, l.opts.now()); !yield(account, err) || err != nil {
				return
			}
		}
	}
}

// Requests returns the claims that wait for approval, oldest first. [Log.Body]
// has the arguments of each, under its fingerprint.
func (l *Log) Requests(ctx context.Context) ([]receipt.Request, error) {
	if l.service != nil {
		return l.service.requests(ctx)
	}
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	return state.Waiting(l.opts.now())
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
	state, err := l.state(ctx)
	if err != nil {
		return err
	}
	draft, bodies := l.draft(Outcome{Status: d.Status, Reason: d.Reason, Actor: d.Actor})
	draft.Kind, draft.Request, draft.Target, draft.Expires = receipt.KindApproval, seen.ID, seen.Fingerprint, d.Expires
	if err := draft.Endorse(state.Head.Name, d.Approver); err != nil {
		return err
	}
	_, err = l.append(ctx, draft, bodies...)
	return err
}

// TrackRecord returns an agent's track record, or [ErrNoAction] if the log has never
// heard of it.
func (l *Log) TrackRecord(ctx context.Context, agent string) (receipt.TrackRecord, error) {
	if l.service != nil {
		return l.service.record(ctx, agent)
	}
	state, err := l.state(ctx)
	if err != nil {
		return receipt.TrackRecord{}, err
	}
	return state.TrackRecord(agent)
}
