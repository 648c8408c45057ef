package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// maxOutput bounds what is kept of a program's stdout, and of its stderr.
const maxOutput = 1 << 20

// ErrNoAnswer marks a program that hung, crashed or printed nothing.
var ErrNoAnswer = errors.New("no answer")

// A Program is another implementation, started once for each question.
type Program struct {
	Command string // for the system's shell
	Timeout time.Duration
	Stderr  string // from the last question
}

// Answer runs the program on one question.
func (p *Program) Answer(ctx context.Context, question []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	var stdout, stderr head
	cmd := shellCommand(ctx, p.Command)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(string(question)+"\n"), &stdout, &stderr
	cmd.WaitDelay = time.Second // a child that it left behind may hold the pipes open
	err := cmd.Run()
	p.Stderr = strings.TrimSpace(string(stderr))
	// A verifier's own exit codes, up to 3, are no crash.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() >= 1 && exit.ExitCode() <= 3 || errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	// PowerShell and some runtimes start their output with a byte order mark.
	answer := bytes.TrimSpace(bytes.TrimPrefix(stdout, []byte("\xef\xbb\xbf")))
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("%w within %v", ErrNoAnswer, p.Timeout)
	case err != nil:
		return nil, fmt.Errorf("%w: the program ended with %w", ErrNoAnswer, err)
	case len(answer) == 0:
		return nil, fmt.Errorf("%w: the program printed nothing, and ended with %v", ErrNoAnswer, cmd.ProcessState)
	}
	return answer, nil
}

// A head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
