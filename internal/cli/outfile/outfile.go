// Package outfile writes a file that a command was told to write: whole or not at
// all, and never in place of a private key or a backup, which may be the only copy.
package outfile

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/counterfoil/counterfoil/internal/format/backup"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
	"github.com/counterfoil/counterfoil/internal/text"
)

// sniffLength is no less than the longest key file.
const sniffLength = 256 << 10

// privateKey does not match inside a line of JSON, HTML or CSV, where it is a user's text.
var privateKey = text.Pattern(`(?m)^[^{<,\n]*-----BEGIN [A-Z0-9 ]*PRIVATE KEY-----`)

// A File takes its place at Commit. Until then an earlier file stays as it was.
type File struct {
	name, path string // as it was given, and with links followed
	isBackup   bool
	mode       fs.FileMode
	exactMode  bool     // the umask does not apply
	draft      *os.File // made at the first write, so that an interrupted command leaves nothing
}

// New refuses, before any long work, a path that cannot or must not be written.
func New(name string) (*File, error) { return open(&File{name: name, mode: 0o666}) }

// NewBackup is New for a file that only its owner can read, and that replaces
// nothing but a backup.
func NewBackup(name string) (*File, error) {
	return open(&File{name: name, mode: 0o600, exactMode: true, isBackup: true})
}

func open(f *File) (*File, error) {
	f.path = f.name
	if info, err := os.Stat(f.name); err == nil {
		if err := f.replace(info); err != nil {
			return nil, f.failed(err)
		}
	}
	defer f.Discard()
	_, err := f.Write(nil)
	return f, err
}

// replace prepares to take the place of an earlier file, unless it is to be spared.
func (f *File) replace(info fs.FileInfo) (err error) {
	if !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	if !f.exactMode {
		f.mode, f.exactMode = info.Mode().Perm(), true
	}
	if f.path, err = filepath.EvalSymlinks(f.name); err != nil {
		return err
	}
	earlier, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer func() { _ = earlier.Close() }()
	head, err := io.ReadAll(io.LimitReader(earlier, sniffLength))
	if err != nil {
		return err
	}
	plain, _ := io.ReadAll(text.NewReader(bytes.NewReader(head)))
	switch wasBackup := backup.IsBackup(bufio.NewReader(bytes.NewReader(head))); {
	case f.isBackup && !wasBackup && len(head) > 0:
		return errors.New("it is not a backup, so it is not replaced; name another file")
	case !f.isBackup && wasBackup:
		return errors.New("it is a backup; name another file")
	case !f.isBackup && privateKey().Match(plain):
		return errors.New("it holds a private key; name another file")
	}
	return nil
}

func (f *File) Write(p []byte) (n int, err error) {
	if f.draft == nil {
		name := filepath.Join(filepath.Dir(f.path), ".counterfoil-"+rand.Text()+".partial")
		if f.draft, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode); err != nil {
			return 0, f.failed(err)
		}
	}
	n, err = f.draft.Write(p)
	return n, f.failed(err)
}

// Commit puts the file in place, unless writing it ended in an error, which it returns.
func (f *File) Commit(err error) error {
	defer f.Discard()
	if err == nil {
		_, err = f.Write(nil)
	}
	if err != nil {
		return err
	}
	if f.exactMode {
		_ = f.draft.Chmod(f.mode) // not every volume has modes, and the draft's is no wider
	}
	err, f.draft = atomicfile.Commit(f.draft, f.path), nil
	return f.failed(err)
}

// Discard drops what has been written.
func (f *File) Discard() {
	if f.draft != nil {
		_ = atomicfile.Discard(f.draft)
		f.draft = nil
	}
}

func (f *File) failed(err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*os.PathError](err); ok {
		err = inner.Err // the draft's name would only puzzle
	}
	return fmt.Errorf("cannot write %s: %w", f.name, err)
}
