package disk

import (
	"bufio"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

const tempPrefix = ".tmp-"

// WriteFile replaces path with data, atomically and durably, for its owner's eyes only.
func WriteFile(path string, data []byte) error {
	return replaceFile(path, func(w *bufio.Writer) { _, _ = w.Write(data) })
}

// replaceFile is WriteFile for streamed content. The writer keeps its first
// error, so fill need not check.
func replaceFile(path string, fill func(*bufio.Writer)) error {
	f, err := os.CreateTemp(filepath.Dir(path), tempPrefix+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(f, 16<<10)
	fill(w)
	if err = errors.Join(w.Flush(), f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return syncDir(filepath.Dir(path))
}

// makeDir is os.MkdirAll with every new name synced.
func makeDir(dir string) error {
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeDir(parent); err != nil {
			return err
		}
	}
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return syncDir(parent)
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// required marks the absence of a file that every log has as damage.
func required(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return damaged("%v", err)
	}
	return err
}
