// Package atomicfile replaces a file so that a crash leaves the old one or the new
// one, and never a part: it writes a draft beside it, syncs that, and renames it.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// DraftPrefix starts the name of a draft that Write left in a crash. The
// file's own name and a hyphen follow it.
const DraftPrefix = ".tmp-"

// Write durably replaces path with data, which only its owner can read.
func Write(path string, data []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), DraftPrefix+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	if _, err := draft.Write(data); err != nil {
		return errors.Join(err, Discard(draft))
	}
	if err := rename(draft, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// Commit puts a draft that the caller made beside path in its place, or removes it
// if that fails. It is for files on any volume that a user names, and some cannot
// sync a folder, so that alone is no error.
func Commit(draft *os.File, path string) error {
	err := rename(draft, path)
	if err == nil {
		_ = SyncDir(filepath.Dir(path))
	}
	return err
}

func rename(draft *os.File, path string) error {
	err := errors.Join(draft.Sync(), draft.Close())
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return nil
}

// Discard closes and removes a draft.
func Discard(draft *os.File) error {
	_ = draft.Close() // its content no longer matters
	return os.Remove(draft.Name())
}

// SyncDir makes a folder's new and removed names durable. Windows has no such call.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
