package storetest

import (
	"context"
	"errors"
	"sync"

	"github.com/counterfoil/counterfoil/internal/store"
)

// ErrInjected is what a Faulty store fails with.
var ErrInjected = errors.New("injected write failure")

// A Fault is one of the two ways in which a write can fail.
type Fault int

const (
	// Lost fails the commit and writes nothing.
	Lost Fault = iota
	// Saved writes the batch and reports a failure all the same.
	Saved
)

// Faulty wraps a Store and fails a chosen Commit. As the interface demands,
// every call then fails until Reload.
type Faulty struct {
	store.Store

	mu        sync.RWMutex
	countdown int
	fault     Fault
	stopped   bool
}

// Fail makes the nth Commit from now fail; 1 is the next.
func (f *Faulty) Fail(n int, fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.countdown, f.fault = n, fault
}

func (f *Faulty) check() error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.stopped {
		return ErrInjected
	}
	return nil
}

// Commit implements store.Store.
func (f *Faulty) Commit(ctx context.Context, b *store.Batch) error {
	if err := f.check(); err != nil {
		return err
	}
	f.mu.Lock()
	f.countdown--
	fail, fault := f.countdown == 0, f.fault
	f.stopped = fail
	f.mu.Unlock()
	if !fail {
		return f.Store.Commit(ctx, b)
	}
	if fault == Saved {
		_ = f.Store.Commit(ctx, b) // the caller is to learn nothing either way
	}
	return ErrInjected
}

// Reload implements store.Store.
func (f *Faulty) Reload(ctx context.Context) error {
	err := f.Store.Reload(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stopped = f.stopped && err != nil
	return err
}

// Get implements store.Store.
func (f *Faulty) Get(ctx context.Context, key string) ([]byte, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return f.Store.Get(ctx, key)
}

// Receipts implements store.Store.
func (f *Faulty) Receipts(ctx context.Context, from, to int64, fn func([]byte) error) error {
	if err := f.check(); err != nil {
		return err
	}
	return f.Store.Receipts(ctx, from, to, fn)
}

// Body implements store.Store.
func (f *Faulty) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return f.Store.Body(ctx, ref, digest)
}
