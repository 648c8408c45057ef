package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// maxCalls bounds one client's connections; more calls wait their turn.
const maxCalls = 128

// ErrGone means that nobody replied. The call may or may not have taken effect.
var ErrGone = errors.New("the log's holder does not answer on its socket")

// A Client calls whoever holds a folder. It is safe for concurrent use.
type Client struct {
	dir   string
	turns chan struct{}

	mu   sync.Mutex
	idle []*conn
}

// NewClient connects to nothing until the first call.
func NewClient(dir string) *Client { return &Client{dir: dir, turns: make(chan struct{}, maxCalls)} }

// Call sends a message and returns the reply.
func (c *Client) Call(ctx context.Context, call Message) (reply Message, err error) {
	if call.size() > maxMessage {
		return nil, errTooLarge
	}
	select {
	case c.turns <- struct{}{}:
		defer func() { <-c.turns }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	line, err := c.take()
	if err == nil {
		reply, err = c.exchange(ctx, line, call)
	}
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, fmt.Errorf("the process that holds %s has not answered for %v; is it stopped?", c.dir, patience)
	}
	c.HangUp()
	return nil, fmt.Errorf("%w: %w", ErrGone, err)
}

func (c *Client) exchange(ctx context.Context, line *conn, call Message) (reply Message, err error) {
	_ = line.SetDeadline(time.Now().Add(patience))
	spare := context.AfterFunc(ctx, func() { _ = line.Close() })
	if err = line.send(call); err == nil {
		reply, err = line.receive()
	}
	if !spare() || err != nil {
		_ = line.Close()
		return reply, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, line)
	return reply, nil
}

func (c *Client) take() (line *conn, err error) {
	c.mu.Lock()
	if n := len(c.idle); n > 0 {
		line, c.idle = c.idle[n-1], c.idle[:n-1]
	}
	c.mu.Unlock()
	if line != nil {
		return line, nil
	}
	err = withAddress(c.dir, func(address string) error {
		dialed, err := net.Dial("unix", address)
		line = newConn(dialed)
		return err
	})
	return line, err
}

// HangUp closes the connections that are not in use.
func (c *Client) HangUp() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range c.idle {
		_ = line.Close()
	}
	c.idle = nil
}
