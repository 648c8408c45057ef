package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store/disk"
)

const (
	idleTime = time.Minute
	// openPatience is how long a call waits for its log to open.
	openPatience = 30 * time.Second
	// A log that could not be opened is tried again for a caller after firstPause, and for
	// its chores after a pause that doubles.
	firstPause, longestPause = time.Second, time.Minute
	// A closed log is opened this often in any case. Nothing shows from outside that
	// another node has written to a database.
	revisitFolder, revisitDatabase = time.Hour, 5 * time.Minute
)

var errClosing = fmt.Errorf("the log is being closed: %w", fs.ErrClosed)

// A spell is one time that a log is open, from the wait for a slot until it has closed.
type spell struct {
	tenant *tenant
	room   *room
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
// It stays open until leave, unless its slot is needed.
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
		begun := &spell{tenant: t, room: t.room,
			ready: make(chan struct{}), tended: make(chan struct{}), ending: make(chan struct{}), quiet: make(chan struct{}), over: make(chan struct{})}
		t.spell, t.room.spells[begun] = begun, struct{}{}
		h.running.Go(func() { h.keep(begun) })
		t.room.clear()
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
		sp.room.clear()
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
		delete(sp.room.spells, sp)
		close(sp.over)
	}()
	select {
	case sp.room.slots <- struct{}{}:
		defer func() { <-sp.room.slots }()
	case <-sp.ending:
		sp.err = errClosing
		close(sp.ready)
		return
	}
	edition, written, database := editionOf(t.dir), disk.Written(t.dir), databaseOf(t.dir)
	sp.server, sp.err = h.open(t, edition)
	h.mu.Lock()
	t.openedAs, t.written, t.room = edition, written, h.roomOf(database)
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
	if (t.err == nil || t.err.Error() != err.Error()) && !errors.Is(err, errClosing) && h.own.stopping.Err() == nil {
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
	if err := h.recognize(ctx, t, (*engine.Log)(log), edition.settings != nil); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	s := h.serverOf(t, log, t.plan.Rate)
	s.registerLogMetrics()
	t.plan.Mount(s)
	return s, nil
}

// close closes a log, and sets when it must be opened again: at once if it has grown
// since any chore last looked.
func (h *Host) close(sp *spell, found []survey) {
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
	if seen, claim := t.seen, sp.server.lastClaim.Load(); headErr == nil {
		h.note(t, seen.at(&head))
	} else if claim != nil {
		seen.Claim = *claim
		h.note(t, seen)
	}
	sp.room.closers <- struct{}{}
	if err := log.Close(); err != nil {
		t.logger.Warn("the log did not close cleanly", "error", err)
	}
	<-sp.room.closers
	h.mu.Lock()
	defer h.mu.Unlock()
	if t.written = written; t.err == nil {
		t.wake = wake
	}
}
