package engine

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// A batch is the receipts that will share one commit. Its state runs ahead of
// the store, so nothing read from it may be told to a caller before the commit.
type batch struct {
	state    *rules.State
	keys     *keyring
	failures *recentFailures
	signer   *sig.Signer // of the next receipt
	now      time.Time

	entries []*wire.Entry
	signers []*sig.Signer
	signed  int // entries handed to signing
	signing errgroup.Group
	bodies  []store.Body
	erase   []string
	opens   bool

	repeats []*counter // replays and refusals, not yet added to the counters
	flush   bool       // write every count now
	counted counters   // the counters that the batch changed, as they were before

	jobs      []*job
	locked    bool   // the batch holds a shared store's lock
	key       string // the log's signing key after this batch
	stamp     []byte // tells this commit from another writer's with the same receipts
	sealed    *store.Batch
	committed chan struct{}
	err       error
	sent      bool // err is the store's, so something may have been written
}

// answer releases the callers, each with its own verdict unless the batch failed.
func (b *batch) answer(err error) {
	for _, j := range b.jobs {
		j.err = cmp.Or(err, j.err)
		close(j.done)
	}
}

// add links a draft to the chain, if the rules allow it.
func (b *batch) add(r *receipt.Receipt, bodies ...store.Body) (*wire.Entry, error) {
	r.V, r.Seq, r.Prev, r.Time = r.Version(), b.state.Head.Size, b.state.Head.Prev(), b.now
	e, err := wire.Encode(r)
	next := b.signer
	if err == nil && r.Kind == receipt.KindRotation { // never hand the log to a key that is not at hand
		next, err = b.keys.signer(r.Key)
	}
	if err == nil {
		err = b.state.Apply(e)
	}
	if err != nil {
		return nil, err
	}
	b.entries, b.signers, b.signer = append(b.entries, e), append(b.signers, b.signer), next
	b.opens = b.opens || r.Intent != nil && r.Kind != receipt.KindRefusal
	if r.Kind == receipt.KindErasure {
		ref := cmp.Or(r.Ref, r.Target)
		b.erase, b.bodies = append(b.erase, ref), slices.DeleteFunc(b.bodies, func(body store.Body) bool { return body.Ref == ref })
	}
	for _, body := range bodies {
		body.Ref = bodyOwner(e)
		b.bodies = append(b.bodies, body)
	}
	return e, nil
}

// signAhead starts goroutines to sign the receipts that nobody is signing yet. It
// leaves the last few for the caller's own goroutine.
func (b *batch) signAhead(few int) {
	const least = 4 // fewer are not worth a goroutine
	end := len(b.entries) - few
	for share := max(least, (end-b.signed)/runtime.GOMAXPROCS(0)); end-b.signed >= least; {
		entries, signers := b.entries[b.signed:min(end, b.signed+share)], b.signers[b.signed:]
		b.signed += len(entries)
		b.signing.Go(func() error { return sign(entries, signers) })
	}
}

func sign(entries []*wire.Entry, signers []*sig.Signer) (err error) {
	for i := 0; i < len(entries) && err == nil; i++ {
		entries[i].Sig, err = signers[i].Sign(entries[i].Message())
	}
	return err
}

// takeChanges sets b.sealed, all but its lines. After it the state is free for the next batch.
func (b *batch) takeChanges() {
	n := len(b.entries)
	b.sealed = &store.Batch{Size: b.state.Head.Size - int64(n), Bodies: b.bodies, Erase: b.erase, Opens: b.opens}
	b.signAhead((n - b.signed) / (runtime.GOMAXPROCS(0) + 1))
	if changes := b.state.Changes(); n > 0 {
		b.sealed.State = changes
	}
}

// addLines finishes the signing, on all cores, and completes b.sealed.
func (b *batch) addLines() error {
	if err := cmp.Or(sign(b.entries[b.signed:], b.signers[b.signed:]), b.signing.Wait()); err != nil {
		return fmt.Errorf("cannot sign: %w", err)
	}
	b.sealed.Lines = make([][]byte, len(b.entries))
	for i, e := range b.entries {
		b.sealed.Lines[i] = e.Line()
	}
	return nil
}
