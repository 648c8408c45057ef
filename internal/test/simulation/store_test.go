package simulation

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A database is a log in memory that several writers share, as they would PostgreSQL.
// A folder will not do: the simulation's days pass only while nothing waits on a real clock.
type database struct {
	mu     sync.Mutex
	lines  [][]byte
	state  map[string][]byte
	bodies map[[2]string][]byte
}

// connections holds, by URL, the connection that the next Open gets.
var connections sync.Map

type driver struct{ store.Driver }

func init() { store.Drivers["simulated"] = driver{} }

func (d driver) Build(ctx context.Context, url string, fill func(store.Draft) error) error {
	s, _ := d.Open(ctx, url)
	return fill(s)
}

func (driver) Open(_ context.Context, url string) (store.Store, error) {
	c, _ := connections.Load(url)
	return c.(*connection), nil
}

// A connection is one process's way to the database.
type connection struct {
	*database
	process *process
}

var errCommit = errors.New("the commit failed, or its answer was lost")

func (c *connection) Get(_ context.Context, key string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state[key], c.process.err()
}

func (c *connection) Body(_ context.Context, ref, digest string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bodies[[2]string{ref, digest}], c.process.err()
}

func (c *connection) Receipts(_ context.Context, from, to int64, fn func([]byte) error) error {
	c.mu.Lock()
	lines := c.lines[from:to]
	c.mu.Unlock()
	for _, line := range lines {
		if err := fn(line); err != nil {
			return err
		}
	}
	return c.process.err()
}

func (c *connection) Commit(_ context.Context, b *store.Batch) error {
	time.Sleep(time.Millisecond) // so that racing requests interleave
	if err := c.process.step("before a commit"); err != nil {
		return err
	}
	if c.process.world.strikes("commits lost", 0.01) {
		return errCommit
	}
	if err := c.apply(b); err != nil {
		return err
	}
	if c.process.world.strikes("commits saved but reported as failed", 0.01) {
		return errCommit
	}
	return c.process.step("after a commit")
}

func (d *database) apply(b *store.Batch) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if b.Size != int64(len(d.lines)) {
		return store.ErrStale
	}
	for _, line := range b.Lines {
		d.lines = append(d.lines, append([]byte(nil), line...))
	}
	maps.Copy(d.state, b.State)
	for _, body := range b.Bodies {
		d.bodies[[2]string{body.Ref, body.Digest}] = body.Data
	}
	return nil
}

func (c *connection) Reload(context.Context) error { return c.process.err() }

func (c *connection) Confirm(context.Context) error { return c.process.err() }

func (c *connection) Close() error { return nil }

// It is a store.Shared, whose lock is only for fairness.

func (c *connection) GetMany(ctx context.Context, keys []string) (values [][]byte, err error) {
	for _, key := range keys {
		value, _ := c.Get(ctx, key)
		values = append(values, value)
	}
	return values, c.process.err()
}

func (c *connection) Lock(context.Context) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return int64(len(c.lines)), c.process.err()
}

func (c *connection) Unlock() {}
