package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

const spoolMemory = 1 << 20

// A spool holds back output until the log is closed: at first in memory, then in
// a temporary file.
type spool struct {
	stdout io.Writer
	memory bytes.Buffer
	file   *os.File
	// overflow takes what does not fit in memory.
	overflow io.Writer
}

func newSpool(stdout io.Writer) *spool { return &spool{stdout: stdout} }

func (s *spool) Write(p []byte) (int, error) {
	s.memory.Write(p)
	if s.memory.Len() < spoolMemory {
		return len(p), nil
	}
	if s.overflow == nil {
		s.overflow = s.chooseOverflow()
	}
	_, err := s.memory.WriteTo(s.overflow)
	if err != nil && s.file != nil {
		err = fmt.Errorf("%w; send the output to a file instead of a pipe", err)
	}
	return len(p), err
}

// chooseOverflow picks stdout itself when that is a file, which cannot keep us
// waiting, or when there is nowhere else to write.
func (s *spool) chooseOverflow() io.Writer {
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
		return s.stdout
	}
	file, err := os.CreateTemp("", "counterfoil-")
	if err != nil {
		return s.stdout
	}
	_ = os.Remove(file.Name()) // where the system allows it, a kill then leaves nothing
	s.file = file
	return file
}

func (s *spool) deliver() error {
	var held io.Reader = &s.memory
	if s.file != nil {
		if _, err := s.file.Seek(0, io.SeekStart); err != nil {
			return err
		}
		held = io.MultiReader(s.file, held)
	}
	_, err := io.Copy(s.stdout, held)
	return err
}

func (s *spool) discard() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}
