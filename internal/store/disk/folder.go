package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// A Folder is a directory itself, as opposed to a path to it. While a process runs, a link
// in the path can be pointed elsewhere, and the directory can be moved or replaced. Whoever
// went on using the path would then mix the files of two logs, and destroy both.
type Folder struct {
	given string // the absolute path by which it was opened
	name  string // the same with its links followed, as they were then
	path  string
	file  *os.File
	info  fs.FileInfo
}

// descriptors is where Linux shows the files that this process has open.
const descriptors = "/proc/self/fd/"

// OpenFolder takes hold of the directory that a path leads to now. It takes no lock.
func OpenFolder(dir string) (_ *Folder, err error) {
	f := new(Folder)
	if f.given, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if info, err := os.Stat(dir); isAbsent(err) {
		return nil, fmt.Errorf("%w at %s", store.ErrNoLog, dir)
	} else if err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%w at %s: that is a file, and a log is a folder", store.ErrNoLog, dir)
	}
	if f.name, err = filepath.EvalSymlinks(f.given); err != nil {
		return nil, err
	}
	if f.file, err = os.Open(f.name); err != nil {
		return nil, err
	}
	if f.info, err = f.file.Stat(); err != nil {
		return nil, errors.Join(err, f.file.Close())
	}
	// Badger and sockets take only paths. Linux has one that follows an open directory.
	f.path = fmt.Sprint(descriptors, f.file.Fd())
	if runtime.GOOS != "linux" || expect(f.path, f.info) != nil {
		f.path = f.name
	}
	return f, nil
}

// Name returns where the folder was when it was opened, for people to read.
func (f *Folder) Name() string { return f.name }

// Path returns the path through which this process must reach the folder's files, until
// Close. On Linux it leads to the folder wherever that has been moved.
func (f *Folder) Path() string { return f.path }

// Close lets go of the folder. A store that was opened in it must be closed first.
func (f *Folder) Close() error { return f.file.Close() }

// WriteFile durably writes a private file in the folder. It belongs to the log's owner, even if root writes it.
func (f *Folder) WriteFile(name string, data []byte) error {
	draft, err := os.CreateTemp(f.path, atomicfile.DraftPrefix+name+"-")
	if err != nil {
		return f.Explain(err)
	}
	atomicfile.OwnLike(draft, filepath.Join(f.path, formatFile))
	if _, err := draft.Write(data); err != nil {
		return f.Explain(errors.Join(err, atomicfile.Discard(draft)))
	}
	return f.Explain(cmp.Or(atomicfile.Commit(draft, filepath.Join(f.path, name)), atomicfile.SyncDir(f.path)))
}

// Explain puts the folder's name in place of its Path in an error's text.
func (f *Folder) Explain(err error) error {
	if err == nil || f.path == f.name || !strings.Contains(err.Error(), f.path) {
		return err
	}
	return &reworded{regexp.MustCompile(f.path+`\b`).ReplaceAllLiteralString(err.Error(), f.name), err}
}

type reworded struct {
	text  string
	cause error
}

func (e *reworded) Error() string { return e.text }
func (e *reworded) Unwrap() error { return e.cause }

// Check fails if the folder is no longer where it was opened. Another process that opens
// that place would find another log, or none, and the two could each allow one payment.
func (f *Folder) Check() error {
	err := expect(f.name, f.info)
	if err == nil && f.given != f.name && expect(f.given, f.info) != nil && sameLog(f.given, f.path) {
		return &reworded{fmt.Sprintf("%s now leads to a copy of the log that this process opened at %s; "+
			"stop the process, and point the link at the newer of the two", f.given, f.name), errReplaced}
	}
	return err
}

// errReplaced means that a file or folder in use is no longer at its path.
var errReplaced = fmt.Errorf("%w: its files were replaced while in use", store.ErrDamaged)

func replaced(path string) error {
	return &reworded{path + " was moved, removed or replaced while the log was open, so it answers no more; " +
		"see that the newest copy is in place, and then restart a process that holds only this log", errReplaced}
}

// expect fails unless a path still leads to a file that is open.
func expect(path string, open fs.FileInfo) error {
	if surelySame(path, open) {
		return nil
	}
	info, err := os.Stat(path)
	if isAbsent(err) || err == nil && !os.SameFile(info, open) {
		return replaced(path)
	}
	return err
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// sameLog reports whether one folder is a copy of the other, by the random salts of their indexes.
func sameLog(a, b string) bool {
	var salts [2][saltSize]byte
	for i, dir := range []string{a, b} {
		f, err := os.Open(filepath.Join(dir, indexFile))
		if err != nil {
			return false
		}
		_, err = f.ReadAt(salts[i][:], positionSize)
		if _ = f.Close(); err != nil {
			return false
		}
	}
	return salts[0] == salts[1]
}

// hold locks a log's folder, for a process that may write there.
func (f *Folder) hold() (unlock func(), err error) {
	if err := f.Check(); err != nil {
		return nil, err
	}
	if unlock, err = lock(f.path); err != nil {
		return nil, err
	}
	if err := checkOwner(f.path); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
