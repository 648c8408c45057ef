package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/dgraph-io/badger/v4"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

const (
	// After busyAfter commits, a process is taken to be long-lived, and so worth warmWAL.
	busyAfter = 8
	// After smallAfter commits to one write-ahead log, they are taken to be small, and so worth fillWAL.
	smallAfter = 256
)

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
		d.commits = 0
	}
	if d.wal == nil {
		if d.wal, err = os.OpenFile(filepath.Join(d.dir, walName(d.memTable)), os.O_RDWR, 0); err != nil {
			return err
		}
	}
	switch d.commits++; {
	case moved, d.commits == busyAfter && !d.busy:
		d.busy = true
		warmWAL(d.wal)
	case d.commits == smallAfter:
		err = fillWAL(d.wal)
	}
	if err = errors.Join(err, syncWAL(d.wal)); runtime.GOOS == "windows" { // where Badger could not remove an open file
		d.releaseWAL()
	}
	return err
}

// releaseWAL lets go of a write-ahead log that may no longer be the one in use.
func (d *database) releaseWAL() {
	if d.wal != nil {
		_ = d.wal.Close() // all that was written to it has been synced
		d.wal = nil
	}
}

// Close closes Badger, and our own hold on its write-ahead log.
func (d *database) Close() error {
	d.releaseWAL()
	return d.DB.Close()
}
