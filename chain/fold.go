package chain

import (
	"maps"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// foldWindow is how long after a replay or refusal those like it are only
// counted. A crash can lose such a count; no rule depends on one.
const foldWindow = time.Second

// A note is a replay or a refusal, and how often it has happened unwritten.
type note struct {
	key     string // equal for notes that may share a receipt
	draft   receipt.Receipt
	written time.Time // when one like it last got a receipt
}

func newNote(draft receipt.Receipt, fingerprint string) *note {
	draft.Count = 1
	return &note{key: fingerprint + draft.Ref + draft.BlockedBy + draft.Answer + draft.Code + " " + draft.Actor, draft: draft}
}

func (n *note) absorb(other *note) {
	count, context := n.draft.Count, n.draft.Context
	n.draft = other.draft
	if n.draft.Count += count; count > 0 && context != other.draft.Context {
		n.draft.Context = receipt.Context{} // it would not be true of them all
	}
}

// folds holds the notes whose window is open.
type folds map[string]note

func flushFolds(b *batch) error {
	b.flush = true
	return nil
}

// write adds to b the notes that are due. It returns what it changed, as it was before.
func (f folds) write(b *batch) (before folds) {
	if len(f) == 0 && len(b.notes) == 0 {
		return nil
	}
	due := func(n note) bool { return b.flush || b.now.Sub(n.written).Abs() >= foldWindow }
	before = folds{}
	for key, n := range f {
		if due(n) {
			before[key] = n
		}
	}
	for _, fresh := range b.notes {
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
			// A note that cannot be written must not hold up the calls beside it.
			_, _ = b.add(new(n.draft))
			n.draft.Count, n.written, room = 0, b.now, room-1
			f[key] = n
		}
	}
	return before
}

func (f folds) restore(before folds) { maps.Copy(f, before) }

// drop forgets notes that may have been written, or cannot be. To count too few is the lesser fault.
func (f folds) drop(notes folds) {
	for key := range notes {
		delete(f, key)
	}
}
