package chain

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
	"github.com/counterfoil/counterfoil/internal/peer"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// lockWait is how long a call waits for a holder that does not answer to let go.
const lockWait = time.Minute

// shared is the backend for a folder that another process held first. It is a
// guest of each holder in turn, until it gets the lock itself. Only the lock
// decides who writes, so there are never two writers.
type shared struct {
	log    *Log
	guest  guest
	holder atomic.Pointer[holder]
	writes writes

	taking sync.Mutex // held to set holder or closed
	closed atomic.Bool
}

// do calls fn with whoever answers for the folder, and again if they go away.
func (s *shared) do(ctx context.Context, fn func(backend) error) error {
	var giveUp time.Time
	for !s.closed.Load() {
		if h := s.holder.Load(); h != nil {
			return fn(h)
		}
		gone := fn(s.guest)
		if !errors.Is(gone, peer.ErrGone) {
			return gone
		}
		giveUp = cmp.Or(giveUp, time.Now().Add(lockWait))
		switch err := s.takeOver(ctx); {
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

func (s *shared) takeOver(ctx context.Context) error {
	s.taking.Lock()
	defer s.taking.Unlock()
	if s.closed.Load() || s.holder.Load() != nil {
		return nil
	}
	h, err := s.log.hold(ctx, s.log.keys.dir)
	if err == nil {
		h.listen()
		s.holder.Store(h)
	}
	return err
}

func (s *shared) claim(ctx context.Context, req *request) (answer Answer, err error) {
	if s.holder.Load() == nil {
		req.ensureSecret()
	}
	err = s.writes.run(ctx, func(ctx context.Context) error {
		return s.do(ctx, func(b backend) (err error) {
			answer, err = b.claim(ctx, req)
			return err
		})
	})
	return answer, err
}

// append sends again the kinds for which that is harmless. For the others, such
// as a finding, it first looks whether the holder that went away had signed it.
func (s *shared) append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (out appended, err error) {
	harmless := slices.Contains(api.AgentsKinds, draft.Kind) || s.holder.Load() != nil
	var sentAt int64 // the log's size when the draft was first sent
	err = s.writes.run(ctx, func(ctx context.Context) error {
		return s.do(ctx, func(b backend) (err error) {
			if !harmless {
				state, err := rules.Load(func(key string) ([]byte, error) { return b.Get(ctx, key) })
				if err != nil {
					return err
				}
				sentAt = cmp.Or(sentAt, state.Head.Size)
				if out, err = s.signed(ctx, b, state, sentAt, draft); err != nil || out.Receipt.Kind != "" {
					return err
				}
			}
			out, err = b.append(ctx, draft, bodies)
			return err
		})
	})
	return out, err
}

// signed returns the receipt that a draft became at or after from, if it became one.
func (s *shared) signed(ctx context.Context, b backend, state *rules.State, from int64, draft *receipt.Receipt) (out appended, err error) {
	content := func(r *receipt.Receipt) []byte { return canon.Without(r, "v", "seq", "prev", "time") }
	want := content(draft)
	err = eachEntry(ctx, b, from, state.Head.Size, func(e *wire.Entry) error {
		if e.Receipt.Kind == draft.Kind && bytes.Equal(content(&e.Receipt), want) {
			out.Receipt = e.Receipt
		}
		return nil
	})
	if err == nil && out.Receipt.Ref != "" {
		out.Action, err = state.Action(out.Receipt.Ref, s.log.opts.now())
	}
	return out, err
}

// reconcile stands in for Options.Reconcile: this process's own, then the holder's.
func (s *shared) reconcile(ctx context.Context, log *Log, ref string) (err error) {
	if log.reconcile != nil {
		err = log.reconcile(ctx, log, ref)
	}
	if s.holder.Load() == nil {
		_, holders := s.guest.call(ctx, visit{Call: "reconcile", Ref: ref}, 0)
		err = cmp.Or(err, holders)
	}
	return err
}

func (s *shared) read(ctx context.Context, fn func(backend) ([]byte, error)) (data []byte, err error) {
	err = s.do(ctx, func(b backend) (err error) {
		data, err = fn(b)
		return err
	})
	return data, err
}

func (s *shared) checkpoint(ctx context.Context) ([]byte, error) {
	return s.read(ctx, func(b backend) ([]byte, error) { return b.checkpoint(ctx) })
}

func (s *shared) Get(ctx context.Context, key string) ([]byte, error) {
	return s.read(ctx, func(b backend) ([]byte, error) { return b.Get(ctx, key) })
}

func (s *shared) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return s.read(ctx, func(b backend) ([]byte, error) { return b.Body(ctx, ref, digest) })
}

func (s *shared) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	return s.do(ctx, func(b backend) error {
		return b.Receipts(ctx, from, to, func(line []byte) error {
			from++ // where the next holder goes on
			return fn(line)
		})
	})
}

func (s *shared) Close() error {
	s.writes.finish()
	s.taking.Lock()
	s.closed.Store(true)
	s.taking.Unlock()
	err := s.guest.Close()
	if h := s.holder.Load(); h != nil {
		err = h.Close()
	}
	return err
}
