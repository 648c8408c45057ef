package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// build makes a batch of some jobs, ready to commit.
func (w *writer) build(ctx context.Context, jobs []*job) *batch {
	b := w.begin(ctx)
	w.rule(ctx, b, jobs)
	w.seal(b)
	return b
}

// rule adds jobs to a batch, and runs them in order.
func (w *writer) rule(ctx context.Context, b *batch, jobs []*job) {
	if b.jobs = append(b.jobs, jobs...); b.err != nil {
		return
	}
	b.now = w.opts.now()
	if shared, ok := w.Store.(store.Shared); ok {
		var drafts []*receipt.Receipt
		for _, j := range jobs {
			if j.draft != nil {
				drafts = append(drafts, j.draft)
			}
		}
		b.state.Prefetch(drafts, b.now, func(keys []string) ([][]byte, error) { return shared.GetMany(ctx, keys) })
	}
	for _, j := range jobs {
		if j.err = j.deserted(); j.err == nil {
			j.err = j.run(b)
		}
	}
}

// seal closes a batch to further jobs, and takes the changes that it made to the state.
func (w *writer) seal(b *batch) {
	if b.err != nil {
		return
	}
	b.counted = w.counters.write(b)
	b.key = b.state.Head.Key
	b.takeChanges()
	if _, shared := w.Store.(store.Shared); shared && b.opens {
		b.stamp = []byte(rand.Text())
		b.sealed.State[stampKey(b.sealed)] = b.stamp
	}
}

// stampKey is where a commit to a shared store leaves a random stamp. After a write
// whose result is not known, the stamp tells whether ours landed: two writers can sign
// the very same authorization, so its bytes cannot tell. The 4,096 keys are reused in
// turn, and a stamp that has been overwritten counts as another writer's.
func stampKey(b *store.Batch) string { return fmt.Sprint(stampPrefix, b.Size%4096) }

const stampPrefix = "commit/"

// commit signs and stores a batch and, if that goes well, answers its callers. It touches
// nothing of the sequencer's, so it can run beside it.
func (w *writer) commit(ctx context.Context, b *batch) {
	defer close(b.committed)
	if b.err == nil {
		b.err = b.addLines()
	}
	// Where others write too, even an answer that writes nothing may rest on a stale head.
	if _, shared := w.Store.(store.Shared); b.err == nil && (len(b.entries) > 0 || shared) {
		b.err = w.Commit(ctx, b.sealed)
		b.sent = b.err != nil
	} else if b.err == nil {
		b.err = w.Confirm(ctx)
	}
	if b.err == nil {
		b.answer(nil)
	}
}

// complete commits a batch with nothing beside it.
func (w *writer) complete(ctx context.Context, b *batch) {
	w.commit(ctx, b)
	w.finish(ctx, b)
}

// abandon forgets a batch that has not been committed.
func (w *writer) abandon(b *batch) {
	_ = b.signing.Wait() // a signer is not called after Close
	w.state = nil
	w.counters.restore(b.counted)
	if b.locked {
		w.Store.(store.Shared).Unlock()
	}
}

// finish follows commit, and sees that every job of the batch is answered.
func (w *writer) finish(ctx context.Context, b *batch) {
	if b.err == nil {
		w.keys.settle(b.key)
		return
	}
	w.abandon(b)
	again := func(jobs []*job) { w.complete(ctx, w.build(ctx, jobs)) }
	_, shared := w.Store.(store.Shared)
	switch refused := errors.Is(b.err, store.ErrTooBig) || errors.Is(b.err, store.ErrFull); {
	case errors.Is(b.err, store.ErrStale) && shared && !b.locked:
		w.contended = true
		again(b.jobs)
	case refused && len(b.jobs) > 1:
		again(b.jobs[:len(b.jobs)/2])
		again(b.jobs[len(b.jobs)/2:])
	case errors.Is(b.err, store.ErrTooBig) && len(b.counted) > len(b.repeats):
		w.counters.drop(b.counted) // kept, they would be retried in every later batch
		again(b.jobs)
	case refused || !b.sent:
		b.answer(b.err)
	default:
		b.answer(w.recover(ctx, b))
	}
}

// recover follows a write that may or may not have landed. Only the store,
// reloaded, can say which.
func (w *writer) recover(ctx context.Context, b *batch) error {
	w.unsure = true
	if err := w.reload(ctx); err != nil {
		return fmt.Errorf("cannot write the log: %w; %w", b.err, err)
	}
	landed := false
	if n := len(b.entries); n > 0 && b.entries[n-1].Receipt.Seq < w.state.Head.Size {
		seq := b.entries[n-1].Receipt.Seq
		_ = w.Receipts(ctx, seq, seq+1, func(line []byte) error { // unread counts as not landed
			landed = bytes.Equal(line, b.sealed.Lines[n-1])
			return nil
		})
	}
	if landed && b.stamp != nil {
		stamp, err := w.Get(ctx, stampKey(b.sealed))
		landed = err == nil && bytes.Equal(stamp, b.stamp)
	}
	if !landed {
		return fmt.Errorf("cannot write the log: %w", b.err)
	}
	w.counters.drop(b.counted)
	return nil
}

// begin starts a batch, whose err says if it cannot be used. After losing a race for the head it
// takes the lock first, for as long as others go on writing, so that it cannot starve.
func (w *writer) begin(ctx context.Context) *batch {
	b := &batch{keys: w.keys, failures: &w.failures, committed: make(chan struct{})}
	if shared, ok := w.Store.(store.Shared); ok && w.contended && !w.unsure {
		size, err := shared.Lock(ctx)
		if b.locked, w.unsure = err == nil, err != nil; err != nil || w.state == nil || w.state.Head.Size != size {
			w.state = nil
		} else {
			w.contended = false
		}
	}
	if b.err = w.reload(ctx); b.err == nil {
		b.state = w.state
		b.signer, b.err = w.keys.signer(w.state.Head.Key)
	}
	return b
}

// reload makes sure of the state. Start-up and recovery both come through here.
func (w *writer) reload(ctx context.Context) error {
	if w.unsure {
		if err := w.Reload(ctx); err != nil {
			return fmt.Errorf("cannot reload the log after a failed write: %w", err)
		}
		w.unsure = false
	}
	if w.state != nil {
		return nil
	}
	background := context.WithoutCancel(ctx) // the state outlives the call that loads it
	state, err := rules.Resume(func(key string) ([]byte, error) { return w.Get(background, key) })
	if err != nil {
		return err
	}
	if state.Head.Size == 0 {
		return fmt.Errorf("%w: it has no head", store.ErrDamaged)
	}
	err = eachEntry(ctx, w, state.Head.Size-1, state.Head.Size, func(e *wire.Entry) error {
		if e.ID != state.Head.Hash {
			return fmt.Errorf("%w: its head does not match its last receipt", store.ErrDamaged)
		}
		return nil
	})
	if err == nil {
		w.state = state
	}
	return err
}
