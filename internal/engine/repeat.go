package engine

import (
	"cmp"
	"sort"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A claim with a repeat window names a series of actions. The first has the intent as
// it was given. Each later one has that intent under a numbered id, and is claimed only
// once the window of the one before has passed. Callers that race work out the same
// number, and so claim one action.

// current returns the intent in a series that a claim names: the latest, or the next
// if the latest succeeded and a caller was given that at least window ago.
func (v *view) current(first *receipt.Intent, window time.Duration) (*receipt.Intent, error) {
	var err error
	find := func(n int) string {
		ref, findErr := v.state.Find(rules.NthRepeat(first, n))
		err = cmp.Or(err, findErr)
		return ref
	}
	if find(0) == "" {
		return first, err
	}
	past := 1 // the series has no gaps, so double a bound and then bisect
	for find(past) != "" {
		past *= 2
	}
	n := past/2 + sort.Search(past-past/2-1, func(i int) bool { return find(past/2+1+i) == "" })
	ref := find(n)
	if err != nil {
		return nil, err
	}
	latest, err := v.action(ref)
	if err != nil {
		return nil, err
	}
	given, err := v.firstGiven(&latest)
	if !given.IsZero() && v.now.Sub(given) >= window {
		n++
	}
	return rules.NthRepeat(first, n), err
}

// firstGiven returns when a caller first learnt that an action has succeeded: from its
// own outcome, or else from a replay. It is zero if none has yet.
func (v *view) firstGiven(a *receipt.Action) (time.Time, error) {
	seqs, err := v.state.History(a.Ref)
	if err != nil || a.State != receipt.Succeeded {
		return time.Time{}, err
	}
	// Skip to the time of the revision, less any step back that the clock has taken.
	earliest := a.Updated.Add(-time.Duration(v.state.Head.SkewSeconds) * time.Second)
	from := sort.Search(len(seqs), func(i int) bool {
		e, err := entryAt(v.ctx, v.writer, seqs[i])
		return err != nil || !e.Receipt.Time.Before(earliest) // the loop meets the same error
	})
	decided := false
	for _, seq := range seqs[from:] {
		e, err := entryAt(v.ctx, v.writer, seq)
		if err != nil {
			return time.Time{}, err
		}
		r := &e.Receipt
		decided = decided || e.ID == a.Revision
		if e.ID == a.Revision && r.Kind == receipt.KindOutcome && r.Status == receipt.Succeeded && r.Code != rules.Unheard ||
			decided && r.Kind == receipt.KindReplay {
			return r.Time, nil
		}
	}
	return time.Time{}, nil
}
