package engine

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// An openIndex lists the actions that are pending, unknown or disputed, so that a
// question about them costs what it shows. It lives in memory only, and follows the
// log by reading the receipts that have come since it was last used.
type openIndex struct {
	mu      sync.Mutex
	size    int64        // of the log, when actions was true
	hash    string       // of its last receipt
	actions []openAction // newest first; replaced, never changed
}

// An openAction has what a listing most often filters by.
type openAction struct {
	ref, agent, task string
	seq              int64
	state            receipt.Status // as the last receipt left it
	created, expires time.Time
}

func (a *openAction) stateAt(now time.Time) receipt.Status {
	return rules.StateAt(a.state, a.expires, now)
}

var errOtherHistory = errors.New("the log does not continue from the receipt that was last read")

// open returns the open actions, newest first. They must not be changed.
func (v *view) open() ([]openAction, error) {
	x, head := &v.writer.open, &v.state.Head
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.hash == head.Hash {
		return x.actions, nil
	}
	kept, refs, err := x.since(v)
	if errors.Is(err, errOtherHistory) {
		refs, err = v.state.OpenRefs()
	}
	if err != nil {
		return nil, err
	}
	// At the zero time no lease has ended, so each state is as the last receipt left it.
	err = v.state.Actions(refs, time.Time{}, func(a receipt.Action) bool {
		if a.State != receipt.Succeeded && a.State != receipt.Failed {
			kept = append(kept, openAction{a.Ref, a.Intent.Agent, a.Task, a.Seq, a.State, a.Created, a.Expires})
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(kept, func(a, b openAction) int { return cmp.Compare(b.seq, a.seq) })
	x.size, x.hash, x.actions = head.Size, head.Hash, kept
	return kept, nil
}

// since returns the actions that no newer receipt is about, and the action_refs of
// those that one is. It gives up with errOtherHistory where starting afresh reads less.
func (x *openIndex) since(v *view) (kept []openAction, refs []string, err error) {
	if grown := v.state.Head.Size - x.size; grown <= 0 || grown > int64(len(x.actions)) {
		return nil, nil, errOtherHistory
	}
	touched := map[string]bool{}
	err = eachEntry(v.ctx, v.writer, x.size, v.state.Head.Size, func(e *wire.Entry) error {
		if r := &e.Receipt; r.Seq == x.size && r.Prev != x.hash {
			return errOtherHistory
		} else if r.Ref != "" {
			touched[r.Ref] = true
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	kept = slices.DeleteFunc(slices.Clone(x.actions), func(a openAction) bool { return touched[a.ref] })
	return kept, slices.Collect(maps.Keys(touched)), nil
}

// searchOpen is search for a query that asks only for open states.
func (v *view) searchOpen(q *Query, fn func(receipt.Action) bool) error {
	open, err := v.open()
	if err != nil {
		return err
	}
	var refs []string
	for i := 0; i < len(open) && len(refs) < maxScanned; i++ {
		a := &open[i]
		if (q.Before == 0 || a.seq < q.Before) && cmp.Or(q.Agent, a.agent) == a.agent && cmp.Or(q.Task, a.task) == a.task &&
			slices.Contains(q.States, a.stateAt(v.now)) {
			refs = append(refs, a.ref)
		}
	}
	return v.state.Actions(refs, v.now, fn)
}
