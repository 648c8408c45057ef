package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// lockWait is how long a call waits for a holder that does not answer to let go.
const lockWait = time.Minute

// A follower is the backend for a folder that another process held first. It is a
// guest of each holder in turn, until it gets the lock itself. Only the lock
// decides who writes, so there are never two writers.
type follower struct {
	log    *Log
	guest  *guest
	holder atomic.Pointer[holder]
	writes writes

	taking sync.Mutex // held to set holder or closed
	closed atomic.Bool
}

// do calls fn with whoever answers for the folder, and again if they go away.
func (f *follower) do(ctx context.Context, fn func(keeper) error) error {
	var giveUp time.Time
	for !f.closed.Load() {
		if h := f.holder.Load(); h != nil {
			return fn(h)
		}
		gone := fn(f.guest)
		if !errors.Is(gone, errGone) {
			return gone
		}
		giveUp = cmp.Or(giveUp, time.Now().Add(lockWait))
		switch err := f.takeOver(ctx); {
		case err == nil:
			continue
		case !errors.Is(err, store.ErrLocked):
			return err
		case time.Now().After(giveUp):
			return fmt.Errorf("%w; %s", err, gone.Error())
		}
		select {
		case <-time.After(2*time.Millisecond + rand.N(20*time.Millisecond)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", store.ErrLocked, ctx.Err())
		}
	}
	return errClosed
}

func (f *follower) takeOver(ctx context.Context) error {
	f.taking.Lock()
	defer f.taking.Unlock()
	if f.closed.Load() || f.holder.Load() != nil {
		return nil
	}
	h, err := f.log.hold(ctx)
	if err == nil {
		h.listen()
		f.holder.Store(h)
	}
	return err
}

func (f *follower) claim(ctx context.Context, req *Request) (answer Answer, err error) {
	if f.holder.Load() == nil {
		req.ensureSecret()
	}
	err = f.writes.run(ctx, func(ctx context.Context) error {
		return f.do(ctx, func(b keeper) (err error) {
			answer, err = b.claim(ctx, req)
			return err
		})
	})
	return answer, err
}

// append sends again the kinds for which that is harmless. For the others, such
// as a finding, it first looks whether the holder that went away had signed it.
func (f *follower) append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (out api.Appended, err error) {
	harmless := slices.Contains(api.AgentsKinds, draft.Kind) || f.holder.Load() != nil
	var sentAt int64 // the log's size when the draft was first sent
	err = f.writes.run(ctx, func(ctx context.Context) error {
		return f.do(ctx, func(b keeper) (err error) {
			if !harmless {
				head, err := askHead.at(ctx, b, f.log.Now(), none{})
				if err != nil {
					return err
				}
				sentAt = cmp.Or(sentAt, head.Size)
				if out, err = f.signed(ctx, b, sentAt, head.Size, draft); err != nil || out.Receipt.Kind != "" {
					return err
				}
			}
			out, err = b.append(ctx, draft, bodies)
			return err
		})
	})
	return out, err
}

// signed returns the receipt that a draft became in [from, to), if it became one.
func (f *follower) signed(ctx context.Context, b keeper, from, to int64, draft *receipt.Receipt) (out api.Appended, err error) {
	content := func(r *receipt.Receipt) []byte { return canon.Without(r, "v", "seq", "prev", "time") }
	want := content(draft)
	err = eachEntry(ctx, b, from, to, func(e *wire.Entry) error {
		if e.Receipt.Kind == draft.Kind && bytes.Equal(content(&e.Receipt), want) {
			out.Receipt = e.Receipt
		}
		return nil
	})
	if err == nil && out.Receipt.Ref != "" {
		out.Action, err = askAction.at(ctx, b, f.log.Now(), out.Receipt.Ref)
	}
	return out, err
}

// reconcile stands in for Options.Reconcile: this process's own, then the holder's.
func (f *follower) reconcile(ctx context.Context, log *Log, ref string) (err error) {
	if log.opts.Reconcile != nil {
		err = log.opts.Reconcile(ctx, log, ref)
	}
	if f.holder.Load() == nil {
		err = cmp.Or(err, f.guest.call(ctx, "reconcile", &guestRead{Ref: ref}, new(none)))
	}
	return err
}

// erase may sign an erasure twice if the holder goes away, which is harmless.
func (f *follower) erase(ctx context.Context, drafts []receipt.Receipt) error {
	return f.writes.run(ctx, func(ctx context.Context) error {
		return f.do(ctx, func(b keeper) error { return b.erase(ctx, drafts) })
	})
}

func (f *follower) ask(ctx context.Context, in *inquiry) error {
	return f.do(ctx, func(b keeper) error { return b.ask(ctx, in) })
}

func (f *follower) read(ctx context.Context, fn func(keeper) ([]byte, error)) (data []byte, err error) {
	err = f.do(ctx, func(b keeper) (err error) {
		data, err = fn(b)
		return err
	})
	return data, err
}

func (f *follower) checkpoint(ctx context.Context) ([]byte, error) {
	return f.read(ctx, func(b keeper) ([]byte, error) { return b.checkpoint(ctx) })
}

func (f *follower) Get(ctx context.Context, key string) ([]byte, error) {
	return f.read(ctx, func(b keeper) ([]byte, error) { return b.Get(ctx, key) })
}

func (f *follower) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return f.read(ctx, func(b keeper) ([]byte, error) { return b.Body(ctx, ref, digest) })
}

func (f *follower) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	return f.do(ctx, func(b keeper) error {
		return b.Receipts(ctx, from, to, func(line []byte) error {
			from++ // where the next holder goes on
			return fn(line)
		})
	})
}

func (f *follower) Close() error {
	f.writes.finish()
	f.taking.Lock()
	f.closed.Store(true)
	f.taking.Unlock()
	err := f.guest.Close()
	if h := f.holder.Load(); h != nil {
		err = h.Close()
	}
	return err
}
