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
	closed  bool      // its window has passed with nothing to write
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

// write adds to b the notes that are due. It returns those that have changed,
// for keep once b is durable.
func (f folds) write(b *batch) folds {
	if len(f) == 0 && len(b.notes) == 0 {
		return nil
	}
	due := func(n note) bool { return b.flush || b.now.Sub(n.written).Abs() >= foldWindow }
	changed := folds{}
	for key, n := range f {
		if due(n) {
			changed[key] = n
		}
	}
	for _, fresh := range b.notes {
		n, ok := changed[fresh.key]
		if !ok {
			n = f[fresh.key]
		}
		n.absorb(fresh)
		changed[fresh.key] = n
	}
	room := maxBatch // the rest wait, so that a batch stays within the store's limit
	for _, key := range slices.Sorted(maps.Keys(changed)) {
		n := changed[key]
		switch {
		case !due(n):
		case n.draft.Count == 0:
			n.closed = true
		case room > 0:
			// A note that cannot be written must not hold up the calls beside it.
			_, _ = b.add(new(n.draft))
			n.draft.Count, n.written, room = 0, b.now, room-1
		}
		changed[key] = n
	}
	return changed
}

func (f *folds) keep(changed folds) {
	if *f == nil {
		*f = folds{}
	}
	for key, n := range changed {
		if n.closed {
			delete(*f, key)
		} else {
			(*f)[key] = n
		}
	}
}
