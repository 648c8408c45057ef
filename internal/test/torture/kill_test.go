//go:build torture && linux

package torture

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/dgraph-io/badger/v4"

	"github.com/counterfoil/counterfoil/chain"
)

// The phases that a kill can be shown, afterwards, to have hit.
const (
	missed     = "missed: the process had ended or not begun"
	opening    = "opening or recovering"
	working    = "working"
	closing    = "closing"
	compacting = "compacting"
	rotating   = "rotating the key"
	takingOver = "taking over"
)

// An arena is a log in which processes are killed, one after another.
type arena struct {
	cli
	*ledger
	t *testing.T
	r *rand.Rand
}

// strike kills a process n file events after one that contains mark, and reads
// the phase from the events: a holder's socket exists from opening until closing.
func strike(p *process, w *watch, mark string, n int) string {
	w.await(mark, n)
	_, _ = p.Process.Kill(), p.wait()
	w.close()
	switch after := (&watch{seen: w.since("+socket")}); {
	case !p.killed() || len(w.seen) == 0:
		return missed
	case after.saw("-socket"):
		return closing
	case after.saw(""):
		return working
	}
	return opening
}

// busy starts a server, and callers who go on until it is gone.
func (a *arena) busy() (*server, func() error) {
	s := a.serve(a.t)
	must(a.t, a.load(s, a.r, 4, 2)()) // whatever came before, it must work
	return s, a.load(s, a.r, 8, math.MaxInt)
}

func (a *arena) killOpening() string {
	if a.r.IntN(2) == 0 {
		s := a.serve(a.t)
		must(a.t, a.load(s, a.r, 4, 3)())
		s.kill() // so that there is something to recover
	}
	w := newWatch(a.t, a.dir)
	return strike(a.start(a.t).process, w, "", a.r.IntN(16))
}

func (a *arena) killWorking() string {
	w := newWatch(a.t, a.dir)
	s, wait := a.busy()
	defer func() { _ = wait() }()
	w.drain()
	return strike(s.process, w, "", len(w.seen)+a.r.IntN(40))
}

func (a *arena) killClosing() string {
	w := newWatch(a.t, a.dir)
	s, wait := a.busy()
	defer func() { _ = wait() }()
	w.drain()
	w.seen = w.since("+socket")
	s.dismiss()
	return strike(s.process, w, "-socket", a.r.IntN(14))
}

// tables returns how many tables are on level 0, and whether the files differ
// from the manifest although no memtable is left to flush: only compaction does that.
func tables(t *testing.T, dir string) (level0 int, midway bool) {
	f, err := os.Open(filepath.Join(dir, "db", badger.ManifestFilename))
	must(t, err)
	manifest, _, err := badger.ReplayManifestFile(f, 0, badger.DefaultOptions("").WithLogger(nil))
	must(t, errors.Join(err, f.Close()))
	files, _ := filepath.Glob(filepath.Join(dir, "db", "*.sst"))
	logs, _ := filepath.Glob(filepath.Join(dir, "db", "*.mem"))
	return len(manifest.Levels[0].Tables), len(logs) == 0 && len(files) != len(manifest.Tables)
}

// ripen leaves so many tables that the next process compacts them as it closes.
func (a *arena) ripen() {
	for level0 := 0; level0 < 32; level0, _ = tables(a.t, a.dir) {
		log, err := chain.Open(a.t.Context(), a.dir, nil)
		must(a.t, err)
		must(a.t, errors.Join(a.load(log, a.r, 2, 2)(), log.Close()))
	}
}

func (a *arena) killCompacting() string {
	c, l := a.fork(a.t, a.cli)
	twin := &arena{c, l, a.t, a.r}
	s, wait := twin.busy()
	w := newWatch(a.t, c.dir)
	s.dismiss()
	phase := strike(s.process, w, "-00001.mem", 1+a.r.IntN(pick(a.r, []int{6, 60})))
	_ = wait()
	if _, midway := tables(a.t, c.dir); midway {
		phase = compacting
	} else if phase != missed {
		phase = closing
	}
	l.audit(a.t, c.dir)
	return phase
}

// killRotating kills the process that rotates, or the busy holder that it asks.
// A kill counts if it leaves the new key made but not yet in place.
func (a *arena) killRotating() string {
	waiting := func() int {
		files, _ := filepath.Glob(filepath.Join(a.dir, "*key-*"))
		return len(files)
	}
	rotate := a.command("key", "rotate")
	victim, wait := rotate, func() error { return nil }
	if a.r.IntN(2) == 0 {
		var s *server
		s, wait = a.busy()
		victim = s.process
	} else {
		must(a.t, a.load(a.cli, a.r, 1, 1)())
	}
	before, w := waiting(), newWatch(a.t, a.dir)
	must(a.t, rotate.Start())
	w.await(pick(a.r, []string{"key-", "+key-"}), a.r.IntN(2))
	_, _ = victim.Process.Kill(), victim.wait()
	midway := waiting() > before
	w.close()
	if err := rotate.wait(); victim != rotate {
		must(a.t, err) // it takes over, and finishes
	}
	switch _ = wait(); {
	case !victim.killed():
		return missed
	case midway:
		return rotating
	}
	return "just before or after a rotation"
}

// killTakingOver kills a holder, and then its busy guest as that takes the folder.
func (a *arena) killTakingOver() string {
	holder, waitHolder := a.busy()
	guest := a.serve(a.t)
	must(a.t, a.load(guest, a.r, 4, 1)())
	w, waitGuest := newWatch(a.t, a.dir), a.load(guest, a.r, 8, math.MaxInt)
	defer func() { _, _ = waitHolder(), waitGuest() }()
	w.await("", a.r.IntN(10))
	holder.kill()
	w.drain()
	if w.saw("+socket") {
		guest.kill()
		w.close()
		return working
	}
	w.seen = nil
	phase := strike(guest.process, w, "", a.r.IntN(40))
	if phase == opening {
		return takingOver
	}
	return phase
}

func TestKills(t *testing.T) {
	for phase, kill := range map[string]func(*arena) string{
		opening: (*arena).killOpening, working: (*arena).killWorking, closing: (*arena).killClosing,
		compacting: (*arena).killCompacting, rotating: (*arena).killRotating, takingOver: (*arena).killTakingOver,
	} {
		t.Run(phase, func(t *testing.T) { hunt(t, phase, kill) })
	}
}

// hunt goes on until enough kills have hit the phase that they were aimed at.
func hunt(t *testing.T, phase string, kill func(*arena) string) {
	const perLog = 20
	hits, r, want := newTally(t), dice(t), length(4, 170)
	for round := 0; hits.of(phase) < want && inTime() && !t.Failed(); round++ {
		if round > 10+want/2 {
			t.Fatalf("only %d kills hit a process that was %s", hits.of(phase), phase)
		}
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			c, l := newLog(t)
			a := &arena{c, l, t, r}
			if phase == compacting {
				a.ripen()
			}
			for i := 0; i < perLog && hits.of(phase) < want && inTime(); i++ {
				hits.add(kill(a), 1)
			}
			l.audit(t, c.dir)
			hits.add("(claims acknowledged)", len(l.receipts))
		})
	}
}
