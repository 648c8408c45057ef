package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
)

const (
	// busyAfter is the number of commits that shows a process not to be short-lived.
	busyAfter = 8
	// smallAfter is the number of commits to one write-ahead log that shows them to be small.
	smallAfter = 256
)

func walName(number int) string { return fmt.Sprintf("%05d.mem", number) }

// commit makes txn durable. When Badger has moved on to a new write-ahead log,
// that takes a sync of the folder too, which Badger omits.
func (d *database) commit(txn *badger.Txn, version uint64) error {
	if err := txn.CommitAt(version, nil); err != nil {
		return err
	}
	moved := exists(d.dir, walName(d.memTable+1))
	if moved {
		if _, err := d.survey(); err != nil {
			return err
		}
		if err := syncDir(d.dir); err != nil {
			return err
		}
		d.awaitCompaction()
		d.commits = 0
	}
	f, err := os.OpenFile(filepath.Join(d.dir, walName(d.memTable)), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	switch d.commits++; {
	case moved, d.commits == busyAfter && !d.busy:
		d.busy = true
		warmWAL(f)
	case d.commits == smallAfter:
		err = fillWAL(f)
	}
	return errors.Join(err, syncWAL(f), f.Close())
}
