// Package anchor sends a log's checkpoint to witnesses, time-stamp authorities and
// blockchains, and records their answers. It never holds the log while it waits for
// one, so a target that is down delays no claim.
package anchor

import (
	"cmp"
	"context"
	"errors"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/endpoint"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxAnswer bounds a target's reply, so that in base64 it still fits in a receipt.
const maxAnswer = 64 << 10

// ErrNotFinal means that a transaction is under way, and a later Send will record it.
var ErrNotFinal = errors.New("not final yet")

// Access lends the log for as long as fn runs. A command opens the log each
// time, so that other processes get their turn between.
type Access func(fn func(*chain.Log) error) error

// Held returns the Access to a log that stays open.
func Held(log *chain.Log) Access {
	return func(fn func(*chain.Log) error) error { return fn(log) }
}

// A Target is a third party that gives anchors: evidence that it saw a checkpoint.
type Target interface {
	// Type and Name together identify the target. Neither holds a credential.
	Type() string
	Name() string
	// Send anchors the log as it is now, and returns the anchor's receipt.
	Send(context.Context, Access) (receipt.Receipt, error)

	// gave reports whether an anchor of this Type, with this "target" member, came from it.
	gave(target string) bool
}

// A service is a target that is asked at a URL.
type service struct{ url endpoint.Endpoint }

// Name implements [Target]. It is the host. Several witnesses may share one, so a
// short digest stands for the path, which may be a secret.
func (s service) Name() string {
	if s.url.Path() == "" {
		return s.url.String()
	}
	return s.url.String() + "#" + canon.Sum([]byte(s.url.Path()))[:6]
}

func (s service) gave(target string) bool { return target == s.Name() }

// A checkpoint is a signed note, and what it says.
type checkpoint struct {
	wire.Checkpoint
	signed string
}

func parseCheckpoint(signed string) (checkpoint, error) {
	c, err := wire.ParseCheckpoint([]byte(signed))
	return checkpoint{c, signed}, err
}

func current(ctx context.Context, log *chain.Log) (checkpoint, error) {
	c, signed, err := (*engine.Log)(log).ParsedCheckpoint(ctx)
	return checkpoint{c, string(signed)}, err
}

func record(ctx context.Context, access Access, a receipt.Anchor) (r receipt.Receipt, err error) {
	err = access(func(log *chain.Log) (err error) {
		r, err = log.Append(ctx, receipt.Receipt{Kind: receipt.KindAnchor, Anchor: &a})
		return err
	})
	return r, err
}

// last returns a target's newest anchor, or a zero one.
func last(ctx context.Context, log *chain.Log, t Target) (rules.Anchored, error) {
	return (*engine.Log)(log).LastAnchor(ctx, func(a rules.Anchored) bool { return a.Type == t.Type() && t.gave(a.Target) })
}

// A Standing says how far a log is anchored with one target.
type Standing struct {
	Last rules.Anchored // zero if there is none
	// Due says that the log has gained receipts since, other than those of anchoring itself.
	Due bool
}

var errGrown = errors.New("the log has grown")

// StandingWith returns a log's Standing with a target, without contacting the target.
func StandingWith(ctx context.Context, log *chain.Log, t Target) (s Standing, err error) {
	if s.Last, err = last(ctx, log, t); err != nil {
		return s, err
	}
	head, err := (*engine.Log)(log).Head(ctx)
	if err != nil {
		return s, err
	}
	err = (*engine.Log)(log).Entries(ctx, s.Last.Size, head.Size, func(e *wire.Entry) error {
		intent := e.Receipt.Intent
		if intent == nil && e.Receipt.Ref != "" {
			action, err := log.Action(ctx, e.Receipt.Ref)
			if err != nil {
				return err
			}
			intent = &action.Intent
		}
		if e.Receipt.Kind == receipt.KindAnchor || intent != nil && intent.Agent == rules.OwnAgent && intent.Type == rules.AnchorType {
			return nil
		}
		return errGrown
	})
	if s.Due = errors.Is(err, errGrown); s.Due {
		err = nil
	}
	return s, err
}

func entryAt(ctx context.Context, log *chain.Log, seq int64) (receipt.Receipt, error) {
	e, err := (*engine.Log)(log).Entry(ctx, seq)
	return cmp.Or(e, new(wire.Entry)).Receipt, err
}
