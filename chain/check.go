package chain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/inside"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// maxSuspects is how many records may differ before a check looks for the cause.
const maxSuspects = 4096

// A checker is a draft in a temporary file, to compare with a live log.
//
// The log may move on meanwhile. So a record that differs is only a suspect, and
// is cleared if one of the newer receipts gives it the very value that was read.
type checker struct {
	inside.Checked
	log      *Log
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

// check verifies the receipts, and compares the log's records and bodies with them.
func (l *Log) check(ctx context.Context) (_ inside.Checked, err error) {
	if l.service != nil {
		return inside.Checked{}, errNeedsStore
	}
	c := &checker{log: l, records: spill.New(), suspects: map[string][]byte{}}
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
		err = fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return c.Checked, err
}

func (c *checker) catchUp(ctx context.Context) error {
	live, err := c.log.state(ctx)
	if err != nil {
		return err
	}
	err = eachEntry(ctx, c.log.backend, c.replay.state.Head.Size, live.Head.Size, func(e *wire.Entry) error {
		if err := c.replay.add(ctx, e); err != nil {
			return err
		}
		bodies, err := bodiesBeside(ctx, c.log.backend, e)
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
	if w, ok := c.log.backend.(*writer); ok {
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
	got, err := c.log.backend.Get(ctx, key)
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
		return fmt.Errorf("%w: the record %s is not what the receipts imply (records found wrong: %d)", ErrDamaged, rules.KeyName(key), len(c.suspects))
	}
	return nil
}

// repair rebuilds a log's state from its receipts, if they verify and reach its
// head. It needs no key, and no other process may have the log open.
func repair(ctx context.Context, place string, o *Options) (out inside.Rebuilt, err error) {
	fill := func(old store.Remains, draft store.Draft) error {
		return replayInto(ctx, draft, &out, func(p *replay) error {
			if err := p.salvage(ctx, old); err != nil {
				return err
			}
			return extendsAll(p.state, p.losses, o.Checkpoints)
		})
	}
	builder, err := builderOf(place)
	if builder != nil {
		err = builder.Rebuild(ctx, place, fill)
	} else if err == nil {
		err = disk.Rebuild(ctx, place, fill)
	}
	return out, err
}

// salvage replays what remains of a log. It leaves out a body that is damaged.
func (p *replay) salvage(ctx context.Context, old store.Remains) error {
	if old.Size() == 0 {
		return fmt.Errorf("%w: it has no receipts", ErrDamaged)
	}
	return old.Receipts(ctx, 0, old.Size(), func(line []byte) error {
		e, err := parseStored(bytes.Clone(line))
		if err != nil {
			return err
		}
		var bodies [][]byte
		for _, digest := range digestsOf(&e.Receipt) {
			data, err := old.Body(ctx, shelf(e), digest)
			if err != nil && !errors.Is(err, ErrDamaged) {
				return err
			} else if data != nil && canon.Sum(data) == digest {
				bodies = append(bodies, data)
			}
		}
		return p.add(ctx, e, bodies...)
	})
}
