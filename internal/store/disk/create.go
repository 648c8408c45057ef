package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

const (
	formatFile = "format"
	// draftFile is the format file of a log still being made. It is written
	// first and renamed last: that rename is what makes the folder a log.
	draftFile = "format.draft"
	headFile  = "head"
	indexFile = "index"
	lockFile  = "lock" // Windows only; elsewhere the folder itself is locked
	badgerDir = "db"
	bodiesDir = "bodies"

	formatLine    = "counterfoil log %d\n"
	formatVersion = 1
)

// Create makes a log in dir that holds the first batch and, beside it, the
// named files. The folder becomes a log all at once or not at all.
func Create(ctx context.Context, dir string, first *store.Batch, files map[string][]byte) error {
	return Build(ctx, dir, files, func(d store.Draft) error { return d.Commit(ctx, first) })
}

// Build is Create for a log of any size. If fill fails, the folder is left empty.
func Build(ctx context.Context, dir string, files map[string][]byte, fill func(store.Draft) error) error {
	if err := makeDir(dir); err != nil {
		return err
	}
	f, err := OpenFolder(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Explain(f.build(ctx, files, fill)), f.Close())
}

func (f *Folder) build(ctx context.Context, files map[string][]byte, fill func(store.Draft) error) error {
	dir := f.path
	unlock, err := lock(dir)
	for errors.Is(err, store.ErrLocked) { // a racing Create may yet fail, so wait for its result
		if exists(dir, formatFile) {
			return fmt.Errorf("%w: %s", store.ErrExists, dir)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(5 * time.Millisecond):
		}
		unlock, err = lock(dir)
	}
	if err != nil {
		return err
	}
	defer unlock()
	extra := slices.Collect(maps.Keys(files))
	if err := startDraft(dir, extra); err != nil {
		return err
	}
	if err := f.fillDraft(ctx, files, fill); err != nil {
		if startDraft(dir, extra) == nil { // clears it; the draft file must go last
			_ = os.Remove(filepath.Join(dir, draftFile))
		}
		return err
	}
	if err := os.Rename(filepath.Join(dir, draftFile), filepath.Join(dir, formatFile)); err != nil {
		return err
	}
	return atomicfile.SyncDir(dir)
}

// startDraft claims an empty folder, or clears what an interrupted Create left.
func startDraft(dir string, extra []string) error {
	draft := exists(dir, draftFile)
	if exists(dir, formatFile) || !draft && hasLogFiles(dir) {
		return fmt.Errorf("%w: %s", store.ErrExists, dir)
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	ours := append(extra, headFile, indexFile, badgerDir, bodiesDir)
	for _, e := range entries {
		switch name := e.Name(); {
		case name == lockFile || name == "lost+found": // a volume's root counts as empty
		case !draft:
			return fmt.Errorf("%s is not empty (it holds %q): a new log needs a new or empty folder", dir, name)
		case slices.Contains(ours, name) || strings.HasPrefix(name, atomicfile.DraftPrefix):
			if err := os.RemoveAll(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	// The root of a mounted volume may belong to someone else; what is in it is private anyway.
	_ = os.Chmod(dir, 0o700)
	f, err := os.OpenFile(filepath.Join(dir, draftFile), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, formatLine, formatVersion)
	return errors.Join(err, f.Sync(), f.Close(), atomicfile.SyncDir(dir))
}

func (f *Folder) fillDraft(ctx context.Context, files map[string][]byte, fill func(store.Draft) error) error {
	dir := f.path
	for name, data := range files {
		if err := atomicfile.Write(filepath.Join(dir, name), data); err != nil {
			return err
		}
	}
	err := errors.Join(makeDir(filepath.Join(dir, badgerDir)), createHead(dir), createIndex(dir))
	if err != nil {
		return err
	}
	s := &Store{folder: f, dir: dir}
	if err = s.load(true); err == nil {
		err = fill(s)
	}
	if err == nil {
		err = s.Scrub(ctx)
	}
	return errors.Join(err, s.unload())
}

// checkFormat tells a log that we can read from a missing, partial or newer one.
func checkFormat(dir string) error {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		// In this order, because a Create may finish between any two looks.
		if hasLogFiles(dir) && !exists(dir, draftFile) && !exists(dir, formatFile) {
			return damaged("%s has lost its %s file", dir, formatFile)
		}
		return fmt.Errorf("%w at %s", store.ErrNoLog, dir)
	}
	if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(text), formatLine, &version); err != nil || version < 1 {
		return damaged("%s is unreadable", filepath.Join(dir, formatFile))
	}
	if version > formatVersion {
		return fmt.Errorf("the log at %s has format %d, and this program reads format %d: upgrade counterfoil",
			dir, version, formatVersion)
	}
	return nil
}

// tidy removes a half-grown index left by a crash, and puts back the bodies
// folder, which some backup tools drop when it is empty.
func tidy(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), atomicfile.DraftPrefix+indexFile+"-") {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return errors.Join(err, makeDir(filepath.Join(dir, bodiesDir)))
}

func hasLogFiles(dir string) bool {
	return exists(dir, headFile) || exists(dir, indexFile) || exists(dir, bodiesDir) ||
		exists(filepath.Join(dir, badgerDir), manifestFile)
}
