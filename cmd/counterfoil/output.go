package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/outfile"
	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// writeOutput replaces the file at path with all that write writes, or leaves it
// as it was.
func writeOutput(c *cli.Context, path string, open func(string) (*outfile.File, error), write func(io.Writer) error) error {
	if insideLog(c, path) {
		return fmt.Errorf("cannot write %s: it is inside the log's folder; choose another place", path)
	}
	out, err := open(path)
	if err != nil {
		return err
	}
	return out.Commit(write(out))
}

// insideLog reports whether a write to path could replace a file of the log.
func insideLog(c *cli.Context, path string) bool {
	dir, _ := logDir(c)
	folder, err := os.Stat(dir)
	if err != nil {
		return false
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, _ = filepath.Abs(path)
	for parent := filepath.Dir(path); parent != path; path, parent = parent, filepath.Dir(parent) {
		if info, err := os.Stat(parent); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

// spoolMemory is how much output is always held back.
const spoolMemory = 1 << 20

// A spool holds back output until the log is closed. Long output goes straight
// through when stdout is a file, which cannot keep us waiting, or when there is
// nowhere to hold it.
type spool struct {
	stdout         io.Writer
	held           spill.Buffer
	toFile, direct bool
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.direct {
		return s.stdout.Write(p)
	}
	if n, err = s.held.Write(p); s.held.Stuck() || s.toFile && s.held.Size() >= spoolMemory {
		err, s.direct = s.deliver(), true
	}
	return n, err
}

func (s *spool) deliver() (err error) {
	if !s.direct {
		_, err = io.Copy(s.stdout, s.held.Reader())
	}
	return err
}
