package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A caller can be wrong that an action failed. Its retry is then caught by the idempotency key,
// but a correction, with another amount, has another key. So before a claim goes ahead, the
// provider is asked about any failed, tagged action that the claim may correct: one with the same
// id or, if either has no id, one that pays in the same scope.

const (
	// unconfirmedMissing is the code of a claim that waits for the provider to be
	// asked about a failed action.
	unconfirmedMissing = "missing_unconfirmed"

	// These bound the number and the age of the failures that are matched by their scope.
	maxFailures  = 1024
	failureReach = 24 * time.Hour
)

// recentFailures finds the payments that have lately failed in a scope. The log has
// an index of failures but none of scopes, so this one is kept in memory.
type recentFailures struct {
	source  source
	mark    [2]int64
	bySeq   map[int64]*failure
	byScope map[agentsScope][]*failure // newest first
}

type agentsScope struct{ agent, scope string }

type failure struct {
	agentsScope
	ref     string
	claimed time.Time
	// passed is its revision when a later claim in its scope last went ahead.
	passed string
}

// refresh reads what has failed since it was last called.
func (f *recentFailures) refresh(state *rules.State, now time.Time) (err error) {
	mark := state.FailureMark()
	if mark == f.mark {
		return nil
	}
	bySeq, byScope := map[int64]*failure{}, map[agentsScope][]*failure{}
	_, indexErr := state.Trail(rules.ByFailed, "", state.Head.Size, func(seq int64) bool {
		known := f.bySeq[seq]
		if known == nil {
			e, readErr := entryAt(context.Background(), f.source, seq)
			if err = readErr; err != nil || e == nil || e.Receipt.Intent == nil {
				return err == nil
			}
			r := &e.Receipt
			known = &failure{agentsScope: agentsScope{r.Intent.Agent, r.Intent.Scope}, ref: r.Ref, claimed: r.Time}
		}
		if bySeq[seq] = known; now.Sub(known.claimed) > failureReach {
			return false
		}
		byScope[known.agentsScope] = append(byScope[known.agentsScope], known)
		return len(bySeq) < maxFailures
	})
	if err = cmp.Or(err, indexErr); err == nil {
		f.mark, f.bySeq, f.byScope = mark, bySeq, byScope
	}
	return err
}

// corrected returns the failed, tagged action that a draft authorization corrects, or "".
func (b *batch) corrected(r *receipt.Receipt) (string, error) {
	in := r.Intent
	doubted := func(a *receipt.Action) bool { return a.State == receipt.Failed && a.Tagged && a.Ref != r.Ref }
	if in.ID != "" {
		ref, err := b.state.Named(in.Agent, in.ID)
		if err != nil {
			return "", err
		} else if ref != "" {
			if a, err := b.state.Action(ref, b.now); err != nil || doubted(&a) {
				return ref, err
			}
		}
	}
	if in.Payment == nil {
		return "", nil
	}
	if err := b.failures.refresh(b.state, b.now); err != nil {
		return "", err
	}
	for _, f := range b.failures.byScope[agentsScope{in.Agent, in.Scope}] {
		a, err := b.state.Action(f.ref, b.now)
		if err != nil || doubted(&a) && f.passed != a.Revision && a.Intent.Payment != nil && (a.Intent.ID == "" || in.ID == "") {
			return f.ref, err
		}
	}
	return "", nil
}

// unconfirmed holds back a claim that would be authorized, if the provider must first
// be asked about its own failed action (Ref) or about one that it corrects (BlockedBy).
func (b *batch) unconfirmed(req *Request, r *receipt.Receipt, own *receipt.Action) (_ Answer, held bool, _ error) {
	if !req.recheck {
		// Without this, a busy scope would ask about one failure at every payment.
		for _, f := range b.failures.byScope[agentsScope{r.Intent.Agent, r.Intent.Scope}] {
			if a, err := b.state.Action(f.ref, b.now); err == nil && a.Ref != r.Ref && (a.Intent.ID == "" || r.Intent.ID == "") {
				f.passed = a.Revision
			}
		}
		return Answer{}, false, nil
	}
	corrected, err := b.corrected(r)
	answer := Answer{Status: rules.Unknown, Code: unconfirmedMissing, Ref: corrected, BlockedBy: corrected}
	// The payment may have landed since it was found missing, and its key may be gone.
	if r.Attempt > 1 && (own.Code == string(receipt.Missing) || own.Code == rules.ApprovalRequired) {
		answer.Ref, answer.IdempotencyKey, answer.Attempt = r.Ref, own.IdempotencyKey, own.Attempt
	}
	return answer, answer.Ref != "", err
}

// confirmFailures asks the provider about the actions that held a claim back. Unless
// the claim may be made again, it returns the refusal.
func (l *Log) confirmFailures(ctx context.Context, in *receipt.Intent, held Answer) (_ Answer, refused bool, _ error) {
	if held.Ref == held.BlockedBy {
		held.Ref = "" // the claim has no action of its own
	} else if err := l.reconcile(ctx, l, held.Ref); err != nil {
		held.BlockedBy = ""
		held.Reason = "it is recorded as not done, but that cannot be confirmed now (" + err.Error() + "); try again later, or ask a person"
		return held, true, nil
	}
	if held.BlockedBy == "" {
		return Answer{}, false, nil
	}
	if err := l.reconcile(ctx, l, held.BlockedBy); err != nil {
		held.Reason = fmt.Sprintf("it takes the place of action %s, which is recorded as failed, but that cannot be confirmed now (%v); "+
			"try again later, or ask a person", held.BlockedBy, err)
		return held, true, nil
	}
	// Under the same id, the rules will find the conflict and record it.
	earlier, err := l.Action(ctx, held.BlockedBy)
	if err != nil || earlier.State == receipt.Failed || in.ID != "" && in.ID == earlier.Intent.ID || in.Reverses == earlier.Ref {
		return Answer{}, false, err
	}
	return Answer{Status: rules.Conflict, Code: "conflict", Ref: earlier.Ref, Fields: rules.Differences(in, &earlier.Intent),
		Reason: "an earlier payment in the same scope was reported as failed, but the provider has it; do not send this one, and ask a person"}, true, nil
}

// unasked returns what to add to a refusal's reason, if the error of Options.Reconcile
// says that no provider could be asked.
func unasked(err error) string {
	if e, ok := errors.AsType[*api.Error](err); ok && e.Code == "no_provider" {
		return "; " + e.Message
	}
	return ""
}
