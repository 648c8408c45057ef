package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	idleTime = time.Minute
	// leastStay is how long a log that is in use stays open, however many wait for its room.
	leastStay = 5 * time.Second
	// openPatience is how long a call waits for its log to open.
	openPatience = 30 * time.Second
	// A log that could not be opened is tried again for a caller after firstPause, and for
	// its chores after a pause that doubles.
	firstPause, longestPause = time.Second, time.Minute
	maxClosers               = 4
	tallyEvery               = 15 * time.Second
	// A closed log is opened this often in any case. Nothing shows from outside that
	// another node has written to a database.
	revisitFolder, revisitDatabase = time.Hour, 5 * time.Minute
)

var errClosing = fmt.Errorf("the log is being closed: %w", fs.ErrClosed)

// A spell is one time that a log is open, from the wait for room until it has closed.
type spell struct {
	tenant *tenant
	// Each of these is closed in turn.
	ready  chan struct{} // server or err is set
	tended chan struct{} // every chore has made a round
	ending chan struct{} // it takes no more calls
	quiet  chan struct{} // and has none under way
	over   chan struct{}

	server *Server
	err    error

	// The Host's lock guards these.
	open, ended bool
	calls       int
	opened      time.Time
	used        time.Time // by a caller; zero if it is open only for its chores
}

// end has the log closed, if there is a spell. The Host's lock must be held.
func (sp *spell) end() {
	if sp == nil || sp.ended {
		return
	}
	sp.ended = true
	if close(sp.ending); sp.calls == 0 {
		close(sp.quiet)
	}
}

// enter returns a log's spell once it is open, for a caller or else for its chores.
// It stays open until leave, unless its room is needed.
func (h *Host) enter(ctx context.Context, t *tenant, caller bool) (*spell, error) {
	for {
		sp, joined, err := h.join(t, caller)
		if err != nil {
			return nil, err
		}
		wait := sp.over
		if joined {
			wait = sp.ready
		}
		select {
		case <-wait:
			err = sp.err
		case <-ctx.Done():
			err = ctx.Err()
		}
		switch {
		case joined && err == nil:
			return sp, nil
		case joined:
			h.leave(sp)
			return nil, err
		case ctx.Err() != nil:
			return nil, err
		}
	}
}

// join counts a call to the log's spell, which it begins if there is none. It does not join one that is ending.
func (h *Host) join(t *tenant, caller bool) (sp *spell, joined bool, _ error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case t.gone || h.own.stopping.Err() != nil:
		return nil, false, errClosing
	case t.spell == nil && t.err != nil && time.Since(t.failed) < firstPause && !errors.Is(t.err, chain.ErrNoLog): // it may be being made
		return nil, false, t.err
	case t.spell == nil:
		begun := &spell{tenant: t, ready: make(chan struct{}), tended: make(chan struct{}), ending: make(chan struct{}), quiet: make(chan struct{}), over: make(chan struct{})}
		t.spell, h.spells[begun] = begun, struct{}{}
		h.running.Go(func() { h.keep(begun) })
		h.makeRoom()
	case t.spell.ended:
		return t.spell, false, nil
	}
	if t.spell.calls++; caller {
		t.spell.used = time.Now()
	}
	return t.spell, true, nil
}

func (h *Host) leave(sp *spell) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch sp.calls--; {
	case sp.calls > 0:
	case sp.ended:
		close(sp.quiet)
	case sp.used.IsZero():
		sp.end()
	default:
		sp.used = time.Now()
		h.makeRoom()
	}
}

// makeRoom ends a spell for each log that waits for room: the one that has been idle
// longest or, if none is idle, the one that has been open longest. So logs take turns,
// and busy ones cannot keep another out. The Host's lock must be held.
func (h *Host) makeRoom() {
	for len(h.spells) > h.config.MaxOpen {
		var idle, oldest *spell
		staying := 0
		for sp := range h.spells {
			if sp.ended {
				continue
			}
			switch staying++; {
			case !sp.open:
			case sp.calls == 0 && (idle == nil || sp.used.Before(idle.used)):
				idle = sp
			case time.Since(sp.opened) >= leastStay && (oldest == nil || sp.opened.Before(oldest.opened)):
				oldest = sp
			}
		}
		if idle == nil {
			idle = oldest
		}
		if staying <= h.config.MaxOpen || idle == nil {
			return
		}
		idle.end()
	}
}

// keep opens a log, runs its chores until the spell ends, and closes it.
func (h *Host) keep(sp *spell) {
	t := sp.tenant
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		sp.end()
		t.spell = nil
		delete(h.spells, sp)
		close(sp.over)
	}()
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-sp.ending:
		sp.err = errClosing
		close(sp.ready)
		return
	}
	edition, written := editionOf(t.dir), disk.Written(t.dir)
	sp.server, sp.err = h.open(t, edition)
	h.mu.Lock()
	t.openedAs, t.written = edition, written
	if sp.err == nil {
		sp.open, sp.opened, t.counters = true, time.Now(), sp.server.counters
	} else {
		h.noteFailure(t, sp.err)
	}
	h.mu.Unlock()
	if close(sp.ready); sp.err == nil {
		h.close(sp, h.work(sp))
	}
}

// noteFailure records why a log could not be opened or read. The Host's lock must be held.
func (h *Host) noteFailure(t *tenant, err error) {
	if (t.err == nil || t.err.Error() != err.Error()) && h.own.stopping.Err() == nil {
		t.logger.Error("the log cannot be served", "error", err)
	}
	t.err, t.failed, t.pause = err, time.Now(), min(max(2*t.pause, firstPause), longestPause)
	t.wake = t.failed.Add(t.pause)
}

func (h *Host) open(t *tenant, edition edition) (_ *Server, err error) {
	if t.plan == nil || !edition.is(t.planned) {
		if t.plan, err = h.config.Plan(t.name, t.dir); err != nil {
			return nil, err
		}
		t.planned = edition
		t.buckets.Clear() // the rate may have changed
	}
	ctx, cancel := context.WithTimeout(h.own.stopping, openPatience)
	defer cancel()
	log, err := t.plan.Open(ctx)
	if err != nil {
		return nil, err
	}
	if err := h.recognize(ctx, t, (*engine.Log)(log)); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	s := h.serverOf(t, log, t.plan.Rate)
	s.registerLogMetrics()
	t.plan.Mount(s)
	return s, nil
}

// A finding is what a chore's last whole round saw: the log's size before it, and when
// the next is due.
type finding struct {
	size int64
	next time.Time
}

// work runs a server's loops and chores until the spell ends and its calls have finished.
func (h *Host) work(sp *spell) []finding {
	s := sp.server
	s.Every(tallyEvery, func(ctx context.Context) time.Time { return h.tally(ctx, sp) })
	var running, first sync.WaitGroup
	for _, loop := range s.loops {
		running.Go(func() { loop(s.stopping) })
	}
	found := make([]finding, len(s.chores))
	first.Add(len(s.chores))
	for i, c := range s.chores {
		done := sync.OnceFunc(first.Done)
		running.Go(func() {
			defer done()
			chore{c.every, func(ctx context.Context) time.Time {
				defer done()
				size, lapse := outlook(ctx, s.Log)
				next := c.round(ctx)
				if found[i] = (finding{size, earlier(next, lapse)}); ctx.Err() != nil {
					found[i] = finding{}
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
		lapse = earlier(lapse, a.Expires.Add(time.Millisecond))
	}
	return head.Size, lapse
}

// tally is the chore that every log has. It closes a log that can answer nothing, so that
// it can be repaired, and is then opened afresh.
func (h *Host) tally(ctx context.Context, sp *spell) (never time.Time) {
	t, log := sp.tenant, (*engine.Log)(sp.server.Log)
	_, headErr := log.Head(ctx)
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

// close closes a log, and sets when it must be opened again: at once if it has grown
// since any chore last looked.
func (h *Host) close(sp *spell, found []finding) {
	t, log := sp.tenant, (*engine.Log)(sp.server.Log)
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	written := disk.Written(t.dir) // before the size, so that a commit between the two shows
	head, headErr := log.Head(ctx)
	wake := time.Now().Add(revisitFolder)
	if written.IsZero() {
		wake = time.Now().Add(revisitDatabase)
	}
	for _, f := range found {
		if wake = earlier(wake, f.next); headErr != nil || f.size != head.Size {
			wake = time.Now()
		}
	}
	h.closers <- struct{}{}
	if err := log.Close(); err != nil {
		t.logger.Warn("the log did not close cleanly", "error", err)
	}
	<-h.closers
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.written = written; t.err == nil {
		t.wake = wake
	}
	seen := h.seen[t.key]
	seen.size = max(seen.size, head.Size)
	if latest := sp.server.owners.latest.Load(); latest != nil {
		seen.claim = latest.claim
	}
	h.seen[t.key] = seen
}
