package disk

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// rebuiltDir holds a log's new files during a repair. They are complete once it has a format file.
const rebuiltDir = "rebuilt"

// Rebuild does for a folder what [store.Driver] describes. Badger must still open,
// and the head file or the index must still say how far the log had got.
func Rebuild(ctx context.Context, dir string, fill func(store.Remains, store.Draft) error) error {
	f, err := OpenFolder(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Explain(f.rebuild(ctx, fill)), f.Close())
}

func (f *Folder) rebuild(ctx context.Context, fill func(store.Remains, store.Draft) error) error {
	dir := f.path
	if err := checkFormat(dir); err != nil && !errors.Is(err, store.ErrDamaged) {
		return err
	}
	unlock, err := f.hold()
	if err != nil {
		return err
	}
	defer unlock()
	if err := finishRebuild(dir); err != nil {
		return err
	}
	err = f.salvage(func(old store.Remains) error {
		return Build(ctx, filepath.Join(dir, rebuiltDir), nil, func(d store.Draft) error { return fill(old, d) })
	})
	return errors.Join(err, finishRebuild(dir))
}

// finishRebuild moves a whole rebuilt log into place, or removes half of one.
// After a crash it goes on from where it stopped.
func finishRebuild(dir string) error {
	from := filepath.Join(dir, rebuiltDir)
	for _, name := range []string{badgerDir, bodiesDir, indexFile, headFile, formatFile} {
		if !exists(from, formatFile) || !exists(from, name) {
			continue
		}
		var err error
		if name != formatFile { // which is replaced in one step, so the folder is always a log
			err = os.RemoveAll(filepath.Join(dir, name))
		}
		if err == nil {
			err = os.Rename(filepath.Join(from, name), filepath.Join(dir, name))
		}
		if err = errors.Join(err, atomicfile.SyncDir(dir), atomicfile.SyncDir(from)); err != nil {
			return err
		}
	}
	return os.RemoveAll(from)
}

// remains reads Badger without comparing its answers with the index, which may be the damaged part.
type remains struct{ *Store }

func (f *Folder) salvage(fn func(store.Remains) error) (err error) {
	dir := f.path
	s := &Store{folder: f, dir: dir}
	if head, at, err := openHead(dir); err == nil {
		s.at, _ = at, head.Close()
	}
	x := &index{path: filepath.Join(dir, indexFile)}
	if guard(x.open) == nil && x.synced.commit > s.at.commit {
		s.at = x.synced
	}
	if _ = x.close(); s.at.commit == 0 {
		return damaged("both its head and its index are unreadable, so nothing says how far it had got")
	}
	err = guard(func() (err error) {
		if s.db, err = openDatabase(filepath.Join(dir, badgerDir), s.at.commit, true); err != nil {
			return err
		}
		return s.reachLast()
	})
	if err == nil {
		err = fn(remains{s})
	}
	if s.db != nil {
		err = errors.Join(err, s.db.Close())
	}
	return err
}

// reachLast moves on to Badger's last batch, which after a power cut is past head and index.
func (s *Store) reachLast() error {
	last := s.db.MaxVersion()
	if last < s.at.commit {
		return lostTail(last, s.at.commit)
	} else if last == s.at.commit {
		return nil
	}
	journal, _, err := s.db.get(journalKey(last), last)
	if err != nil || len(journal) < positionSize || parsePosition(journal).commit != last {
		return damaged("its last batch, %d, cannot be read", last)
	}
	s.at = parsePosition(journal)
	return nil
}

func (r remains) Size() int64 { return r.at.size }

func (r remains) Body(ctx context.Context, ref, digest string) (data []byte, err error) {
	err = guard(func() error {
		key := bodyKey(ref, digest)
		value, _, err := r.db.get(key, r.at.commit)
		if value != nil {
			data, err = r.content(ctx, key, value)
		}
		return err
	})
	return data, err
}
