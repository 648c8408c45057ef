package service

import (
	"context"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

const tallyEvery = 15 * time.Second

// A chore is work that a log needs whether or not anybody calls it.
type chore struct {
	every time.Duration
	round func(context.Context) (next time.Time)
}

// Every runs round at once, and then at each interval while the log is open. It must do only what
// is due, and return when more will be, or the zero time if nothing will until the log changes or
// a lease ends. A Host reopens a closed log when that time comes, when the log changes, and when a
// lease ends.
func (s *Server) Every(interval time.Duration, round func(context.Context) (next time.Time)) {
	s.chores = append(s.chores, chore{interval, round})
}

// repeat makes rounds until ctx ends.
func (c chore) repeat(ctx context.Context) {
	for ctx.Err() == nil {
		next := earlier(time.Now().Add(c.every), c.round(ctx))
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(next)):
		}
	}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// A survey is what a chore's last whole round saw: the log's size before it, and when
// the next is due.
type survey struct {
	size int64
	next time.Time
}

// work runs a server's loops and chores until the spell ends and its calls have finished.
func (h *Host) work(sp *spell) []survey {
	s := sp.server
	s.Every(tallyEvery, func(ctx context.Context) time.Time { return h.tally(ctx, sp) })
	var running, first sync.WaitGroup
	for _, loop := range s.loops {
		running.Go(func() { loop(s.stopping) })
	}
	found := make([]survey, len(s.chores))
	first.Add(len(s.chores))
	for i, c := range s.chores {
		done := sync.OnceFunc(first.Done)
		running.Go(func() {
			defer done()
			chore{c.every, func(ctx context.Context) time.Time {
				defer done()
				size, lapse := outlook(ctx, s.Log)
				next := c.round(ctx)
				if found[i] = (survey{size, earlier(next, lapse)}); ctx.Err() != nil {
					found[i] = survey{}
				}
				return next
			}}.repeat(s.stopping)
		})
	}
	running.Go(func() { first.Wait(); close(sp.tended) })
	<-sp.ending
	s.stop()
	select {
	case <-sp.quiet:
	case <-time.After(drainTime): // those that are left get errors from the closed log
	}
	running.Wait()
	return found
}

// outlook returns a log's size and the end of its first lease, or zero if it cannot tell.
// A lease that lapses makes its action unknown, and leaves no receipt to show it.
func outlook(ctx context.Context, log *chain.Log) (size int64, lapse time.Time) {
	head, err := (*engine.Log)(log).Head(ctx)
	if err != nil {
		return 0, lapse
	}
	for a, err := range log.List(ctx, chain.Query{States: []receipt.Status{receipt.Pending}}) {
		if err != nil {
			return 0, lapse
		}
		lapse = earlier(lapse, a.Expires)
	}
	return head.Size, lapse
}

// tally is the chore that every log has: it counts the log's actions for the metrics. If the log
// cannot answer, it closes it, so that an operator can repair it and the next call opens it
// afresh.
func (h *Host) tally(ctx context.Context, sp *spell) (never time.Time) {
	t, log := sp.tenant, (*engine.Log)(sp.server.Log)
	head, headErr := log.Head(ctx)
	if headErr == nil { // in case the process is killed
		h.note(t, t.seen.at(&head))
	}
	tally, err := log.Tally(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil {
		t.tally, t.err, t.pause = &tally, nil, 0
	} else if ctx.Err() == nil {
		if h.noteFailure(t, err); headErr != nil {
			sp.end()
		}
	}
	return never
}
