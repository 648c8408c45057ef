package attention

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"github.com/counterfoil/counterfoil/internal/endpoint"
)

const sendTime = 15 * time.Second

// A Channel carries a JSON message to a person.
type Channel struct {
	Name string
	send func(ctx context.Context, message []byte) error
}

// Webhook posts to a URL, which may hold a secret: no error quotes it.
func Webhook(url string) (Channel, error) {
	to, err := endpoint.Parse(url)
	return Channel{"webhook", func(ctx context.Context, message []byte) error {
		status, reply, err := to.Post(ctx, "", "application/json", message, 1<<20)
		if err == nil && status/100 != 2 {
			err = fmt.Errorf("%s answered %d: %s", to, status, to.Quote(string(reply)))
		}
		return err
	}}, err
}

// Command runs a shell command, with the message on its stdin and nowhere else.
func Command(line string) Channel {
	return Channel{"command", func(ctx context.Context, message []byte) error {
		cmd := exec.CommandContext(ctx, "/bin/sh", "-c", line)
		if runtime.GOOS == "windows" {
			cmd = exec.CommandContext(ctx, "cmd", "/C", line)
		}
		var said opening
		cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(message), &said, time.Second
		// It has succeeded even if a child that it left behind still holds stderr.
		if err := cmd.Run(); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
			return fmt.Errorf("the command failed: %w: %s", err, bytes.TrimSpace(said))
		}
		return nil
	}}
}

// An opening keeps the start of what is written to it.
type opening []byte

func (o *opening) Write(p []byte) (int, error) {
	*o = append(*o, p[:min(len(p), 200-len(*o))]...)
	return len(p), nil
}
