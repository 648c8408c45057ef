package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	maxBatch = 256  // calls that share one commit
	maxQueue = 4096 // calls that wait; more block until there is room
	// A call counts once more for each bodyShare of its bodies, so that a batch is
	// seldom too big for the store, and made again in halves.
	bodyShare = 2 << 10
)

// A writer is the backend that holds the store and the key. One goroutine, the
// sequencer, takes whatever calls are waiting, rules on them in order and commits
// them together. A lone caller waits for no timer, and many share one sync.
type writer struct {
	store.Store
	opts *Options
	open openIndex

	queue   chan *job
	closing sync.RWMutex // held to send on queue, or to close it
	closed  bool
	stopped chan struct{}

	// The sequencer's own.
	keys      *keyring
	state     *rules.State // nil when it may not be what the store holds
	unsure    bool         // the store must reload
	contended bool         // other writers are moving the head
	crowded   bool         // the last batch had several calls
	counters  counters
	failures  recentFailures
}

// A job is one call. It is run again if its batch could not be committed as it was.
type job struct {
	run   func(*batch) error
	draft *receipt.Receipt // if there is one: what run will read follows from it
	cost  int              // how many calls it counts as, toward maxBatch
	// caller, set for a claim, ends when nobody waits for the answer any more.
	caller context.Context
	err    error
	done   chan struct{}
}

func startWriter(ctx context.Context, st store.Store, keys *keyring, opts *Options) (*writer, error) {
	w := &writer{Store: st, failures: recentFailures{source: st}, opts: opts, keys: keys, counters: counters{}, queue: make(chan *job, maxQueue), stopped: make(chan struct{})}
	if err := w.begin(ctx).err; err != nil {
		return nil, err
	}
	keys.settle(w.state.Head.Key)
	go w.sequence()
	return w, nil
}

func newJob(draft *receipt.Receipt, bodies []store.Body, run func(*batch) error) *job {
	j := &job{run: run, draft: draft, cost: 1, done: make(chan struct{})}
	for _, body := range bodies {
		j.cost += len(body.Data) / bodyShare
	}
	return j
}

// deserted returns why a claim's caller has gone, or nil. Such a claim is dropped: an
// authorization that nobody hears of would block its action as unknown.
func (j *job) deserted() error {
	if j.caller == nil {
		return nil
	}
	return j.caller.Err()
}

// submit runs fn in the sequencer, and returns once its batch is durable.
func (w *writer) submit(ctx context.Context, draft *receipt.Receipt, bodies []store.Body, fn func(*batch) error) error {
	return w.await(ctx, newJob(draft, bodies, fn))
}

// await waits for a job that has been queued even if ctx ends, since its commit may have begun.
func (w *writer) await(ctx context.Context, j *job) error {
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
	tick := time.NewTicker(countWindow)
	defer tick.Stop()
	for {
		var jobs []*job
		var due <-chan time.Time // a writer with no counts to write is not woken
		if len(w.counters) > 0 {
			due = tick.C
		}
		select {
		case j, open := <-w.queue:
			if !open {
				w.writeCounts(ctx)
				return
			}
			w.linger(1)
			jobs, _ = w.waiting(j, maxBatch)
		case <-due:
		}
		for b := w.build(ctx, jobs); b != nil; {
			b = w.advance(ctx, b)
		}
	}
}

// waiting returns a job and those queued behind it, while there is room.
func (w *writer) waiting(j *job, room int) (jobs []*job, left int) {
	for {
		if jobs, room = append(jobs, j), room-j.cost; room <= 0 || len(w.queue) == 0 {
			return jobs, room
		}
		j = <-w.queue
	}
}

// writeCounts writes the counts that have no receipt yet.
func (w *writer) writeCounts(ctx context.Context) {
	for len(w.counters) > 0 {
		j := newJob(nil, nil, flushCounts)
		if w.complete(ctx, w.build(ctx, []*job{j})); j.err != nil {
			return
		}
	}
}

// advance commits a batch, and returns that of the calls that came meanwhile, if any did.
func (w *writer) advance(ctx context.Context, b *batch) *batch {
	w.crowded = len(b.jobs) > 1
	// A store's lock is taken and let go with no commit beside it.
	if !w.worthOverlap(len(b.jobs)+len(w.queue)) || b.locked || w.contended || b.err != nil {
		w.complete(ctx, b)
		return nil
	}
	go w.commit(ctx, b)
	next := w.gather(ctx, b.committed)
	if next != nil && b.err == nil {
		w.topUp(ctx, next)
	}
	// The next batch is made again if it was built on what did not happen, or if a
	// caller left while it waited for the disk.
	if next != nil && (b.err != nil || slices.ContainsFunc(next.jobs, func(j *job) bool { return j.err == nil && j.deserted() != nil })) {
		w.abandon(next)
		w.finish(ctx, b)
		return w.build(ctx, next.jobs)
	}
	if w.finish(ctx, b); next != nil {
		w.seal(next)
	}
	return next
}

// gather rules on calls as they come, and has their receipts signed, until the
// disk is free for them. So the processors and the disk work at once.
func (w *writer) gather(ctx context.Context, free <-chan struct{}) (b *batch) {
	for queue, room := w.queue, maxBatch; ; {
		select {
		case <-free:
			return b
		case j, open := <-queue:
			if !open {
				queue = nil
				continue
			}
			if b == nil {
				b = w.begin(ctx)
			}
			var jobs []*job
			if jobs, room = w.waiting(j, room); room <= 0 {
				queue = nil
			}
			w.rule(ctx, b, jobs)
			select {
			case <-free:
				return b
			default:
				b.signAhead(0)
			}
		}
	}
}
