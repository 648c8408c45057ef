package main

import (
	"io"
	"os"

	"github.com/counterfoil/counterfoil/internal/system/spill"
)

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

func newSpool(stdout io.Writer) *spool {
	info, err := os.Stdout.Stat()
	return &spool{stdout: stdout, toFile: err == nil && info.Mode().IsRegular()}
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

func (s *spool) discard() { s.held.Close() }
