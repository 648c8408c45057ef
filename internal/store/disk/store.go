// Package disk keeps a log in a folder, on Badger. It trusts nothing that
// Badger says without a check kept outside it; docs/storage.md has the reasons.
package disk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/counterfoil/counterfoil/internal/store"
)

var errClosed = fmt.Errorf("the log is closed: %w", fs.ErrClosed)

// A Store is an open log folder.
type Store struct {
	folder *Folder
	dir    string                // its Path
	lost   atomic.Pointer[error] // set by checkInPlace

	scrubbing sync.Mutex // held for a whole Scrub, and taken before the others

	// writer orders Commit, Reload and Close, and guards this group.
	writer      sync.Mutex
	unlock      func()
	growth      *growth    // if the index is growing
	syncing     chan error // the background sync, if one was started
	syncedAt    uint64     // the commit at which it was started
	unsynced    int        // changes to the index since then
	newlyErased bool       // a body has been erased since Scrub began its last pass

	// Changing this group takes both locks, reading it either. A commit does
	// not hold mu while it waits for the disk.
	mu      sync.RWMutex
	head    *head
	db      *database
	index   *index
	at      position
	stopped error // if set, every call fails with it until Reload
}

var _ store.Store = (*Store)(nil)

// Open opens the log in dir and holds it until Close. It does not wait for another holder.
func Open(ctx context.Context, dir string) (*Store, error) {
	f, err := OpenFolder(dir)
	if err != nil {
		return nil, err
	}
	s, err := f.Open(ctx)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	unlock := s.unlock
	s.unlock = func() { unlock(); _ = f.Close() }
	return s, nil
}

// Open is [Open] for a folder that the caller keeps.
func (f *Folder) Open(ctx context.Context) (_ *Store, err error) {
	defer func() { err = f.Explain(err) }()
	if err := cmp.Or(f.Check(), checkFormat(f.path)); err != nil {
		return nil, err
	}
	s := &Store{folder: f, dir: f.path}
	if s.unlock, err = f.hold(); err != nil {
		return nil, err
	}
	if err = finishRebuild(s.dir); err == nil {
		err = s.load(false)
	}
	if err != nil {
		s.stopped = err
		return nil, errors.Join(err, s.Close())
	}
	// An erasure that cannot be finished now, on a full disk say, must not lock the log.
	if s.Scrub(ctx) != nil && s.stopped != nil {
		return nil, errors.Join(s.stopped, s.Close())
	}
	return s, nil
}

// Confirm implements store.Store.
func (s *Store) Confirm(context.Context) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.folder.Explain(s.checkInPlace())
}

// checkInPlace fails, from then on, once the folder or its files have been moved or
// replaced. Moving them back does not help: another log may have answered meanwhile.
func (s *Store) checkInPlace() error {
	if lost := s.lost.Load(); lost != nil {
		return *lost
	}
	err := cmp.Or(s.folder.Check(), s.checkFiles())
	if errors.Is(err, errReplaced) {
		s.lost.CompareAndSwap(nil, new(err))
	}
	return err
}

// checkFiles fails if the folder, wherever it is now, no longer holds the files that are open.
func (s *Store) checkFiles() error {
	if s.head == nil || s.db == nil {
		return nil
	}
	return cmp.Or(s.head.check(), s.db.checkFolder())
}

// load opens the files and replays the journal. A new log, a closed one and a
// crashed one all come through here, so recovery is exercised at every start.
func (s *Store) load(fresh bool) (err error) {
	defer func() { s.stopped = err }()
	return guard(func() (err error) {
		var head position
		if s.head, head, err = openHead(s.dir); err != nil {
			return err
		}
		if err := tidy(s.dir); err != nil {
			return err
		}
		s.index = &index{path: filepath.Join(s.dir, indexFile)}
		if err := s.index.open(); err != nil {
			return err
		}
		reach := max(head.commit, s.index.synced.commit)
		if reach == 0 && !fresh {
			return damaged("its head and index are blank")
		}
		if s.db, err = openDatabase(filepath.Join(s.dir, badgerDir), reach, false); err != nil {
			return err
		}
		if err := cmp.Or(s.replay(head), s.awaitSync()); err != nil { // the index may have grown
			return err
		}
		s.db.SetDiscardTs(s.at.commit)
		// Sync the index now. The journal keeps a fixed number of commits, and repeated
		// crashes would overwrite some that the index still needs.
		if s.at.commit > s.syncedAt {
			s.startSync()
		}
		return s.awaitSync()
	})
}

// unload closes whatever load opened. The folder stays locked.
func (s *Store) unload() error {
	err := s.awaitSync()
	// Files that are no longer ours are left as a kill would leave them. To close Badger
	// would write into another log's files, or wait for ever for a folder that is gone.
	foreign := errors.Is(s.checkFiles(), errReplaced)
	sound := s.stopped == nil && err == nil && !foreign
	if s.growth != nil && sound {
		<-s.growth.done
		err = s.adoptGrowthIfReady()
	}
	if s.growth != nil {
		s.growth.discard()
		s.growth = nil
	}
	if sound && err == nil && s.at.commit > s.syncedAt {
		s.startSync()
	}
	if s.db != nil && foreign {
		s.db.abandon()
	} else if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	err = errors.Join(err, s.awaitSync())
	if s.index != nil {
		err = errors.Join(err, s.index.close())
	}
	if s.head != nil {
		err = errors.Join(err, s.head.Close())
	}
	s.db, s.index, s.head, s.stopped = nil, nil, nil, errClosed
	return err
}

// Reload implements store.Store. The lock is held throughout.
func (s *Store) Reload(context.Context) error {
	s.writer.Lock()
	defer s.writer.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlock == nil {
		return errClosed
	}
	if err := s.checkInPlace(); errors.Is(err, errReplaced) {
		return s.folder.Explain(err)
	}
	_ = s.unload() // load checks the files, in whatever state this leaves them
	return s.folder.Explain(s.load(false))
}

// Close releases the log. Closing twice is harmless.
func (s *Store) Close() error {
	s.writer.Lock()
	defer s.writer.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unlock == nil {
		return nil
	}
	err := s.unload()
	s.unlock()
	s.unlock = nil
	return s.folder.Explain(err)
}

// Get implements store.Store.
func (s *Store) Get(_ context.Context, key string) ([]byte, error) { return s.lookUp(stateKey(key)) }

// lookUp gives an answer, "none" included, only if Badger and the index both give it.
func (s *Store) lookUp(key []byte) (value []byte, err error) {
	err = s.read(func() error {
		v, record, err := s.db.get(key, s.at.commit)
		if err != nil {
			return err
		}
		if !s.index.agrees(key, record) {
			if erased, err := s.erased(key); erased || err != nil {
				return err
			}
			return damaged("the database and the index disagree about the record %x", key)
		}
		value = v
		return nil
	})
	return value, err
}

func (s *Store) read(fn func() error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	err := s.stopped
	if lost := s.lost.Load(); lost != nil {
		err = *lost
	} else if err == nil {
		err = guard(fn)
	}
	return s.folder.Explain(err)
}

// Commit implements store.Store. A cancelled context does not stop it, since a
// write given up halfway would have an unknown result.
func (s *Store) Commit(_ context.Context, b *store.Batch) error {
	s.writer.Lock()
	defer s.writer.Unlock()
	if err := cmp.Or(s.checkInPlace(), s.stopped); err != nil {
		return s.folder.Explain(err)
	}
	if b.Size != s.at.size {
		return fmt.Errorf("%w: the log holds %d receipts, not %d", store.ErrStale, s.at.size, b.Size)
	}
	err := s.folder.Explain(guard(func() error { return s.write(b) }))
	if err != nil && !errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrTooBig) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stopped = fmt.Errorf("the log must be reloaded after a failed write: %w", err)
	}
	return err
}

func (s *Store) write(b *store.Batch) error {
	next := position{commit: s.at.commit + 1, size: s.at.size + int64(len(b.Lines))}
	txn := s.db.NewTransactionAt(s.at.commit, true)
	defer txn.Discard()
	journal, err := s.stageBatch(txn, b, next)
	if err != nil {
		return err
	}
	if err := needRoom(s.dir, s.roomFor(b)); err != nil {
		return err
	}
	if err := s.writeBodyFiles(b.Bodies); err != nil {
		return err
	}
	if err := s.db.commit(txn, next.commit); err != nil {
		return s.db.folder.Explain(err)
	}
	if err := s.checkInPlace(); err != nil { // again, since the sync took time
		return err
	}
	if err := s.head.write(next); err != nil {
		return err
	}
	if err := s.publish(journal); err != nil {
		return err
	}
	s.db.SetDiscardTs(next.commit)
	return s.syncIfDue()
}

// publish shows a durable batch to readers, all at once.
func (s *Store) publish(journal []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = guard(func() error { return s.apply(journal) })
	return s.stopped
}

// stageBatch fills txn, and returns the journal record that it put there.
func (s *Store) stageBatch(txn *badger.Txn, b *store.Batch, next position) (journal []byte, err error) {
	journal = append(make([]byte, 0, positionSize+changeSize*(len(b.State)+len(b.Bodies))), next.bytes()...)
	put := func(key, record []byte) {
		if err == nil {
			err = stage(txn, key, record)
		}
	}
	for done := 0; done < len(b.Lines); {
		seq := b.Size + int64(done)
		record, n := nextPack(seq, b.Lines[done:])
		put(packKey(seq), record)
		done += n
	}
	for name, value := range b.State {
		var record []byte
		key := stateKey(name)
		if value != nil {
			record = seal(key, value)
		}
		put(key, record)
		journal = appendChange(journal, s.index.id(key), record)
	}
	for _, ref := range b.Erase {
		for _, key := range s.db.keys(bodyPrefix(ref), nil, math.MaxInt, s.at.commit) {
			put(erasureMarkKey(key), seal(erasureMarkKey(key)))
			journal, s.newlyErased = appendChange(journal, s.index.id(key), nil), true
		}
	}
	for _, body := range b.Bodies {
		key := bodyKey(body.Ref, body.Digest)
		record := bodyRecord(key, body)
		put(key, record)
		journal = appendChange(journal, s.index.id(key), record)
	}
	put(journalKey(next.commit), seal(journalKey(next.commit), journal))
	return journal, err
}

// guard turns a panic over garbled bytes, or a fault in a mapped file, into ErrDamaged.
func guard(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			cause, _, _ := strings.Cut(strings.TrimSpace(fmt.Sprint(r)), "\n")
			err = damaged("its files cannot be read: %s", cause)
		}
	}()
	return fn()
}
