package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/dgraph-io/badger/v4"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

const (
	// After busyAfter commits, a process is taken to be long-lived, and so worth warmWAL.
	busyAfter = 8
	// A write-ahead log is worth fillWAL from its start if the one before took manyCommits,
	// and otherwise once it has itself taken smallAfter.
	manyCommits = 64
	smallAfter  = 256
)

// testedBadger is the version whose files we sync ourselves. Which file holds a commit is
// Badger's private matter, and the go.mod of a program that uses us can choose another version.
var testedBadger = debug.Module{Path: "github.com/dgraph-io/badger/v4", Version: "v4.9.6"}

// knownBadger is a variable so that tests can take the other path.
var knownBadger = linksTestedBadger(debug.ReadBuildInfo())

func linksTestedBadger(info *debug.BuildInfo, ok bool) bool {
	if ok && len(info.Deps) > 0 {
		return slices.ContainsFunc(info.Deps, func(m *debug.Module) bool {
			return m.Path == testedBadger.Path && m.Version == testedBadger.Version && m.Replace == nil
		})
	}
	// A test binary lists no modules, but the path of Badger's source has its version.
	entry := reflect.ValueOf(badger.OpenManaged).Pointer()
	source, _ := runtime.FuncForPC(entry).FileLine(entry)
	return strings.Contains(source, testedBadger.Path+"@"+testedBadger.Version+"/")
}

func walName(number int) string { return fmt.Sprintf("%05d.mem", number) }

// commit makes txn durable. When Badger has moved on to a new write-ahead log,
// that takes a sync of the folder too, which Badger omits.
func (d *database) commit(txn *badger.Txn, version uint64) (err error) {
	if err := txn.CommitAt(version, nil); err != nil {
		return err
	}
	moved := exists(d.dir, walName(d.memTable+1))
	if moved {
		if _, err := d.scanFiles(); err != nil {
			return err
		}
		if err := atomicfile.SyncDir(d.dir); err != nil {
			return err
		}
		d.awaitCompaction()
		d.commits, d.commitsBefore = 0, d.commits
	}
	if !knownBadger { // it has synced the file, but we cannot tell whether that is a new one
		return atomicfile.SyncDir(d.dir)
	}
	if d.wal == nil {
		if err := d.openWAL(); err != nil {
			return err
		}
	}
	d.commits++
	if err = errors.Join(d.prepareWAL(moved), syncWAL(d.wal), d.checkWAL()); runtime.GOOS == "windows" { // where Badger could not remove an open file
		d.releaseWAL()
	}
	return err
}

// prepareWAL makes the syncs to come cheaper, once there is reason to expect enough of them.
func (d *database) prepareWAL(moved bool) error {
	if moved || d.commits == busyAfter && !d.busy {
		d.busy = true
		warmWAL(d.wal)
	}
	if early := d.commitsBefore >= manyCommits; early && moved || !early && d.commits == smallAfter {
		return fillWAL(d.wal)
	}
	return nil
}

func (d *database) openWAL() (err error) {
	if d.wal, err = os.OpenFile(filepath.Join(d.dir, walName(d.memTable)), os.O_RDWR, 0); err != nil {
		return err
	}
	if d.walInfo, err = d.wal.Stat(); err != nil {
		d.releaseWAL()
	}
	return err
}

// checkWAL fails if the write-ahead log has been deleted, since a crash would then lose
// what it holds. The reload that follows writes the memtable to a table, and so saves it.
func (d *database) checkWAL() error {
	if expect(d.wal.Name(), d.walInfo) != nil {
		return fmt.Errorf("the write-ahead log %s is no longer in its place", d.wal.Name())
	}
	return nil
}

// releaseWAL lets go of a write-ahead log that may no longer be the one in use.
func (d *database) releaseWAL() {
	if d.wal != nil {
		_ = d.wal.Close() // all that was written to it has been synced
		d.wal = nil
	}
}
