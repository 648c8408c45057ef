package token

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

// lockWait is how long a change waits for another to finish.
const lockWait = 10 * time.Second

// change rewrites the file all at once. The draft is also the lock, so that a
// revocation cannot be undone by a change that read the file before it.
func change(path string, fn func([]Token) ([]Token, error)) (err error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	draft, err := lock(path + ".lock")
	if err != nil {
		return err
	}
	tokens, err := Read(path)
	if err == nil {
		tokens, err = fn(tokens)
	}
	for _, t := range tokens {
		err = cmp.Or(err, json.NewEncoder(draft).Encode(t))
	}
	if old, statErr := os.Stat(path); statErr == nil { // it may have been opened to the service's group
		err = cmp.Or(err, draft.Chmod(old.Mode().Perm()))
		atomicfile.OwnLike(draft, path)
	} else {
		atomicfile.OwnLike(draft, filepath.Dir(path))
	}
	if err != nil {
		return errors.Join(err, atomicfile.Discard(draft))
	}
	return atomicfile.Commit(draft, path)
}

func lock(path string) (*os.File, error) {
	for giveUp := time.Now().Add(lockWait); ; time.Sleep(10 * time.Millisecond) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return f, err
		}
		if time.Now().After(giveUp) {
			return nil, fmt.Errorf("another command is changing the tokens; if none is, remove %s", path)
		}
	}
}

// A File answers from the tokens that a file holds now.
type File struct {
	Path string

	mu     sync.Mutex
	read   fs.FileInfo // the file that byHash came from
	byHash map[string]Token
}

// Find returns the token with a secret. It looks at the file each time, so a
// revocation holds from the next call. A file that cannot be read admits nobody.
func (f *File) Find(secret string) (t Token, found bool, err error) {
	hash := Hash(secret)
	info, err := os.Stat(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, false, nil
	} else if err != nil {
		return t, false, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.read == nil || !os.SameFile(info, f.read) || info.Size() != f.read.Size() || !info.ModTime().Equal(f.read.ModTime()) {
		tokens, err := Read(f.Path)
		if err != nil {
			return t, false, err
		}
		f.read, f.byHash = info, make(map[string]Token, len(tokens))
		for _, t := range tokens {
			f.byHash[t.Hash] = t
		}
		if time.Since(info.ModTime()).Abs() < 20*time.Millisecond {
			f.read = nil // a change within the same tick of the clock would not show
		}
	}
	t, found = f.byHash[hash]
	return t, found, nil
}
