package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// An action found missing is looked at again for the longest key lifetime, or this.
	leastRecheck = 24 * time.Hour
	// The pause between two looks at an action doubles up to this many intervals.
	longestBackOff = 32
)

// Due returns the actions worth a look: those that are pending, unknown or
// disputed, and those lately found missing, whose payment may yet land.
func (r *Reconciler) Due(ctx context.Context, log *chain.Log) ([]string, error) {
	return r.due(ctx, log, receipt.Pending, receipt.Unknown, receipt.Disputed)
}

func (r *Reconciler) due(ctx context.Context, log *chain.Log, states ...receipt.Status) ([]string, error) {
	span := leastRecheck
	for _, p := range r.providers {
		span = max(span, p.KeyLifetime)
	}
	refs, err := r.recent.within(ctx, (*engine.Log)(log), span)
	if err != nil {
		return nil, err
	}
	for a, err := range log.List(ctx, chain.Query{States: states}) {
		if err != nil {
			return nil, err
		}
		refs = append(refs, a.Ref)
	}
	slices.Sort(refs)
	return slices.Compact(refs), nil
}

// Watch reconciles unknown actions, and those lately found missing, until ctx
// ends. It looks for new ones every interval, which must be above zero, and backs
// off from each that stays as it is. It reports each result, or the log's error.
func (r *Reconciler) Watch(ctx context.Context, log *chain.Log, interval time.Duration, report func(Result, error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for waits := (schedule{}); ; {
		r.look(ctx, log, &waits, report)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Rounds is Watch for a caller that does not keep the log open. Each call of round
// makes the looks that are due, and returns when the next is, or the zero time if none
// is until the log changes or a lease ends. Calls must not overlap.
func (r *Reconciler) Rounds(interval time.Duration) (round func(ctx context.Context, log *chain.Log, report func(Result, error)) (next time.Time)) {
	var waits schedule
	last := time.Now()
	return func(ctx context.Context, log *chain.Log, report func(Result, error)) (next time.Time) {
		passed := int(time.Since(last) / interval)
		last = last.Add(time.Duration(passed) * interval)
		for ref, wait := range waits {
			wait.left -= passed - 1 // tick counts one
			waits[ref] = wait
		}
		if !r.look(ctx, log, &waits, report) {
			return last.Add(interval)
		}
		for _, wait := range waits {
			if at := last.Add(time.Duration(wait.left) * interval); next.IsZero() || at.Before(next) {
				next = at
			}
		}
		return next
	}
}

// look reconciles the actions whose turn has come, and reports whether the log let it.
func (r *Reconciler) look(ctx context.Context, log *chain.Log, waits *schedule, report func(Result, error)) bool {
	refs, err := r.due(ctx, log, receipt.Unknown)
	if err == nil {
		err = r.Reconcile(ctx, log, waits.tick(refs), func(result Result) { report(result, nil) })
	}
	if err != nil && ctx.Err() == nil {
		report(Result{}, err)
	}
	return err == nil
}

// A schedule holds each action's back-off, in intervals.
type schedule map[string]struct{ left, pause int }

// tick returns those of refs whose turn has come, and forgets all but refs.
func (s *schedule) tick(refs []string) (now []string) {
	kept := make(schedule, len(refs))
	for _, ref := range refs {
		wait := (*s)[ref]
		if wait.left--; wait.left <= 0 {
			wait.pause = min(max(1, 2*wait.pause), longestBackOff)
			wait.left = wait.pause
			now = append(now, ref)
		}
		kept[ref] = wait
	}
	*s = kept
	return now
}

// recentlyMissing follows the log for findings of missing. An action stays in it
// after its retry, because a late first payment would then be a second one.
type recentlyMissing struct {
	mu    sync.Mutex
	read  int64
	found map[string]time.Time
}

func (m *recentlyMissing) within(ctx context.Context, log *engine.Log, span time.Duration) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	head, err := log.Head(ctx)
	if err != nil {
		return nil, err
	}
	since, size := log.Now().Add(-span), head.Size
	if m.found == nil {
		if m.read, err = firstSince(ctx, log, size, since); err != nil {
			return nil, err
		}
		m.found = map[string]time.Time{}
	}
	err = log.Entries(ctx, min(m.read, size), size, func(e *wire.Entry) error {
		if r := &e.Receipt; r.Status == receipt.Missing {
			m.found[r.Ref] = r.Time
		}
		m.read = e.Receipt.Seq + 1
		return nil
	})
	maps.DeleteFunc(m.found, func(_ string, at time.Time) bool { return at.Before(since) })
	return slices.Collect(maps.Keys(m.found)), err
}

// firstSince returns the seq at which the log reaches a time.
func firstSince(ctx context.Context, log *engine.Log, size int64, since time.Time) (seq int64, err error) {
	n := sort.Search(int(size), func(i int) bool {
		e, failure := log.Entry(ctx, int64(i))
		err = cmp.Or(err, failure)
		return e != nil && !e.Receipt.Time.Before(since)
	})
	return int64(n), err
}
