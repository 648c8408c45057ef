package disk

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// Erasure has two steps. The commit of its receipt takes the body out of the index
// and writes a mark. Scrub then has Badger rewrite the tables that hold marked bodies.
// The body is never deleted in the usual way, because a tombstone would hide its key
// while the bytes remained. As it is, a key that Badger cannot find is in none of its files.

// scrubStep is how many bodies are removed at once. They are taken in order, so a step
// rewrites few tables, and commits get their turn between steps.
const scrubStep = 512

var _ store.Scrubber = (*Store)(nil)

// erased reports whether a key is that of a body which is waiting to be scrubbed.
func (s *Store) erased(key []byte) (bool, error) {
	mark, _, err := s.db.get(erasureMarkKey(key), s.at.commit)
	return mark != nil && s.index.agrees(key, nil), err
}

// Scrub implements store.Scrubber.
func (s *Store) Scrub(ctx context.Context) error {
	s.scrubbing.Lock()
	defer s.scrubbing.Unlock()
	for after := []byte{}; after != nil; {
		err := ctx.Err()
		if err == nil {
			after, err = s.scrubAfter(after)
		}
		if err != nil {
			return fmt.Errorf("erased bytes are still on the disk: %w", s.folder.Explain(err))
		}
	}
	return nil
}

// scrubAfter takes one step, and returns where the next begins, or nil at the end.
func (s *Store) scrubAfter(after []byte) (next []byte, err error) {
	s.writer.Lock()
	defer s.writer.Unlock()
	if err := cmp.Or(s.checkInPlace(), s.stopped); err != nil {
		return nil, err
	}
	if len(after) == 0 {
		s.newlyErased = false
	}
	err = guard(func() error {
		switch marks := s.db.keys(erasureMarkKey(nil), after, scrubStep, s.at.commit); {
		case len(marks) > 0:
			next = marks[len(marks)-1]
			return s.scrubBodies(marks)
		case len(after) == 0:
			return nil
		case s.newlyErased: // new marks may sort before those that this pass has seen
			next = []byte{}
			return nil
		}
		return s.drop([][]byte{erasureMarkKey(nil)})
	})
	return next, s.db.folder.Explain(err)
}

func (s *Store) scrubBodies(marks [][]byte) error {
	var keys, prefixes [][]byte
	for _, mark := range marks {
		key := mark[1:]
		if prefixes = append(prefixes, key[:bodyPrefixSize]); s.index.agrees(key, nil) { // else it has been stored again since
			keys = append(keys, key)
		}
	}
	if err := s.sweepBodyFiles(slices.CompactFunc(prefixes, bytes.Equal)); err != nil {
		return err
	}
	return s.drop(keys)
}

// drop has Badger write its memtables out, and rewrite each table that holds one of the prefixes.
func (s *Store) drop(prefixes [][]byte) error {
	if len(prefixes) == 0 {
		return nil
	}
	if err := needRoom(s.dir, s.db.workingRoom()); err != nil {
		return err
	}
	if err := s.db.checkBeforeDrop(prefixes); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = guard(func() error {
		if err := s.db.DropPrefix(prefixes...); err != nil {
			return err
		}
		_, err := s.db.scanFiles()
		return errors.Join(err, atomicfile.SyncDir(s.db.dir))
	})
	if s.stopped != nil {
		return s.stopped
	}
	for _, prefix := range prefixes { // Badger only logs a compaction that failed
		if left := s.db.keys(prefix, nil, 1, s.at.commit); len(left) > 0 {
			return fmt.Errorf("the record %x could not be removed", left[0])
		}
	}
	return nil
}

// checkBeforeDrop checks the tables that a drop would rewrite, which renews their checksums.
func (d *database) checkBeforeDrop(prefixes [][]byte) error {
	tables, base := d.Tables(), 0 // sorted by level
	for _, t := range tables {
		if base == 0 {
			base = t.Level
		}
		if t.Level > base && (bytes.Compare(t.Right, prefixes[0]) < 0 || bytes.Compare(t.Left, append(bytes.Clone(prefixes[len(prefixes)-1]), 0xff)) > 0) {
			continue
		}
		path := filepath.Join(d.dir, fmt.Sprintf("%06d.sst", t.ID))
		if _, err := checkTable(path, math.MaxInt64); err != nil && d.holds(t.ID) {
			return err
		}
	}
	return nil
}

// holds reports whether a table has not been compacted away.
func (d *database) holds(table uint64) bool {
	for _, t := range d.Tables() {
		if t.ID == table {
			return true
		}
	}
	return false
}

// sweepBodyFiles removes the files of some actions' bodies, except those that the index
// still lists. That includes what a crash left: temporary files, and files of commits that
// never happened.
func (s *Store) sweepBodyFiles(prefixes [][]byte) error {
	swept, kept := map[string]bool{}, map[string]bool{}
	for _, prefix := range prefixes {
		swept[hex.EncodeToString(prefix[1:])] = true
		for _, key := range s.db.keys(prefix, nil, math.MaxInt, s.at.commit) {
			if !s.index.agrees(key, nil) {
				kept[filepath.Base(s.bodyPath(key))] = true
			}
		}
	}
	dir := filepath.Join(s.dir, bodiesDir)
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if ofRef, _, _ := strings.Cut(e.Name(), "-"); swept[ofRef] && !kept[e.Name()] || strings.HasPrefix(e.Name(), atomicfile.DraftPrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return errors.Join(err, atomicfile.SyncDir(dir))
}
