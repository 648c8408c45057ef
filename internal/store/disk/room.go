package disk

import (
	"fmt"

	"github.com/counterfoil/counterfoil/internal/store"
)

// Badger writes through maps of sparse files, so a full disk kills the process.
// These reserves make us stop first.
const (
	openRoom       = 2 << 20   // the headers that opening writes
	flushRoom      = 64 << 20  // memtables on their way to tables
	compactionRoom = 512 << 20 // never more than the tables hold
	settleRoom     = 32 << 20  // kept for recording the outcomes of actions that are already open
)

// freeBytes is a variable so that tests can fill the disk.
var freeBytes = volumeFree

func needRoom(dir string, need int64) error {
	free, err := freeBytes(dir)
	if err != nil {
		return fmt.Errorf("measuring the free space at %s: %w", dir, err)
	}
	if free < need {
		return fmt.Errorf("%w: %s has %d MiB free and needs %d MiB", store.ErrFull, dir, free>>20, need>>20+1)
	}
	return nil
}

// workingRoom grows with a long log, where one compaction can rewrite all the receipts
// before it frees their old tables.
func (d *database) workingRoom() int64 {
	return flushRoom + max(min(d.tableBytes, compactionRoom), d.tableBytes/2)
}

// roomFor is the free space that must be there before b is written.
func (s *Store) roomFor(b *store.Batch) int64 {
	need := s.db.workingRoom() + 2*int64(len(s.index.data))
	for _, body := range b.Bodies {
		need += int64(len(body.Data))
	}
	if b.Opens {
		need += settleRoom
	}
	return need
}
