package engine

import (
	"context"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Lifting is an operator's decision to end the hold that a restore set.
type Lifting struct {
	Reason, Actor string
	// Free also marks the held actions as failed, so that their retries run.
	Free bool
}

// Lifted says what Lift did, even if it then failed.
type Lifted struct {
	Seq int64 // of the receipt that ended the hold; 0 if there was no hold
	// Held counts the actions that were unknown only because of the hold.
	Held int
	// Open lists the actions that an earlier log had allowed to run. They may have
	// taken effect, so Free leaves them unknown.
	Open []string
}

// Lift ends the hold, if there is one. It can be called again, to free the held actions.
func (l *Log) Lift(ctx context.Context, how Lifting) (out Lifted, err error) {
	reason := []byte(how.Reason)
	appended, err := l.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "lift", Actor: how.Actor, ReasonDigest: canon.Sum(reason)}, reason)
	if err != nil {
		return out, err
	}
	out.Seq = appended.Receipt.Seq
	for a, err := range l.List(ctx, Query{States: []receipt.Status{receipt.Unknown}}) {
		if err != nil {
			return out, err
		} else if a.Code != "restored" {
			continue
		}
		receipts, err := l.Receipts(ctx, a.Ref, 0)
		if err != nil {
			return out, err
		}
		if slices.ContainsFunc(receipts, func(r receipt.Receipt) bool { return r.Attempt == a.Attempt && r.Context.Event == CarriedOver }) {
			out.Open = append(out.Open, a.Ref)
			continue
		}
		if out.Held++; how.Free {
			if _, err := l.Resolve(ctx, a, Outcome{Status: receipt.Failed, Reason: how.Reason, Actor: how.Actor}); err != nil {
				return out, err
			}
		}
	}
	return out, nil
}
