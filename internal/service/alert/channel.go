package alert

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/system/endpoint"
	"github.com/counterfoil/counterfoil/internal/system/script"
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
		if _, said, err := script.Run(ctx, line, message, 200); err != nil {
			return fmt.Errorf("the command failed: %w: %s", err, bytes.TrimSpace(said))
		}
		return nil
	}}
}
