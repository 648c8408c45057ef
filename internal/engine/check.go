package engine

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// Checked counts what a check compared.
type Checked struct {
	Receipts int64 `json:"receipts"`
	Records  int64 `json:"records"`
	Bodies   int64 `json:"bodies"`
}

// maxSuspects is how many records may differ before a check looks for the cause.
const maxSuspects = 4096

// A checker is a draft in a temporary file, to compare with a live log.
//
// The log may move on meanwhile. So a record that differs is only a suspect, and
// is cleared if one of the newer receipts gives it the very value that was read.
type checker struct {
	Checked
	log      keeper
	replay   *replay
	records  *spill.Map
	keys     spill.List
	listed   bool // keys is complete
	suspects map[string][]byte
}

func (c *checker) Get(_ context.Context, key string) ([]byte, error) { return c.records.Get(key) }

func (c *checker) Commit(_ context.Context, b *store.Batch) error {
	for key, value := range b.State {
		if !c.listed {
			if old, err := c.records.Get(key); err != nil {
				return err
			} else if old == nil {
				c.keys.Add(key)
			}
		}
		if c.records.Put(key, value); bytes.Equal(c.suspects[key], value) {
			delete(c.suspects, key)
		}
	}
	return nil
}

// Check verifies the receipts, and compares the log's records and bodies with them.
func (l *Log) Check(ctx context.Context) (_ Checked, err error) {
	kept, ok := l.backend.(keeper)
	if !ok {
		return Checked{}, errNeedsStore
	}
	c := &checker{log: kept, records: spill.New(), suspects: map[string][]byte{}}
	defer c.records.Close()
	defer c.keys.Close()
	if c.replay, err = newReplay(ctx, c); err == nil {
		err = c.catchUp(ctx)
	}
	if c.listed = true; err == nil {
		err = c.compareAll(ctx)
	}
	if err == nil {
		err = c.seekStrays(ctx)
	}
	if err == nil {
		err = c.judgeSuspects(ctx)
	}
	if code := wire.Code(err); code != "" && code != "unsupported" {
		err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return c.Checked, err
}

func (c *checker) catchUp(ctx context.Context) error {
	live, err := askHead.at(ctx, c.log, time.Time{}, none{})
	if err != nil {
		return err
	}
	err = eachEntry(ctx, c.log, c.replay.state.Head.Size, live.Size, func(e *wire.Entry) error {
		if err := c.replay.add(ctx, e); err != nil {
			return err
		}
		bodies, err := bodiesBeside(ctx, c.log, e)
		c.Receipts, c.Bodies = c.Receipts+1, c.Bodies+int64(len(bodies))
		if err == nil && len(c.suspects) > 0 {
			err = c.replay.flush(ctx)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.replay.flush(ctx)
}

// store returns that of a log in a database, or nil for a folder.
func (c *checker) store() store.Store {
	if w, ok := c.log.(*writer); ok {
		return w.Store
	}
	return nil
}

// compareAll reads a shared store's records many at a time. One that differs is read
// again, since the receipts may have caught up past it meanwhile.
func (c *checker) compareAll(ctx context.Context) error {
	shared, ok := c.store().(store.Shared)
	if !ok {
		return c.keys.Each(func(key string) error { return c.compare(ctx, key) })
	}
	var keys []string
	flush := func() error {
		values, err := shared.GetMany(ctx, keys)
		for i := 0; i < len(keys) && err == nil; i++ {
			if want, unread := c.records.Get(keys[i]); unread == nil && bytes.Equal(values[i], want) {
				c.Records++
			} else {
				err = c.compare(ctx, keys[i])
			}
		}
		keys = keys[:0]
		return err
	}
	err := c.keys.Each(func(key string) error {
		if keys = append(keys, key); len(keys) < 512 {
			return nil
		}
		return flush()
	})
	if err != nil {
		return err
	}
	return flush()
}

func (c *checker) compare(ctx context.Context, key string) error {
	want, err := c.records.Get(key)
	if err != nil {
		return err
	}
	got, err := c.log.Get(ctx, key)
	if c.Records++; err != nil || bytes.Equal(got, want) {
		return err
	}
	if c.suspects[key] = got; len(c.suspects) < maxSuspects {
		return nil
	}
	return c.judgeSuspects(ctx)
}

// A keyLister is a store that others can add records to. A folder is not one: it
// refuses a record that its index does not know.
type keyLister interface {
	Keys(ctx context.Context, fn func(key string) error) error
}

// seekStrays makes a suspect of each record that no receipt so far implies.
func (c *checker) seekStrays(ctx context.Context) error {
	lister, ok := c.store().(keyLister)
	if !ok {
		return nil
	}
	return lister.Keys(ctx, func(key string) error {
		if implied, err := c.records.Get(key); err != nil || implied != nil || strings.HasPrefix(key, stampPrefix) {
			return err
		}
		return c.compare(ctx, key)
	})
}

func (c *checker) judgeSuspects(ctx context.Context) error {
	if len(c.suspects) == 0 {
		return nil
	}
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	for key := range c.suspects {
		return fmt.Errorf("%w: the record %s is not what the receipts imply (records found wrong: %d)", store.ErrDamaged, rules.KeyName(key), len(c.suspects))
	}
	return nil
}
