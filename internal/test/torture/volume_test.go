//go:build torture && linux

package torture

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// A volume is a small file system of the test's own.
type volume struct {
	t    *testing.T
	root string
}

func mount(t *testing.T) volume {
	v := volume{t, t.TempDir()}
	if err := unix.Mount("tmpfs", v.root, "tmpfs", 0, "size=160m"); err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { must(t, unix.Unmount(v.root, unix.MNT_DETACH)) })
	return v
}

// leave fills the volume until so many bytes are free.
func (v volume) leave(free int64) {
	f, err := os.Create(filepath.Join(v.root, "ballast"))
	must(v.t, err)
	var fs unix.Statfs_t
	must(v.t, unix.Statfs(v.root, &fs))
	if size := int64(fs.Bavail)*4096 - free; size > 0 {
		must(v.t, unix.Fallocate(int(f.Fd()), 0, 0, size))
	}
	must(v.t, f.Close())
}

var full = regexp.MustCompile(`the disk is full|could not answer \(disk_full\)`)

func saysFull(t *testing.T, err error) {
	t.Helper()
	if err == nil || crashed(err) || !full.MatchString(err.Error()) {
		t.Fatalf("want a full disk, got: %v", err)
	}
}

func TestLogFillsTheDisk(t *testing.T) {
	v := mount(t)
	c, l := newLogAt(t, filepath.Join(v.root, "log"))
	s, r, open := c.serve(t), dice(t), map[string]string{}
	for range 100 {
		scope := l.fresh() + "07"
		answer, err := l.claim(s, scope)
		must(t, err)
		open[scope] = answer.Claim
	}
	v.leave(int64(length(98, 130)) << 20)
	saysFull(t, l.load(s, r, 16, math.MaxInt)())
	t.Logf("full after %d claims", len(l.receipts))
	v.leave(90 << 20) // Badger may have given some back
	for scope, claim := range open {
		saysFull(t, second(l.claim(s, l.fresh())))
		must(t, l.settle(s, scope, claim, receipt.Succeeded))
	}
	saysFull(t, second(l.claim(c, l.fresh())))
	v.leave(math.MaxInt64)
	must(t, errors.Join(l.load(s, r, 4, 4)(), s.stop()))
	l.audit(t, c.dir)
}

// Another program takes the room, reserves and all, at each point of a holder's life.
func TestAnotherProgramFillsTheDisk(t *testing.T) {
	for _, free := range []int64{0, 3 << 20, 4 << 10, 1 << 20, 20 << 20}[:length(2, 5)] {
		for _, holder := range []string{"closed", "crashed", "serving", "closing"} {
			t.Run(fmt.Sprint(holder, free), func(t *testing.T) {
				v := mount(t)
				c, l := newLogAt(t, filepath.Join(v.root, "log"))
				s, r := c.serve(t), dice(t)
				must(t, l.load(s, r, 4, 8)())
				switch holder {
				case "closed":
					must(t, s.stop())
				case "crashed":
					s.kill()
				}
				if v.leave(free); holder == "closing" {
					t.Logf("died while closing: %t", crashed(s.stop())) // it may die; it must lose nothing
				}
				answer, err := l.claim(c, l.fresh())
				if saysFull(t, err); answer.Status == chain.Proceed {
					t.Error("PROCEED on a full disk")
				}
				if _, err := l.compare(c); err != nil {
					saysFull(t, err)
				}
				v.leave(math.MaxInt64)
				must(t, l.load(c, r, 1, 1)())
				if holder == "serving" {
					must(t, cmp.Or(l.load(s, r, 4, 2)(), s.stop()))
				}
				l.audit(t, c.dir)
			})
		}
	}
}
