package disk

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
)

var (
	seed   = flag.Uint64("seed", 1, "seed of the kills and the damage")
	rounds = flag.Int("rounds", 6, "kills, and flipped bytes in each file")
)

// An image is a log's files. One taken of an open store is what a kill would leave.
type image map[string][]byte

func snapshot(t *testing.T, dir string) image {
	files := image{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() || name == lockFile {
			return err
		}
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		data, err := io.ReadAll(io.LimitReader(f, 2<<20))
		if ext := path.Ext(name); ext == ".mem" || ext == ".vlog" || name == "db/DISCARD" { // mostly holes
			data = data[:min(len(data), len(bytes.TrimRight(data, "\x00"))+32)]
		}
		files[name] = data
		return errors.Join(err, f.Close())
	}))
	return files
}

func (files image) restore(t *testing.T) string {
	dir := t.TempDir()
	files.restoreTo(t, dir)
	return dir
}

func (files image) restoreTo(t *testing.T, dir string) {
	for name, data := range files {
		must(t, os.MkdirAll(filepath.Join(dir, path.Dir(name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
}

// with returns a copy in which one file has other content or, for nil, is gone.
func (files image) with(name string, data []byte) image {
	changed := maps.Clone(files)
	if changed[name] = data; data == nil {
		delete(changed, name)
	}
	return changed
}

// caught fails on any wrong answer, and reports whether damage was announced.
func caught(t *testing.T, what string, files image, m *storetest.Model) bool {
	t.Helper()
	dir := files.restore(t)
	defer func() { _ = os.RemoveAll(dir) }()
	s, err := Open(t.Context(), dir)
	if err == nil {
		var wrong error
		if wrong, err = m.Compare(t.Context(), s); wrong != nil {
			t.Errorf("%s: %v", what, wrong)
		}
		must(t, s.Close())
	}
	// A flip can turn the format's version into a later one.
	if err != nil && !errors.Is(err, store.ErrDamaged) && bytes.Equal(files[formatFile], fmt.Appendf(nil, formatLine, formatVersion)) {
		t.Errorf("%s: %v", what, err)
	}
	return err != nil
}

// sample makes a log with two generations of tables, as a crash and as Close leave it.
func sample(t *testing.T) (crashed, closed image, m *storetest.Model) {
	noCompaction(t)
	noTableIsSmall(t)
	dir, m := newLog(t)
	s := open(t, dir)
	extend(t, s, m, 8)
	must(t, s.Reload(t.Context()))
	extend(t, s, m, 4)
	crashed = snapshot(t, dir)
	must(t, s.Close())
	return crashed, snapshot(t, dir), m
}

func TestDamageIsNeverAnAnswer(t *testing.T) {
	crashed, closed, m := sample(t)
	for state, files := range map[string]image{"crashed": crashed, "closed": closed} {
		if caught(t, state, files, m) {
			t.Fatalf("the %s log is refused though whole", state)
		}
		rng := rand.New(rand.NewPCG(*seed, 0))
		for _, name := range slices.Sorted(maps.Keys(files)) {
			what, data := state+" "+name, files[name]
			vital := path.Ext(name) != ".vlog" && name != "db/DISCARD" && name != "db/KEYREGISTRY"
			for how, left := range map[string][]byte{"deleted": nil, "emptied": {}, "halved": data[:len(data)/2]} {
				if !caught(t, what+" "+how, files.with(name, left), m) && vital {
					t.Errorf("%s %s: not noticed", what, how)
				}
			}
			for i := range *rounds {
				at := rng.IntN(len(data))
				if i%3 == 0 { // the ends hold the structure
					at = len(data) - 1 - rng.IntN(min(len(data), 1<<rng.IntN(12)))
				}
				flipped := bytes.Clone(data)
				flipped[at] ^= 1 << rng.IntN(8)
				caught(t, fmt.Sprint(what, " flipped at ", at), files.with(name, flipped), m)
			}
		}
	}
}

// Badger alone answers with the older value, or with none, when a key is garbled.
func TestGarbledKeyHidesNothing(t *testing.T) {
	noCompaction(t)
	noTableIsSmall(t)
	dir, m := newLog(t)
	for _, state := range []map[string][]byte{
		{"X-changed": []byte("failed"), "Y-removed": []byte("held")},
		{"X-changed": []byte("succeeded"), "Y-removed": nil, "Z-added": []byte("succeeded")},
	} {
		s, b := open(t, dir), m.Next()
		maps.Copy(b.State, state)
		must(t, errors.Join(s.Commit(t.Context(), b), s.Close()))
		m.Apply(b)
	}
	files, tables := snapshot(t, dir), glob(t, dir, "db/*.sst")
	newest := "db/" + filepath.Base(tables[len(tables)-1])
	for _, key := range []string{"-changed", "-removed", "-added"} {
		garbled := bytes.Clone(files[newest])
		garbled[bytes.Index(garbled, []byte(key))+1]++
		if !caught(t, key, files.with(newest, garbled), m) {
			t.Errorf("%s: not noticed", key)
		}
	}
}

func TestCutManifestCostsNoTable(t *testing.T) {
	_, files, _ := sample(t)
	manifest := files["db/"+manifestFile]
	dir := files.with("db/"+manifestFile, manifest[:len(manifest)-1]).restore(t)
	before := glob(t, dir, "db/*.sst")
	_, err := Open(t.Context(), dir)
	wantError(t, err, store.ErrDamaged)
	if after := glob(t, dir, "db/*.sst"); !slices.Equal(before, after) {
		t.Errorf("tables went from %v to %v", before, after)
	}
}

// noCompaction stops the compactors, which start at a random moment after opening.
func noCompaction(t *testing.T) {
	before := compactors
	compactors = 0
	t.Cleanup(func() { compactors = before })
}

func noTableIsSmall(t *testing.T) {
	before := smallTable
	smallTable = 0
	t.Cleanup(func() { smallTable = before })
}

func TestDamagedTableIsNotCompacted(t *testing.T) {
	noCompaction(t)
	refusesDamageAmong(t, level0Tables)
	noTableIsSmall(t)
	refusesDamageAmong(t, level0Limit)
}

func refusesDamageAmong(t *testing.T, count int) {
	dir, m := newLog(t)
	for len(glob(t, dir, "db/*.sst")) < count {
		s, b := open(t, dir), m.Next()
		b.State["a"], b.State["b"] = make([]byte, blockSize), make([]byte, blockSize) // so the first block is not the last
		must(t, errors.Join(s.Commit(t.Context(), b), s.Close()))
		m.Apply(b)
	}
	files, tables := snapshot(t, dir), glob(t, dir, "db/*.sst")
	files["db/"+filepath.Base(tables[len(tables)-1])][10] ^= 1
	_, err := Open(t.Context(), files.restore(t))
	wantError(t, err, store.ErrDamaged)
}
