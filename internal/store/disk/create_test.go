package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

func TestOpenMakesNothing(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(t.TempDir(), "file")
	must(t, atomicfile.Write(file, nil))
	for _, path := range []string{dir, filepath.Join(dir, "missing"), file} {
		_, err := Open(t.Context(), path)
		wantError(t, err, store.ErrNoLog)
	}
	if names := glob(t, dir, "*"); len(names) > 0 {
		t.Errorf("made %v", names)
	}
}

func TestRacingCreatesMakeOneLog(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	errs := make([]error, 6)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			name := fmt.Append(nil, i)
			errs[i] = Create(t.Context(), dir, &store.Batch{State: map[string][]byte{"maker": name}}, map[string][]byte{"key": name})
		})
	}
	wg.Wait()
	maker, err := open(t, dir).Get(t.Context(), "maker")
	must(t, err)
	key, err := os.ReadFile(filepath.Join(dir, "key"))
	must(t, err)
	for i, err := range errs {
		if name := fmt.Sprint(i); name != string(maker) {
			wantError(t, err, store.ErrExists)
		} else if err != nil || name != string(key) {
			t.Errorf("maker %s, key %s, error %v", maker, key, err)
		}
	}
	for path, want := range map[string]os.FileMode{dir: 0o700, filepath.Join(dir, "key"): 0o600} {
		info, err := os.Stat(path)
		must(t, err)
		if got := info.Mode().Perm(); got != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o", path, got)
		}
	}
}

func TestHalfMadeLogIsNoLog(t *testing.T) {
	dir, _ := newLog(t)
	must(t, os.Rename(filepath.Join(dir, formatFile), filepath.Join(dir, draftFile)))
	_, err := Open(t.Context(), dir)
	wantError(t, err, store.ErrNoLog)
	must(t, Create(t.Context(), dir, &store.Batch{}, nil))
	if head, err := open(t, dir).Get(t.Context(), "head"); head != nil || err != nil {
		t.Errorf("the draft shows through: %q, %v", head, err)
	}
}

func TestCreateLeavesOtherFoldersAlone(t *testing.T) {
	dir := t.TempDir()
	must(t, atomicfile.Write(filepath.Join(dir, "notes"), nil))
	err := Create(t.Context(), dir, &store.Batch{}, nil)
	if err == nil || !strings.Contains(err.Error(), `not empty (it holds "notes")`) || !exists(dir, "notes") || exists(dir, draftFile) {
		t.Errorf("got %v", err)
	}
}

func TestPartOfALogIsDamaged(t *testing.T) {
	for _, name := range []string{formatFile, headFile, indexFile, badgerDir, filepath.Join(badgerDir, manifestFile)} {
		dir, _ := newLog(t)
		must(t, os.RemoveAll(filepath.Join(dir, name)))
		_, err := Open(t.Context(), dir)
		wantError(t, err, store.ErrDamaged)
		wantError(t, Create(t.Context(), dir, &store.Batch{}, nil), store.ErrExists)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir, _ := newLog(t)
	must(t, atomicfile.Write(filepath.Join(dir, formatFile), fmt.Appendf(nil, formatLine, formatVersion+1)))
	if _, err := Open(t.Context(), dir); err == nil || errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}
