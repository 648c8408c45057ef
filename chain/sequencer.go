package chain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/wire"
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
	keys   *keyring
	state  *rules.State // nil when it may be ahead of the store
	unsure bool         // the store must reload
	folds  folds
}

// A job is one call. It is run again if its batch could not be committed as it was.
type job struct {
	run  func(*batch) error
	err  error
	done chan struct{}
}

func startWriter(ctx context.Context, st store.Store, keys *keyring, opts *Options) (*writer, error) {
	w := &writer{Store: st, opts: opts, keys: keys, queue: make(chan *job, maxQueue), stopped: make(chan struct{})}
	if _, err := w.begin(ctx); err != nil {
		return nil, err
	}
	go w.sequence()
	return w, nil
}

// submit runs fn in the sequencer, and returns once its batch is durable. A job
// that has been queued is waited for even if ctx ends: an authorization that
// nobody hears of would block its action.
func (w *writer) submit(ctx context.Context, fn func(*batch) error) error {
	j := &job{run: fn, done: make(chan struct{})}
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
	jobs := make([]*job, 0, maxBatch)
	tick := time.NewTicker(foldWindow)
	defer tick.Stop()
	for {
		jobs = jobs[:0]
		select {
		case j, open := <-w.queue:
			if !open {
				if len(w.folds) > 0 {
					w.process(ctx, []*job{{run: flushFolds}})
				}
				return
			}
			jobs = append(jobs, j)
		case <-tick.C:
			if len(w.folds) == 0 {
				continue
			}
		}
		for len(jobs) < maxBatch && len(w.queue) > 0 {
			jobs = append(jobs, <-w.queue)
		}
		w.process(ctx, jobs)
		for _, j := range jobs {
			close(j.done)
		}
		clear(jobs)
	}
}

// process leaves each job with its own verdict, or with the batch's error.
func (w *writer) process(ctx context.Context, jobs []*job) {
	err := w.try(ctx, jobs)
	for errors.Is(err, store.ErrStale) {
		err = w.try(ctx, jobs)
	}
	if len(jobs) > 1 && (errors.Is(err, store.ErrTooBig) || errors.Is(err, store.ErrFull)) {
		w.process(ctx, jobs[:len(jobs)/2])
		w.process(ctx, jobs[len(jobs)/2:])
	} else if err != nil {
		for _, j := range jobs {
			j.err = err
		}
	}
}

func (w *writer) try(ctx context.Context, jobs []*job) error {
	b, err := w.begin(ctx)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		j.err = j.run(b)
	}
	folded := w.folds.write(b)
	if len(b.entries) > 0 {
		if err := w.commit(ctx, b); err != nil {
			w.state = nil
			return err
		}
	}
	w.folds.keep(folded)
	w.keys.settle(b.state.Head.Key)
	return nil
}

func (w *writer) commit(ctx context.Context, b *batch) error {
	sealed, err := b.seal()
	if err != nil {
		return err
	}
	err = w.Commit(ctx, sealed)
	if err == nil || errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrTooBig) || errors.Is(err, store.ErrFull) {
		return err
	}
	// The write may or may not have landed. Only the store, reloaded, can say.
	w.state, w.unsure = nil, true
	if _, reloadErr := w.begin(ctx); reloadErr != nil {
		return fmt.Errorf("cannot write the log: %w; %w", err, reloadErr)
	}
	last, landed := b.entries[len(b.entries)-1], false
	if seq := last.Receipt.Seq; seq < w.state.Head.Size {
		_ = w.Receipts(ctx, seq, seq+1, func(line []byte) error { // unread counts as not landed
			landed = bytes.Equal(line, last.Line())
			return nil
		})
	}
	if !landed {
		return fmt.Errorf("cannot write the log: %w", err)
	}
	return nil
}

// begin starts a batch. Start-up and recovery both come through here.
func (w *writer) begin(ctx context.Context) (*batch, error) {
	if w.unsure {
		if err := w.Reload(ctx); err != nil {
			return nil, fmt.Errorf("cannot reload the log after a failed write: %w", err)
		}
		w.unsure = false
	}
	if w.state == nil {
		state, err := w.load(ctx)
		if err != nil {
			return nil, err
		}
		w.state = state
	}
	signer, err := w.keys.signer(w.state.Head.Key)
	if err != nil {
		return nil, err
	}
	w.keys.settle(w.state.Head.Key)
	return &batch{state: w.state, keys: w.keys, signer: signer, now: w.opts.now()}, nil
}

// load reads the head, and holds it against the last receipt.
func (w *writer) load(ctx context.Context) (*rules.State, error) {
	background := context.WithoutCancel(ctx) // the state outlives the call that loads it
	state, err := rules.Load(func(key string) ([]byte, error) { return w.Get(background, key) })
	if err != nil {
		return nil, err
	}
	if state.Head.Size == 0 {
		return nil, fmt.Errorf("%w: it has no head", ErrDamaged)
	}
	return state, eachEntry(ctx, w, state.Head.Size-1, state.Head.Size, func(e *wire.Entry) error {
		if e.ID != state.Head.Hash {
			return fmt.Errorf("%w: its head does not match its last receipt", ErrDamaged)
		}
		return nil
	})
}
