package conformance

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/system/script"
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
	stdout, stderr, ended := script.Run(ctx, p.Command, append(slices.Clip(question), '\n'), maxOutput)
	p.Stderr = strings.TrimSpace(string(stderr))
	// A verifier's own exit codes, up to 3, are no crash.
	exit, exited := errors.AsType[*exec.ExitError](ended)
	crashed := ended != nil && (!exited || exit.ExitCode() < 1 || exit.ExitCode() > 3)
	// PowerShell and some runtimes start their output with a byte order mark.
	answer := bytes.TrimSpace(bytes.TrimPrefix(stdout, []byte("\xef\xbb\xbf")))
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("%w within %v", ErrNoAnswer, p.Timeout)
	case crashed:
		return nil, fmt.Errorf("%w: the program ended with %w", ErrNoAnswer, ended)
	case len(answer) == 0:
		return nil, fmt.Errorf("%w: the program printed nothing, and ended with %w", ErrNoAnswer, cmp.Or(ended, errors.New("exit status 0")))
	}
	return answer, nil
}
