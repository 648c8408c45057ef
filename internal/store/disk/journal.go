package disk

import (
	"errors"
	"slices"
)

// Each batch commits a journal record: its position, then its changes to the
// index. So the index needs no sync of its own on the way to a reply. Only the
// last journalLength records are kept: each overwrites an older one, so the index
// is synced before a record that it still needs can be overwritten.
const (
	journalLength = 8192
	changeSize    = 1 + slotSize // 1 to set or 0 to remove, then the slot
	// syncChanges bounds the work of recovering from a crash.
	syncChanges = 1 << 20
)

func appendChange(journal []byte, k id, record []byte) []byte {
	if record == nil {
		return be.AppendUint32(append(append(journal, 0), k[:]...), 0)
	}
	return be.AppendUint32(append(append(journal, 1), k[:]...), sumOf(record))
}

// apply brings the index up to a journal record. Doing so twice is harmless.
func (s *Store) apply(journal []byte) error {
	for change := range slices.Chunk(journal[positionSize:], changeSize) {
		if err := s.applyChange(change); err != nil {
			return err
		}
	}
	s.at = parsePosition(journal)
	s.unsynced += len(journal) / changeSize
	return s.adoptGrowthIfReady()
}

func (s *Store) applyChange(change []byte) error {
	k, content := id(change[1:]), change[1:]
	slot, found, used := s.index.find(k)
	switch {
	case change[0] == 0 && !found:
		return nil
	case change[0] == 0:
		content = make([]byte, slotSize)
	case !found && used >= crowded && s.growth == nil:
		s.growth = startGrowth(s.index)
	}
	switch {
	case slot == nil: // the bucket filled before the growth was done
		if err := s.adoptGrowth(); err != nil {
			return err
		}
		return s.applyChange(change)
	case s.growth != nil:
		s.growth.set(k, slot, content)
	default:
		copy(slot, content)
	}
	return nil
}

// replay applies what Badger holds past the index's last sync, and insists
// that Badger reaches both that point and the last one acknowledged.
func (s *Store) replay(head position) error {
	s.at, s.syncedAt, s.unsynced = s.index.synced, s.index.synced.commit, 0
	last := s.db.MaxVersion()
	if reach := max(head.commit, s.at.commit); last < reach {
		return lostTail(last, reach)
	}
	for commit := s.at.commit + 1; commit <= last; commit++ {
		journal, _, err := s.db.get(journalKey(commit), last)
		if err != nil {
			return err
		}
		if len(journal) < positionSize || parsePosition(journal).commit != commit {
			return damaged("batch %d of %d is missing", commit, last)
		}
		if err := s.apply(journal); err != nil {
			return err
		}
	}
	if s.at == head {
		return nil
	}
	return s.head.write(s.at)
}

// syncIfDue syncs the index and head in the background. Each sync waits for the
// one before, so the index on disk is always fewer than journalLength commits behind.
func (s *Store) syncIfDue() error {
	if s.at.commit-s.syncedAt < journalLength/2-1 && s.unsynced < syncChanges {
		return nil
	}
	if err := s.awaitSync(); err != nil {
		return err
	}
	s.startSync()
	return nil
}

func (s *Store) startSync() { s.startSyncWith(s.index.sync) }

func (s *Store) startSyncWith(syncIndex func(position) error) {
	done, at := make(chan error, 1), s.at
	s.syncing, s.syncedAt, s.unsynced = done, at.commit, 0
	go func() { done <- errors.Join(s.head.Sync(), syncIndex(at)) }()
}

func (s *Store) awaitSync() (err error) {
	if s.syncing != nil {
		err, s.syncing = <-s.syncing, nil
	}
	return err
}
