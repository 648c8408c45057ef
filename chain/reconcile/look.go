package reconcile

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A look is one action on its way through a lookup.
type look struct {
	Query
	log       *chain.Log
	provider  *Provider
	landmarks *landmarks
	// attempt holds the receipts from the latest authorization on.
	attempt  []receipt.Receipt
	watched  time.Duration
	started  time.Time
	evidence Evidence
}

// read takes the action from the log. That comes before the lookup, so that the
// finding is refused if the action moves on meanwhile.
func (l *look) read(ctx context.Context, ref string) (err error) {
	if l.Action, err = l.log.Action(ctx, ref); err != nil {
		return err
	}
	history, err := l.log.Receipts(ctx, ref)
	if err != nil {
		return err
	}
	a := &l.Action
	l.FirstKey, l.Since = receipt.IdempotencyKey(a.Intent.Fingerprint(), 0), rules.Earliest(a)
	for i, r := range history {
		if r.Kind == receipt.KindFinding && r.Lookup == nil {
			l.AwaitsApproval = false // a person has decided
		}
		l.AwaitsApproval = l.AwaitsApproval || r.Kind == receipt.KindOutcome && r.Code == ApprovalRequired
		if r.Attempt > 0 {
			l.attempt, l.Operations = history[i:], append(l.Operations, r.Context.Operation)
			if r.Time.Before(l.Since) { // the clock stepped back
				l.Since = r.Time
			}
		}
		if r.Dispatch != nil {
			body, err := l.log.Body(ctx, ref, r.Dispatch.Digest)
			if err != nil {
				return err
			}
			l.Dispatches = append(l.Dispatches, body)
		}
	}
	if a.Intent.Reverses != "" {
		reversed, _ := l.log.Action(ctx, a.Intent.Reverses) // it only widens the search, and may be another agent's
		l.ReversesID = reversed.ProviderID
	}
	return nil
}

// conclude judges the evidence and, unless dry, records it.
func (l *look) conclude(ctx context.Context, dry bool) (Result, error) {
	v, err := l.judge(ctx)
	if err != nil {
		return Result{}, err
	}
	finding := l.finding(&v)
	result := Result{Action: l.Action, Provider: l.provider.Name, ProviderID: v.record.ID, ProviderStatus: v.record.ProviderStatus}
	state := l.Action.State
	if news := l.isNews(&finding); dry && news {
		state = stateAfter(state, v.status)
	} else if !dry {
		if news {
			_, err = l.log.Append(ctx, finding, []byte(v.reason))
			result.Recorded = err == nil
		}
		if code := wire.Code(err); code != "" {
			v = unknown(code, "the log did not take the verdict %s: %v", v.status, err)
		} else if err != nil {
			return Result{}, err
		}
		if result.Action, err = l.clear(ctx, &v); err != nil {
			return Result{}, err
		}
		state = result.Action.State
	}
	result.Verdict, result.Code, result.Reason, result.Next = v.status, v.code, v.reason, next(state)
	// A run should not go past a step whose record could not be read or is
	// undecided, or past a success that the provider should show and does not.
	switch done := state == receipt.Succeeded && l.Action.State == state; {
	case done && (v.code == tooEarly || v.code == noClock):
		result.Next, result.Reason = "stop", "it was reported as done, but "+l.provider.Name+" holds nothing for it yet"
	case done && v.code == untagged && l.Action.ProviderID != "":
		result.Next, result.Reason = "stop", "it was reported as "+l.Action.ProviderID+", but "+l.provider.Name+" holds nothing for it"
	case done && v.code == notListed && !rail.IsChangeID(l.Action.ProviderID): // a later change may have hidden that one
		result.Next = "stop"
	case state != receipt.Pending && (v.code == lookupFailed || v.code == processing || v.code == otherAccount || v.code == ApprovalRequired):
		result.Next = "stop"
	}
	return result, nil
}

func (l *look) finding(v *verdict) receipt.Receipt {
	r := receipt.Receipt{Kind: receipt.KindFinding, Ref: l.Action.Ref, Saw: l.Action.Revision, Status: v.status, Code: v.code,
		ProviderID: v.record.ID, Confirmed: v.record.Confirmed, ReasonDigest: canon.SumText(v.reason),
		Lookup: &receipt.Lookup{Provider: l.provider.Name, Started: l.started, Status: v.record.ProviderStatus}}
	if v.status == receipt.Missing {
		r.Lookup.WaitSeconds = l.waitSeconds()
	}
	return r
}

// isNews says whether a finding is worth a receipt. The same finding is recorded
// only once for an attempt, so that it cannot undo an operator's decision.
func (l *look) isNews(f *receipt.Receipt) bool {
	state := l.Action.State
	if f.Status == receipt.Unknown && state != receipt.Unknown || f.Status == receipt.Missing && state == receipt.Failed {
		return false
	}
	return !slices.ContainsFunc(l.attempt, func(r receipt.Receipt) bool {
		return r.Lookup != nil && r.Status == f.Status && r.Code == f.Code && r.Lookup.Status == f.Lookup.Status &&
			r.ProviderID == f.ProviderID && canon.Digest(&r.Confirmed) == canon.Digest(&f.Confirmed) &&
			// The text of an error differs from one look to the next.
			(f.Status == receipt.Unknown || r.ReasonDigest == f.ReasonDigest)
	})
}

// clear records that the funds have cleared, if they have, and returns the action.
func (l *look) clear(ctx context.Context, v *verdict) (receipt.Action, error) {
	a, err := l.log.Action(ctx, l.Action.Ref)
	if err != nil || v.status != receipt.Matched || !v.record.Cleared || a.State != receipt.Succeeded || !a.Cleared.IsZero() {
		return a, err
	}
	_, err = l.log.Append(ctx, receipt.Receipt{Kind: receipt.KindClearing, Ref: a.Ref, ProviderID: v.record.ID, Confirmed: v.record.Confirmed})
	if err != nil {
		return a, err
	}
	return l.log.Action(ctx, a.Ref)
}

// stateAfter foresees what a new finding would do, for a dry run.
func stateAfter(state, verdict receipt.Status) receipt.Status {
	switch {
	case verdict == receipt.Unknown || state == receipt.Disputed:
		return state
	case verdict == receipt.Matched:
		return receipt.Succeeded
	case verdict == receipt.Missing && state != receipt.Succeeded:
		return receipt.Failed
	}
	return receipt.Disputed
}

// clip makes a provider's text fit to keep as a reason.
func clip(s string) string { return strings.ToValidUTF8(s[:min(len(s), 500)], "?") }
