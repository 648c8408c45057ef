package console

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	stride      = 1000 // receipts that are read at a time
	followEvery = 5 * time.Second
)

// patience is how long a page waits for the index, before it shows what has been read so far.
var patience = 2 * time.Second

// An index holds, in memory, what the pages need and the store has no record of. It is
// made from the receipts alone, so it works on a log of any age and changes nothing there.
// Nothing is read until a page first needs it, and no rule depends on it.
type index struct {
	log    *engine.Log
	wanted chan struct{} // closed once a page has needed it
	once   sync.Once

	mu        sync.Mutex
	read      int64 // how many receipts
	terms     terms
	books     books
	tree      tree
	asked     map[string][]ruling // each intent's requests and decisions, by fingerprint
	decisions []ruling
}

// A ruling is the place of a request or of a decision on one.
type ruling struct {
	seq       int64
	approves  bool
	withdraws bool // it rejects what had been approved
}

func newIndex(log *engine.Log) *index {
	return &index{log: log, wanted: make(chan struct{}), terms: newTerms(), books: newBooks(), tree: newTree(), asked: map[string][]ruling{}}
}

// with calls fn while nothing changes the index. fn must copy what it keeps.
func (x *index) with(fn func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	fn()
}

// follow keeps the index up with the log, from when it is first wanted.
func (x *index) follow(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-x.wanted:
	}
	for ctx.Err() == nil {
		// An error is left for the next page to meet, and to show.
		head, err := x.log.Head(ctx)
		for read := int64(0); err == nil && read < head.Size && ctx.Err() == nil; {
			read, err = x.advance(ctx, head.Size)
		}
		select {
		case <-ctx.Done():
		case <-time.After(followEvery):
		}
	}
}

// advance reads one stride towards a size, and returns how much has now been read.
func (x *index) advance(ctx context.Context, size int64) (int64, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.read >= size {
		return x.read, nil
	}
	var entries []*wire.Entry
	var changed []string
	if err := x.log.Entries(ctx, x.read, min(x.read+stride, size), func(e *wire.Entry) error {
		if r := &e.Receipt; r.Kind == receipt.KindOutcome || r.Kind == receipt.KindFinding || r.Kind == receipt.KindReplay {
			changed = append(changed, r.Ref)
		}
		entries = append(entries, e)
		return nil
	}); err != nil {
		return x.read, err
	}
	slices.Sort(changed)
	actions, err := x.log.Actions(ctx, slices.Compact(changed))
	if err != nil {
		return x.read, err
	}
	for _, e := range entries {
		x.terms.add(e)
		x.tree.add(&e.Receipt)
		x.books.noteRetry(&e.Receipt)
		x.noteRuling(&e.Receipt)
	}
	for i := range actions {
		x.books.enter(&actions[i])
	}
	x.read += int64(len(entries))
	return x.read, nil
}

func (x *index) noteRuling(r *receipt.Receipt) {
	switch r.Kind {
	case receipt.KindRequest:
		fingerprint := r.Intent.Fingerprint()
		x.asked[fingerprint] = append(x.asked[fingerprint], ruling{seq: r.Seq})
	case receipt.KindApproval:
		before, this := x.asked[r.Target], ruling{seq: r.Seq, approves: r.Status == receipt.Approved}
		this.withdraws = !this.approves && len(before) > 0 && before[len(before)-1].approves
		x.asked[strings.Clone(r.Target)], x.decisions = append(before, this), append(x.decisions, this)
	}
}

// catchUp brings the index to the head that this visit saw, or else sets Reading.
func (v *visit) catchUp() error {
	v.index.once.Do(func() { close(v.index.wanted) })
	for began := time.Now(); v.Reading == ""; {
		read, err := v.index.advance(v.ctx, v.Head.Size)
		if err != nil || read >= v.Head.Size {
			return err
		}
		if time.Since(began) >= patience {
			v.Reading = count(read) + " of " + count(v.Head.Size)
		}
	}
	return nil
}

// newest returns a copy of a window of a list that counts from its end, newest first.
func newest[T any](list []T, w window) []T {
	part := slices.Clone(list[len(list)-w.To : len(list)-w.From])
	slices.Reverse(part)
	return part
}

// latest returns a copy of the last n items of a list, in their order.
func latest[T any](list []T, n int) []T { return slices.Clone(list[max(0, len(list)-n):]) }
