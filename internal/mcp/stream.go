package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const maxMessage = 64 << 20

var (
	errTooLong = errors.New("a message is past the limit of 64 MiB")
	// errNoMessage is the error for a line that is skipped, in whole or in part.
	errNoMessage = errors.New("not one JSON-RPC message")
)

// A Server is the proxy's connection to an MCP server: see Start and Dial.
type Server interface {
	// read returns what has come next. With errNoMessage the connection goes on.
	read() ([]*message, error)
	// write sends a message. Over HTTP it lasts until a request's reply has come, or ctx ends.
	write(ctx context.Context, m *message) error
	Close() error
}

// readLine returns a line without its end. Of one that is too long it keeps only
// both ends, where the id is, and returns errTooLong.
func readLine(in *bufio.Reader) (line []byte, err error) {
	const keep = 1024
	var cut error
	for err = bufio.ErrBufferFull; errors.Is(err, bufio.ErrBufferFull); {
		var part []byte
		part, err = in.ReadSlice('\n')
		if line = append(line, part...); len(line) > maxMessage || cut != nil {
			line, cut = slices.Concat(line[:keep], []byte{0}, line[len(line)-keep:]), errTooLong
		}
	}
	if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
		return nil, err
	}
	return bytes.TrimRight(line, "\r\n"), cut
}

// A stream carries one message a line.
type stream struct {
	in  *bufio.Reader
	mu  sync.Mutex
	out io.Writer
}

func newStream(in io.Reader, out io.Writer) *stream {
	return &stream{in: bufio.NewReaderSize(in, 64<<10), out: out}
}

// line returns the next that is not blank.
func (s *stream) line() ([]byte, error) {
	for {
		line, err := readLine(s.in)
		if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) > 0 || err != nil {
			return line, err
		}
	}
}

func (s *stream) read() ([]*message, error) {
	line, err := s.line()
	if err != nil && !errors.Is(err, errTooLong) {
		return nil, err
	}
	found, skipped := salvage(line)
	if err != nil {
		skipped = err
	}
	if skipped != nil {
		return found, fmt.Errorf("%w: %w", errNoMessage, skipped)
	}
	return found, nil
}

func (s *stream) write(_ context.Context, m *message) error {
	line := append(m.encode(), '\n')
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.out.Write(line)
	return err
}
