package audit

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// An output is a file that appears whole or not at all.
type output struct {
	flag, path string
	draft      *os.File // made at the first write, so that an interrupted check leaves nothing
}

// newOutput refuses, before the long work, a path that cannot be written or would destroy an input.
func newOutput(r *run, flag string) (*output, error) {
	o := &output{flag: flag, path: r.String(flag)}
	if o.path == "" || o.path == "-" {
		return nil, fmt.Errorf("--%s needs the name of a file", flag)
	}
	if info, err := os.Stat(o.path); err == nil {
		same := func(input string) bool {
			other, err := os.Stat(input)
			if input == "-" {
				other, err = os.Stdin.Stat()
			}
			return err == nil && os.SameFile(info, other)
		}
		if !info.Mode().IsRegular() {
			return nil, fmt.Errorf("--%s: %s is not an ordinary file", flag, o.path)
		}
		if slices.ContainsFunc(slices.Concat(r.Args().Slice(), r.StringSlice("key"), r.StringSlice("checkpoint"), []string{r.String("against")}), same) {
			return nil, fmt.Errorf("--%s would overwrite %s, which is an input", flag, o.path)
		}
		if o.path, err = filepath.EvalSymlinks(o.path); err != nil {
			return nil, o.failed(err)
		}
	}
	defer o.discard()
	_, err := o.Write(nil)
	return o, o.failed(err)
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.draft == nil {
		name := filepath.Join(filepath.Dir(o.path), ".counterfoil-"+rand.Text()+".partial")
		if o.draft, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return 0, err
		}
	}
	return o.draft.Write(p)
}

// commit puts the file in place, unless writing it ended in an error.
func (o *output) commit(err error) error {
	defer o.discard()
	if earlier, statErr := os.Stat(o.path); err == nil && statErr == nil {
		err = o.draft.Chmod(earlier.Mode().Perm())
	}
	if err == nil {
		err = errors.Join(o.draft.Sync(), o.draft.Close())
	}
	if err == nil {
		err = os.Rename(o.draft.Name(), o.path)
	}
	return o.failed(err)
}

func (o *output) discard() {
	if o.draft != nil {
		_, _ = o.draft.Close(), os.Remove(o.draft.Name())
		o.draft = nil
	}
}

func (o *output) failed(err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*os.PathError](err); ok {
		err = inner.Err // the draft's name would only puzzle
	}
	return fmt.Errorf("--%s: cannot write %s: %w", o.flag, o.path, err)
}
