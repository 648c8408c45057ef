// Package storetest holds any store.Store to the guarantees of its interface,
// and makes one fail on demand.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A Maker creates a log that holds first, and returns the way to open it.
type Maker func(t *testing.T, first *store.Batch) (open func() store.Store)

// Run tests the stores that create makes.
func Run(t *testing.T, create Maker) {
	for name, test := range map[string]func(*subject){
		"history": history, "ranges": ranges, "edges": edges, "stale": stale,
		"huge": huge, "faults": faults, "readers": readers, "erasure": erasure,
	} {
		t.Run(name, func(t *testing.T) {
			s := &subject{t: t}
			first := s.model.Next()
			s.open = create(t, first)
			s.model.Apply(first)
			s.Store = s.open()
			defer func() { s.must(s.Close()) }()
			test(s)
			s.compare()
			s.reopen()
			s.compare()
		})
	}
}

// A subject is a store under test, with what it ought to hold.
type subject struct {
	store.Store
	t     *testing.T
	model Model
	open  func() store.Store
}

func (s *subject) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) want(err, target error) {
	s.t.Helper()
	if !errors.Is(err, target) {
		s.t.Fatalf("got %v, want %v", err, target)
	}
}

func (s *subject) commit(b *store.Batch) {
	s.t.Helper()
	s.must(s.Commit(s.t.Context(), b))
	s.model.Apply(b)
}

func (s *subject) compare() {
	s.t.Helper()
	s.must(errors.Join(s.model.Compare(s.t.Context(), s.Store)))
}

func (s *subject) reopen() {
	s.must(s.Close())
	s.Store = s.open()
}

func history(s *subject) {
	for i := range 120 {
		s.commit(s.model.Next())
		switch i % 40 {
		case 10:
			s.must(s.Reload(s.t.Context()))
		case 30:
			s.reopen()
		}
	}
}

func ranges(s *subject) {
	for len(s.model.Lines) < 70 {
		s.commit(s.model.Next())
	}
	ctx, size := s.t.Context(), int64(len(s.model.Lines))
	for from := range size {
		for _, to := range []int64{from, from + 1, min(from+19, size)} {
			var got []byte
			s.must(s.Receipts(ctx, from, to, func(line []byte) error { got = append(got, line...); return nil }))
			if !bytes.Equal(got, bytes.Join(s.model.Lines[from:to], nil)) {
				s.t.Fatalf("receipts %d to %d are wrong", from, to)
			}
		}
	}
	s.want(s.Receipts(ctx, 0, size+1, func([]byte) error { return nil }), store.ErrDamaged)
	stop := errors.New("stop")
	s.want(s.Receipts(ctx, 0, size, func([]byte) error { return stop }), stop)
	// A slow export must not hold up the writer.
	s.must(s.Receipts(ctx, 0, 2, func([]byte) error { s.commit(s.model.Next()); return nil }))
}

func edges(s *subject) {
	b := s.model.Next()
	b.Lines = append(b.Lines, bytes.Repeat([]byte("r"), 129<<10), []byte("after"))
	b.State["empty"], b.State["\x00\xff binary"] = []byte{}, []byte{0, 255}
	b.State["large"] = bytes.Repeat([]byte("v"), 750_000)
	b.Bodies = append(b.Bodies,
		store.Body{Ref: "a", Digest: "empty", Data: []byte{}},
		store.Body{Ref: "a", Digest: "bc", Data: []byte("1")},
		store.Body{Ref: "a", Digest: "bc", Data: []byte("1")},
		store.Body{Ref: "ab", Digest: "c", Data: []byte("2")},
		store.Body{Ref: "../a", Digest: "../b", Data: make([]byte, 16<<20)})
	s.commit(b)
	s.model.Bodies = append(s.model.Bodies, store.Body{Ref: "another action", Digest: "bc"})
}

// erasure removes a ref's bodies and no others, and lets one come back afterwards.
func erasure(s *subject) {
	small, large := store.Body{Ref: "a", Digest: "1", Data: []byte("x")}, store.Body{Ref: "a", Digest: "2", Data: make([]byte, 100<<10)}
	for _, step := range []store.Batch{
		{Bodies: []store.Body{small, large, {Ref: "ab", Digest: "1", Data: []byte("y")}}},
		{Erase: []string{"a", "never used"}, Bodies: []store.Body{large}},
		{Bodies: []store.Body{small}},
		{Erase: []string{"a"}},
		{Bodies: []store.Body{small}},
	} {
		b := s.model.Next()
		b.Erase, b.Bodies = step.Erase, append(b.Bodies, step.Bodies...)
		s.commit(b)
		s.compare()
		if scrubber, ok := s.Store.(store.Scrubber); ok && len(step.Bodies) > 0 {
			s.must(scrubber.Scrub(s.t.Context()))
			s.compare()
		}
	}
}

// absent makes the model expect none of what b would have added.
func (s *subject) absent(b *store.Batch) {
	for key := range b.State {
		if _, ok := s.model.State[key]; !ok {
			s.model.State[key] = nil
		}
	}
}

func stale(s *subject) {
	for _, off := range []int64{-1, 1} {
		b := s.model.Next()
		b.Size += off
		s.want(s.Commit(s.t.Context(), b), store.ErrStale)
		s.absent(b)
		s.compare()
	}
	s.commit(s.model.Next())
}

// huge allows a store to refuse a batch, but not to take part of it.
func huge(s *subject) {
	b := s.model.Next()
	for i := range 40 {
		b.State[fmt.Sprint("huge/", i)] = make([]byte, 100<<10)
	}
	if err := s.Commit(s.t.Context(), b); err == nil {
		s.model.Apply(b)
	} else {
		s.want(err, store.ErrTooBig)
		s.absent(b)
	}
	s.compare()
	s.commit(s.model.Next())
}

func faults(s *subject) {
	ctx, f := s.t.Context(), &Faulty{Store: s.Store}
	s.Store = f
	for _, fault := range []Fault{Lost, Saved} {
		f.Fail(2, fault)
		s.commit(s.model.Next())
		b := s.model.Next()
		s.want(s.Commit(ctx, b), ErrInjected)
		s.want(s.Commit(ctx, b), ErrInjected)
		_, err := s.Get(ctx, "head")
		s.want(err, ErrInjected)
		s.must(s.Reload(ctx))
		if s.absent(b); fault == Saved {
			s.model.Apply(b)
		}
		s.compare()
	}
}

// readers checks that a reader sees every acknowledged batch, and each one whole.
func readers(s *subject) {
	var acknowledged atomic.Int64
	var done atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer done.Store(true)
	ctx := s.t.Context()
	for range 2 {
		wg.Go(func() {
			for !done.Load() {
				floor := acknowledged.Load()
				head, err := s.Get(ctx, "head")
				size, _ := strconv.ParseInt(string(head), 10, 64)
				value, getErr := s.Get(ctx, fmt.Sprint("action/", size-1))
				err = errors.Join(err, getErr, s.Receipts(ctx, size-1, size, func([]byte) error { return nil }))
				if err != nil || value == nil || size < floor {
					s.t.Errorf("at size %d (acknowledged: %d): value %q, error %v", size, floor, value, err)
					return
				}
			}
		})
	}
	for range 100 {
		s.commit(s.model.Next())
		acknowledged.Store(int64(len(s.model.Lines)))
	}
}
