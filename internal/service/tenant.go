package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
)

// SettingsFile is in a log's folder, and holds what is set for that log alone.
const SettingsFile = "settings.yaml"

const sweepEvery = 2 * time.Second

// A tenant is one of a Host's logs, open or not.
type tenant struct {
	name, dir string
	logger    *slog.Logger
	tokens    token.File
	meters    meters
	buckets   *sync.Map

	// These belong to the spell, of which there is one at a time.
	plan    *Plan
	planned edition
	seen    sighting

	// The Host's lock guards the rest.
	spell    *spell // nil while the log is closed
	room     *room
	gone     bool // its folder is no longer there
	visited  bool // it is being opened for its chores; see visit
	wake     time.Time
	openedAs edition   // when it was last opened
	written  time.Time // its last commit that the chores have seen
	key      string    // the first of the log that was last found in its folder
	err      error     // why it could not be opened, or then read
	failed   time.Time
	pause    time.Duration // after that error, before it is opened for its chores again
	tally    *engine.Tally
	counters []prometheus.Collector
}

// An edition is a log's folder and its settings, as they were at one time.
type edition struct{ folder, settings fs.FileInfo }

func editionOf(dir string) (e edition) {
	e.folder, _ = os.Stat(dir) // opening the log meets the same error
	e.settings, _ = os.Stat(filepath.Join(dir, SettingsFile))
	return e
}

func (e edition) is(other edition) bool {
	a, b := e.settings, other.settings
	if !os.SameFile(e.folder, other.folder) || a == nil || b == nil {
		return os.SameFile(e.folder, other.folder) && a == nil && b == nil
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// find returns nil if no log has a name. Only the listing of the folder names a log: a
// file system that folds case would also open "Acme" as "acme".
func (h *Host) find(name string) *tenant {
	if t := h.listed(name); t != nil || !isFolder(filepath.Join(h.config.Dir, name)) || h.scan() != nil {
		return t
	}
	return h.listed(name)
}

func (h *Host) listed(name string) *tenant {
	h.mu.Lock()
	defer h.mu.Unlock()
	if t := h.tenants[name]; t != nil && !t.gone {
		return t
	}
	return nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// scan lists the folder. If it cannot, the logs stay as they were.
func (h *Host) scan() error {
	h.scanning.Lock()
	defer h.scanning.Unlock()
	names, err := h.names()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.scanErr = err; err != nil {
		return err
	}
	for _, name := range names {
		if h.tenants[name] == nil {
			dir := filepath.Join(h.config.Dir, name)
			h.tenants[name] = &tenant{name: name, dir: dir, room: h.roomOf(databaseOf(dir)), logger: h.config.Logger.With("log", name),
				tokens: token.File{Path: filepath.Join(dir, token.FileName)}, meters: newMeters(), buckets: new(sync.Map)}
		}
	}
	for name, t := range h.tenants {
		_, listed := slices.BinarySearch(names, name)
		if t.gone = !listed; t.gone && t.spell == nil {
			delete(h.tenants, name)
		} else if t.gone { // it keeps the name until it has closed
			t.spell.end()
		}
	}
	return nil
}

// names returns those of the logs, sorted.
func (h *Host) names() (names []string, _ error) {
	entries, err := os.ReadDir(h.config.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no folder of logs at %s; 'counterfoil init --log %s' makes it, with a first log", h.config.Dir, filepath.Join(h.config.Dir, "NAME"))
	}
	ignored := map[string]bool{}
	for _, e := range entries {
		name := e.Name()
		if strings.HasPrefix(name, ".") || name == "lost+found" || !e.IsDir() && !isFolder(filepath.Join(h.config.Dir, name)) {
			continue
		}
		if err := store.CheckName(name); err == nil {
			names = append(names, name)
		} else if ignored[name] = true; !h.ignored[name] {
			h.config.Logger.Warn("a folder is not served", "error", err)
		}
	}
	h.ignored = ignored
	return names, err
}

// tend keeps the logs' chores going until ctx ends, and then closes every log.
func (h *Host) tend(ctx context.Context) {
	chore{h.config.sweep, func(ctx context.Context) (never time.Time) {
		for _, t := range h.sweep() {
			h.running.Go(func() { h.visit(ctx, t) })
		}
		return never
	}}.repeat(ctx)
	h.mu.Lock()
	for _, t := range h.tenants {
		t.spell.end()
	}
	h.mu.Unlock()
	h.running.Wait()
}

// sweep closes the logs that are idle or have changed, and returns the closed ones that
// need a visit. Each does at first, since its chores are known only from the log itself.
func (h *Host) sweep() (due []*tenant) {
	h.mu.Lock()
	failing := h.scanErr != nil
	h.mu.Unlock()
	if err := h.scan(); err != nil && !failing {
		h.config.Logger.Error("the folder of logs cannot be read", "error", err)
	}
	for _, t := range h.all() {
		edition, written, now := editionOf(t.dir), disk.Written(t.dir), time.Now()
		h.mu.Lock()
		changed := !edition.is(t.openedAs)
		switch sp := t.spell; {
		case sp != nil:
			if sp.open && (changed || sp.calls == 0 && now.Sub(sp.used) >= h.config.idle) {
				sp.end()
			}
		case !t.visited && (changed || !written.Equal(t.written) || !now.Before(t.wake)):
			t.visited, due = true, append(due, t)
		}
		h.mu.Unlock()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range h.rooms {
		r.clear()
	}
	return due
}

func (h *Host) all() (all []*tenant) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range h.tenants {
		all = append(all, t)
	}
	slices.SortFunc(all, func(a, b *tenant) int { return strings.Compare(a.name, b.name) })
	return all
}

// visit keeps a log open until each of its chores has made a round.
func (h *Host) visit(ctx context.Context, t *tenant) {
	h.mu.Lock()
	visitors := t.room.visitors
	h.mu.Unlock()
	visitors <- struct{}{}
	yield := sync.OnceFunc(func() { <-visitors })
	defer yield()
	if sp, err := h.enter(ctx, t, false); err == nil {
		defer time.AfterFunc(leastStay, yield).Stop() // a slow provider or channel must not hold up other logs' chores
		select {
		case <-sp.tended:
		case <-sp.ending:
		}
		h.leave(sp)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	t.visited = false
}
