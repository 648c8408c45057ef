package engine

import (
	"context"
	"runtime"
	"time"

	"github.com/counterfoil/counterfoil/internal/store"
)

// Much of a commit's cost does not depend on its size, so on busy processors small commits
// take time from the callers. This file keeps batches from being smaller than they need be.
// It decides only when a call is ruled on, never how.

const (
	// A batch of fewer than fewCalls lingers for more. It gives up after idleYields
	// turns of the scheduler in a row that bring none, or after maxLinger.
	fewCalls   = 24
	idleYields = 4
	maxLinger  = 2 * time.Millisecond

	// fewSharedCalls cost a database less in one batch than in two that overlap.
	fewSharedCalls = 8
)

// worthOverlap reports whether so many calls gain from a batch being made during the commit of another.
func (w *writer) worthOverlap(calls int) bool {
	_, shared := w.Store.(store.Shared)
	return calls > 1 && !shared || calls > fewSharedCalls
}

// linger lets the goroutines that are ready to run go first, while a batch is small and they
// bring more calls. It never sleeps, and does nothing if the last batch had only one call.
func (w *writer) linger(calls int) {
	began := time.Now()
	for idle := 0; w.crowded && idle < idleYields && time.Since(began) < maxLinger; {
		queued := len(w.queue)
		if calls+queued >= fewCalls {
			return
		}
		runtime.Gosched()
		if idle++; len(w.queue) > queued {
			idle = 0
		}
	}
}

// topUp adds to a small batch the calls that come while it lingers.
func (w *writer) topUp(ctx context.Context, b *batch) {
	room := maxBatch
	for _, j := range b.jobs {
		room -= j.cost
	}
	if len(b.jobs) >= fewCalls || room <= 0 || b.locked {
		return
	}
	if w.linger(len(b.jobs)); len(w.queue) > 0 {
		jobs, _ := w.waiting(<-w.queue, room)
		w.rule(ctx, b, jobs)
	}
}
