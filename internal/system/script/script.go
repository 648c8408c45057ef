// Package script runs a command line that the user gave, with the system's shell.
package script

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"time"
)

// Run gives a command its stdin and more variables, and returns up to limit bytes each of stdout
// and stderr. The end of ctx kills it. It has succeeded even if a child that it left
// behind still holds its output open.
func Run(ctx context.Context, line string, stdin []byte, limit int, env ...string) (stdout, stderr []byte, err error) {
	out, messages := &head{room: limit}, &head{room: limit}
	cmd := command(ctx, line)
	cmd.Env = append(cmd.Environ(), env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(stdin), out, messages, time.Second
	if err = cmd.Run(); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	return out.data, messages.data, err
}

// A head keeps the start of what is written to it.
type head struct {
	data []byte
	room int
}

func (h *head) Write(p []byte) (int, error) {
	h.data = append(h.data, p[:min(len(p), h.room-len(h.data))]...)
	return len(p), nil
}
