package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// countWindow is how long after a replay or refusal those like it are only counted,
// so that a storm of retries writes one receipt a second.
// A crash can lose such a count; no rule depends on one.
const countWindow = time.Second

// A counter is a replay or a refusal, and how often it has happened since its last receipt.
type counter struct {
	key     string // equal for counts that may share a receipt
	draft   receipt.Receipt
	written time.Time // when one like it last got a receipt
}

func newCounter(draft receipt.Receipt, fingerprint string) *counter {
	draft.Count = 1
	return &counter{key: fingerprint + draft.Ref + draft.BlockedBy + draft.Answer + draft.Code + " " + draft.Actor, draft: draft}
}

func (n *counter) absorb(other *counter) {
	count, context := n.draft.Count, n.draft.Context
	n.draft = other.draft
	if n.draft.Count += count; count > 0 && context != other.draft.Context {
		n.draft.Context = receipt.Context{} // it would not be true of them all
	}
}

// counters holds the counters whose window is open.
type counters map[string]counter

func flushCounts(b *batch) error {
	b.flush = true
	return nil
}

// write adds to b a receipt for each counter that is due. It returns what it changed, as it was before.
func (f counters) write(b *batch) (before counters) {
	if len(f) == 0 && len(b.repeats) == 0 {
		return nil
	}
	due := func(n counter) bool { return b.flush || b.now.Sub(n.written).Abs() >= countWindow }
	before = counters{}
	for key, n := range f {
		if due(n) {
			before[key] = n
		}
	}
	for _, fresh := range b.repeats {
		n := f[fresh.key]
		if _, saved := before[fresh.key]; !saved {
			before[fresh.key] = n
		}
		n.absorb(fresh)
		f[fresh.key] = n
	}
	room := maxBatch // the rest wait, so that a batch stays within the store's limit
	for _, key := range slices.Sorted(maps.Keys(before)) {
		switch n := f[key]; {
		case !due(n):
		case n.draft.Count == 0:
			delete(f, key)
		case room > 0:
			// A count that cannot be written must not hold up the calls beside it.
			_, _ = b.add(new(n.draft))
			n.draft.Count, n.written, room = 0, b.now, room-1
			f[key] = n
		}
	}
	return before
}

func (f counters) restore(before counters) { maps.Copy(f, before) }

// drop forgets counts that may have been written, or cannot be. To count too few is the lesser fault.
func (f counters) drop(counts counters) {
	for key := range counts {
		delete(f, key)
	}
}
