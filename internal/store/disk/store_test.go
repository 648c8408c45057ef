package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestSuite(t *testing.T) {
	storetest.Run(t, func(t *testing.T, first *store.Batch) func() store.Store {
		dir := filepath.Join(t.TempDir(), "log")
		must(t, Create(t.Context(), dir, first, nil))
		return func() store.Store { return open(t, dir) }
	})
}

func wantError(t testing.TB, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got %v, want %v", err, target)
	}
}

func newLog(t testing.TB) (string, *storetest.Model) {
	t.Helper()
	dir, m := filepath.Join(t.TempDir(), "log"), new(storetest.Model)
	first := m.Next()
	must(t, Create(t.Context(), dir, first, nil))
	m.Apply(first)
	return dir, m
}

func extend(t testing.TB, s *Store, m *storetest.Model, batches int) {
	t.Helper()
	for range batches {
		b := m.Next()
		must(t, s.Commit(t.Context(), b))
		m.Apply(b)
	}
}

func compare(t testing.TB, s *Store, m *storetest.Model) {
	t.Helper()
	must(t, errors.Join(m.Compare(t.Context(), s)))
}

func glob(t testing.TB, dir, pattern string) []string {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(dir, pattern))
	must(t, err)
	return names
}

func TestLockIsHeldUntilClose(t *testing.T) {
	dir, _ := newLog(t)
	s := open(t, dir)
	must(t, s.Reload(t.Context()))
	_, err := Open(t.Context(), dir)
	wantError(t, err, store.ErrLocked)
	wantError(t, Create(t.Context(), dir, &store.Batch{}, nil), store.ErrExists)
	must(t, s.Close())
	_, err = s.Get(t.Context(), "head")
	wantError(t, err, fs.ErrClosed)
	wantError(t, s.Reload(t.Context()), fs.ErrClosed)
	open(t, dir)
}

func TestShortLivedOpensStayFlat(t *testing.T) {
	dir, m := newLog(t)
	for range level0Limit + 8 {
		s := open(t, dir)
		extend(t, s, m, 1)
		must(t, s.Close())
		if n := len(glob(t, dir, "db/*.sst")); n > level0Limit+2 {
			t.Fatalf("%d tables", n)
		}
	}
	compare(t, open(t, dir), m)
}

func TestFullDiskKeepsRoomToSettle(t *testing.T) {
	dir, m := newLog(t)
	s := open(t, dir)
	free := int64(flushRoom + settleRoom/2)
	freeBytes = func(string) (int64, error) { return free, nil }
	defer func() { freeBytes = volumeFree }()

	opening := m.Next()
	opening.Opens = true
	wantError(t, s.Commit(t.Context(), opening), store.ErrFull)
	extend(t, s, m, 1)

	free = flushRoom / 2
	wantError(t, s.Commit(t.Context(), m.Next()), store.ErrFull)
	must(t, s.Reload(t.Context()))
	compare(t, s, m)

	free = 0
	wantError(t, s.Reload(t.Context()), store.ErrFull)
	free = 1 << 40
	must(t, s.Reload(t.Context()))
	extend(t, s, m, 1)
	compare(t, s, m)
}

func TestFailedCommitStopsEverythingUntilReload(t *testing.T) {
	dir, m := newLog(t)
	s := open(t, dir)
	readOnly, err := os.Open(s.head.Name()) // the batch reaches Badger, then the head cannot be written
	must(t, errors.Join(err, s.head.Close()))
	s.head.File = readOnly
	b := m.Next()
	failure, ok := errors.AsType[*fs.PathError](s.Commit(t.Context(), b))
	if !ok || failure.Op != "write" {
		t.Fatalf("got %v", failure)
	}
	_, err = s.Get(t.Context(), "head")
	wantError(t, err, failure)
	must(t, s.Reload(t.Context()))
	m.Apply(b)
	compare(t, s, m)
}

func TestNothingReachesTheValueLog(t *testing.T) {
	dir, m := newLog(t)
	s := open(t, dir)
	for range memTableSize>>20 + 4 { // enough to fill a memtable
		b := m.Next()
		b.State["big"] = bytes.Repeat([]byte{1}, maxRecord-sumSize+1)
		wantError(t, s.Commit(t.Context(), b), store.ErrTooBig)
		b.State["big"] = b.State["big"][1:]
		must(t, s.Commit(t.Context(), b))
		m.Apply(b)
	}
	if s.db.memTable != 2 {
		t.Errorf("the change of write-ahead log went unseen: at number %d", s.db.memTable)
	}
	compare(t, s, m)
	must(t, s.Close())
	for _, name := range glob(t, dir, "db/*.vlog") {
		if info, err := os.Stat(name); err != nil || info.Size() > 100 {
			t.Errorf("%s holds values (%v)", name, err)
		}
	}
}

// BenchmarkActions does the reads and writes of n guarded actions a batch.
func BenchmarkActions(b *testing.B) {
	for _, n := range []int{1, 16, 128} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			dir, m := newLog(b)
			s, ctx, size := open(b, dir), b.Context(), int64(len(m.Lines))
			text, action := bytes.Repeat([]byte("x"), 700), 0
			for b.Loop() {
				batch := &store.Batch{Size: size, State: map[string][]byte{"head": text}}
				for range n {
					action++
					ref := fmt.Sprintf("%064x", uint64(action)*0x9e3779b97f4a7c15)
					for _, kind := range []string{"a", "b", "c", "d", "e"} {
						if _, err := s.Get(ctx, kind+ref); err != nil {
							b.Fatal(err)
						}
						batch.State[kind+ref] = text[:64]
					}
					batch.State["f"+ref], batch.State["g"+ref] = text, text
					batch.State[fmt.Sprint("hot", action%1000)] = text[:64]
					batch.Lines = append(batch.Lines, text, text)
					batch.Bodies = append(batch.Bodies,
						store.Body{Ref: ref, Digest: "1" + ref, Data: text[:100]}, store.Body{Ref: ref, Digest: "2" + ref, Data: text[:100]})
				}
				must(b, s.Commit(ctx, batch))
				size += int64(len(batch.Lines))
			}
			b.ReportMetric(float64(2*action)/b.Elapsed().Seconds(), "receipts/s")
		})
	}
}

// BenchmarkOneShot opens a log, commits once and closes, beside Badger alone doing so.
func BenchmarkOneShot(b *testing.B) {
	b.Run("store", func(b *testing.B) {
		dir, m := newLog(b)
		for size := int64(len(m.Lines)); b.Loop(); size++ {
			s := open(b, dir)
			must(b, s.Commit(b.Context(), &store.Batch{Size: size, Lines: m.Lines[:1], State: map[string][]byte{"head": {1}}}))
			must(b, s.Close())
		}
	})
	b.Run("badger", func(b *testing.B) {
		d := &database{dir: b.TempDir()}
		for n := uint64(1); b.Loop(); n++ {
			must(b, d.start(badgerOptions(d.dir).WithCompactL0OnClose(n%level0Limit == 0)))
			txn := d.NewTransactionAt(n, true)
			must(b, errors.Join(txn.Set([]byte("head"), []byte{1}), txn.CommitAt(n, nil), d.DB.Close()))
		}
	})
}
