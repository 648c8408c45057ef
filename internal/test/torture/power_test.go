//go:build torture && linux

package torture

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/counterfoil/counterfoil/chain"
)

// A drive is an ext4 file system in an image file. What has been synced is in the image,
// and what has not is only in the page cache. So a copy of the image is the drive as a
// power cut would leave it.
type drive struct {
	t           *testing.T
	image, root string
}

func run(words ...string) error {
	if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", words[0], err, out)
	}
	return nil
}

func newDrive(t *testing.T) *drive {
	d := &drive{t: t, image: filepath.Join(t.TempDir(), "image"), root: t.TempDir()}
	if err := cmp.Or(run("mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0,lazy_journal_init=1", "-N", "8192", d.image, "1G"), d.mount()); err != nil {
		t.Skipf("cannot mount an ext4 image: %v", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(d.root, unix.MNT_DETACH) })
	return d
}

// mount turns off the writes that ext4 makes by itself for programs that forget to sync.
func (d *drive) mount() error {
	return run("mount", "-o", "loop,commit=600,noauto_da_alloc", d.image, d.root)
}

// traffic returns the device's counts of reads and writes, and of those under way.
func (d *drive) traffic() string {
	var root unix.Stat_t
	must(d.t, unix.Stat(d.root, &root))
	counts, err := os.ReadFile(fmt.Sprintf("/sys/dev/block/%d:%d/stat", unix.Major(root.Dev), unix.Minor(root.Dev)))
	must(d.t, err)
	return string(counts)
}

// cut freezes a server, copies the image, and mounts the copy in its place. It reports
// whether a write that was never synced is gone, as it must be if this is a power cut.
func (d *drive) cut(s *server) (canaryLost bool) {
	canary, err := os.Create(filepath.Join(d.root, "canary"))
	must(d.t, err)
	must(d.t, errors.Join(second(canary.WriteString("synced")), canary.Sync(), second(canary.WriteAt([]byte("cached"), 0)), canary.Close()))
	_ = s.Process.Signal(syscall.SIGSTOP)      // it may have finished closing
	for before := ""; before != d.traffic(); { // a copy is of one instant only if nothing was written meanwhile
		before = d.traffic()
		must(d.t, run("cp", "--sparse=always", d.image, d.image+".cut"))
	}
	s.kill()
	must(d.t, cmp.Or(unix.Unmount(d.root, unix.MNT_DETACH), os.Rename(d.image+".cut", d.image), d.mount()))
	left, err := os.ReadFile(canary.Name())
	must(d.t, err)
	return string(left) == "synced"
}

// cutPower has a server work, and cuts its power at some point. It returns which.
func cutPower(t *testing.T, d *drive, c cli, l *ledger, r *rand.Rand, round int) (phase string) {
	s := c.serve(t)
	must(t, l.load(s, r, 8, 2+r.IntN(length(20, 150)))())
	wait := l.load(s, r, 8, math.MaxInt)
	switch phase = working; round % 4 {
	case 1:
		phase = "just after a rotation"
		must(t, second(cli{dir: c.dir}.run(nil, "key", "rotate")))
	case 2:
		phase = "after being told to stop"
		_ = s.stdin.Close()
	}
	time.Sleep(time.Duration(r.IntN(20_000)) * time.Microsecond) // varies the instant; nothing waits on it
	if !d.cut(s) {
		phase = "not a power cut: something else synced the drive"
	}
	_ = wait() // each caller ends with an error
	return phase
}

func TestPowerCuts(t *testing.T) {
	d, r, counts := newDrive(t), dice(t), newTally(t)
	c, l := newLogAt(t, filepath.Join(d.root, "log"))
	for round := 0; round < length(4, 40) && (round == 0 || inTime()); round++ {
		counts.add(cutPower(t, d, c, l, r, round), 1)
		l.audit(t, c.dir)
	}
	must(t, second(c.run(nil, "check")))
	if counts.add("acknowledged claims, all there", len(l.receipts)); counts.of(working) == 0 {
		t.Error("no cut lost the canary")
	}
}

// strace makes the commit's sync do nothing and report success.
func TestPowerCutsCatchAMissingSync(t *testing.T) {
	d, r := newDrive(t), dice(t)
	c, l := newLogAt(t, filepath.Join(d.root, "log"))
	c.wrapper = []string{"strace", "-D", "-f", "-qq", "--seccomp-bpf", "-o", os.DevNull, "-e", "trace=fdatasync", "-e", "inject=fdatasync:retval=0"}
	for try := 0; cutPower(t, d, c, l, r, 0) != working; try++ {
		if try == 3 {
			t.Fatal("no cut lost the canary")
		}
	}
	lost := 0
	l.broken = func(string, ...any) { lost++ }
	log, err := chain.Open(t.Context(), c.dir, nil)
	if err == nil {
		must(t, errors.Join(second(l.compare(log)), log.Close()))
	}
	if t.Logf("%d of %d acknowledged claims lost; opening: %v", lost, len(l.receipts), err); lost == 0 && !errors.Is(err, chain.ErrDamaged) {
		t.Error("the missing sync went unnoticed")
	}
}
