package chain

import (
	"context"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	maxBatch = 512  // calls that share one commit
	maxQueue = 4096 // calls that wait; more block until there is room
)

// A writer is the backend that holds the store and the key. One goroutine, the
// sequencer, takes whatever calls are waiting, rules on them in order and commits
// them together. A lone caller waits for no timer, and many share one sync.
type writer struct {
	store.Store
	opts *Options

	queue   chan *job
	closing sync.RWMutex // held to send on queue, or to close it
	closed  bool
	stopped chan struct{}

	// The sequencer's own.
	keys      *keyring
	state     *rules.State // nil when it may not be what the store holds
	unsure    bool         // the store must reload
	contended bool         // other writers are moving the head
	folds     folds
}

// A job is one call. It is run again if its batch could not be committed as it was.
type job struct {
	run   func(*batch) error
	draft *receipt.Receipt // if there is one: what run will read follows from it
	err   error
	done  chan struct{}
}

func startWriter(ctx context.Context, st store.Store, keys *keyring, opts *Options) (*writer, error) {
	w := &writer{Store: st, opts: opts, keys: keys, folds: folds{}, queue: make(chan *job, maxQueue), stopped: make(chan struct{})}
	if _, err := w.begin(ctx); err != nil {
		return nil, err
	}
	keys.settle(w.state.Head.Key)
	go w.sequence()
	return w, nil
}

// submit runs fn in the sequencer, and returns once its batch is durable. A job
// that has been queued is waited for even if ctx ends: an authorization that
// nobody hears of would block its action.
func (w *writer) submit(ctx context.Context, draft *receipt.Receipt, fn func(*batch) error) error {
	j := &job{run: fn, draft: draft, done: make(chan struct{})}
	if err := w.enqueue(ctx, j); err != nil {
		return err
	}
	<-j.done
	return j.err
}

func (w *writer) enqueue(ctx context.Context, j *job) error {
	w.closing.RLock()
	defer w.closing.RUnlock()
	if w.closed {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case w.queue <- j:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *writer) Close() error {
	w.closing.Lock()
	defer w.closing.Unlock()
	if w.closed {
		return nil
	}
	w.closed = true
	close(w.queue)
	<-w.stopped
	return w.Store.Close()
}

func (w *writer) sequence() {
	defer close(w.stopped)
	ctx := context.Background()
	tick := time.NewTicker(foldWindow)
	defer tick.Stop()
	var ahead *batch // being committed by another goroutine
	for {
		var jobs []*job
		var committed chan struct{}
		if ahead != nil {
			committed = ahead.committed
		}
		select {
		case <-committed:
			w.finish(ctx, ahead)
			ahead = nil
			continue
		case j, open := <-w.queue:
			if !open {
				w.windUp(ctx, ahead)
				return
			}
			jobs = append(jobs, j)
		case <-tick.C:
		}
		for len(jobs) < maxBatch && len(w.queue) > 0 {
			jobs = append(jobs, <-w.queue)
		}
		if len(jobs) > 0 || len(w.folds) > 0 {
			ahead = w.advance(ctx, jobs, ahead)
		}
	}
}

// windUp finishes the last batch, and writes the counts that are still folded.
func (w *writer) windUp(ctx context.Context, ahead *batch) {
	if ahead != nil {
		<-ahead.committed
		w.finish(ctx, ahead)
	}
	for len(w.folds) > 0 {
		j := &job{run: flushFolds, done: make(chan struct{})}
		if w.complete(ctx, w.build(ctx, []*job{j})); j.err != nil {
			return
		}
	}
}

// advance builds and signs the next batch while the one ahead of it is on its way
// to the disk. It returns the batch that is then on its way, if any.
func (w *writer) advance(ctx context.Context, jobs []*job, ahead *batch) *batch {
	b := w.build(ctx, jobs)
	if ahead != nil {
		if <-ahead.committed; ahead.err != nil { // b was built on what did not happen
			w.abandon(b)
			w.finish(ctx, ahead)
			b = w.build(ctx, jobs)
		} else {
			w.finish(ctx, ahead)
		}
	}
	// A store's lock is taken and let go with no commit beside it.
	if len(w.queue) > 0 && !b.locked && !w.contended && b.err == nil {
		go w.commit(ctx, b)
		return b
	}
	w.complete(ctx, b)
	return nil
}
