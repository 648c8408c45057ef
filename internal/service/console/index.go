package console

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	stride      = 1000 // receipts that are read at a time
	followEvery = 5 * time.Second
)

// patience is how long a page waits for the index, before it shows what has been read so far.
var patience = 2 * time.Second

// An index holds, mostly in a temporary file, what the pages need and the store has no record of. It is
// made from the receipts alone, so it works on a log of any age and changes nothing there.
// Nothing is read until a page first needs it, and no rule depends on it.
type index struct {
	log    *engine.Log
	wanted chan struct{} // closed once a page has needed it
	once   sync.Once

	mu      sync.Mutex
	read    int64 // how many receipts
	file    *scratch
	terms   terms
	books   books
	tree    tree
	rulings lists[ruling] // each intent's requests and decisions, by fingerprint
}

// allDecisions names the list of every intent's decisions.
const allDecisions = "all"

// A ruling is the place of a request or of a decision on one.
type ruling struct {
	Seq       int64
	Approves  bool
	Withdraws bool // it rejects what had been approved
}

func newIndex(log *engine.Log) *index {
	s := &scratch{records: spill.New()}
	return &index{log: log, wanted: make(chan struct{}), file: s, terms: newTerms(s), books: newBooks(s), tree: newTree(s), rulings: newLists[ruling](s, "q")}
}

// with calls fn while nothing changes the index. fn must copy what it keeps.
func (x *index) with(fn func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	fn()
}

// follow keeps the index up with the log, from when it is first wanted.
func (x *index) follow(ctx context.Context) {
	defer x.with(x.file.records.Close)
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
	if x.read >= size || x.file.err != nil {
		return x.read, x.file.err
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
	return x.read, x.file.err
}

func (x *index) noteRuling(r *receipt.Receipt) {
	switch r.Kind {
	case receipt.KindRequest:
		x.rulings.add(r.Intent.Fingerprint(), ruling{Seq: r.Seq})
	case receipt.KindApproval:
		before, this := x.rulings.latest(r.Target, 1), ruling{Seq: r.Seq, Approves: r.Status == receipt.Approved}
		this.Withdraws = !this.Approves && len(before) > 0 && before[0].Approves
		x.rulings.add(r.Target, this)
		x.rulings.add(allDecisions, this)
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
