package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	maxMessage = 64 << 20
	// exitWait is what a server gets to exit by itself, and again after SIGTERM.
	exitWait = 2 * time.Second
)

// A Server is the proxy's connection to an MCP server. The SDK's connections fit.
type Server interface {
	Read(context.Context) (jsonrpc.Message, error)
	Write(context.Context, jsonrpc.Message) error
	Close() error
}

// A stream carries one message a line. Unlike the SDK's it outlives a line that
// is no message, such as the banner that many servers print.
type stream struct {
	lines *bufio.Scanner
	mu    sync.Mutex
	out   io.Writer
}

// errNoMessage is the error for a line that is skipped.
var errNoMessage = errors.New("not one JSON-RPC message")

func newStream(in io.Reader, out io.Writer) *stream {
	return &stream{lines: scanLines(in), out: out}
}

func scanLines(in io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessage)
	// bufio.ScanLines searches a long line from its start after every read.
	searched := 0
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return lines
}

func (s *stream) Read(context.Context) (jsonrpc.Message, error) {
	for s.lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(s.lines.Bytes(), []byte("\ufeff")))
		if len(line) == 0 {
			continue
		}
		if line[0] == '[' {
			return nil, fmt.Errorf("%w: batches are not supported", errNoMessage)
		}
		if !json.Valid(line) { // the SDK would ignore what follows a first value
			return nil, fmt.Errorf("%w: %q", errNoMessage, line[:min(len(line), 80)])
		}
		msg, err := jsonrpc.DecodeMessage(bytes.Clone(line))
		if err != nil {
			return nil, fmt.Errorf("%w: %.200s", errNoMessage, err.Error())
		}
		return msg, nil
	}
	if errors.Is(s.lines.Err(), bufio.ErrTooLong) {
		return nil, errors.New("a message is past the limit of 64 MiB")
	}
	return nil, cmp.Or(s.lines.Err(), io.EOF)
}

func (s *stream) Write(_ context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	return s.writeLine(data)
}

func (s *stream) writeLine(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.out.Write(append(data, '\n'))
	return err
}

// A process is a server that we started.
type process struct {
	*stream
	cmd       *exec.Cmd
	stdin     io.Closer
	terminate context.CancelFunc
}

// Start runs a server that speaks on stdin and stdout. It does not inherit our
// variables, which may hold the way into the log.
func Start(words []string, stderr io.Writer) (Server, error) {
	ctx, terminate := context.WithCancel(context.Background())
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "COUNTERFOIL_") })
	cmd.Stderr, cmd.WaitDelay = stderr, exitWait
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	err := cmp.Or(inErr, outErr)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		terminate()
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	return &process{newStream(stdout, stdin), cmd, stdin, terminate}, nil
}

func (p *process) Close() error {
	defer p.terminate()
	_ = p.stdin.Close()
	defer time.AfterFunc(exitWait, p.terminate).Stop()
	return p.cmd.Wait()
}
