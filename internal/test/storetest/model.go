package storetest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A Model is what a store must hold after some batches.
type Model struct {
	Lines  [][]byte
	State  map[string][]byte // nil for a key that was removed
	Bodies []store.Body
}

// Apply records a batch.
func (m *Model) Apply(b *store.Batch) {
	if m.State == nil {
		m.State = map[string][]byte{"never set": nil}
	}
	m.Lines = append(m.Lines, b.Lines...)
	maps.Copy(m.State, b.State)
	for i, old := range m.Bodies {
		if slices.Contains(b.Erase, old.Ref) {
			m.Bodies[i].Data = nil
		}
		if m.Bodies[i].Data != nil {
			continue
		}
		for _, body := range b.Bodies {
			if body.Ref == old.Ref && body.Digest == old.Digest {
				m.Bodies[i] = body
			}
		}
	}
	m.Bodies = append(m.Bodies, b.Bodies...)
}

// Next returns a batch that depends only on the number of receipts so far, so
// that two processes can agree on a history. Its "head" is the new size.
func (m *Model) Next() *store.Batch {
	size := len(m.Lines)
	rng := rand.New(rand.NewPCG(1, uint64(size)))
	text := func(n int) []byte { return bytes.Repeat(fmt.Appendf(nil, "%016x", rng.Uint64()), n/16+1)[:n] }
	b := &store.Batch{Size: int64(size), State: map[string][]byte{}}
	for i := range 1 + rng.IntN(1+rng.IntN(40)) {
		name := fmt.Sprint("action/", size+i)
		b.Lines = append(b.Lines, text(1+rng.IntN(700)))
		b.State[name] = text(rng.IntN(200))
		b.State[fmt.Sprint("hot/", rng.IntN(20))] = text(rng.IntN(50))
		b.State[fmt.Sprint("hot/", rng.IntN(20))] = nil
		length := rng.IntN(100)
		if (size+i)%200 == 50 {
			length = 70 << 10
		}
		b.Bodies = append(b.Bodies, store.Body{Ref: name, Digest: "digest", Data: text(length)})
	}
	b.State["head"] = fmt.Append(nil, size+len(b.Lines))
	return b
}

// Compare reads everything back. It returns the first answer that was wrong,
// and apart from that the first read that failed.
func (m *Model) Compare(ctx context.Context, s store.Store) (wrong, failed error) {
	judge := func(what string, got, want []byte, err error) {
		if err != nil && failed == nil {
			failed = fmt.Errorf("%s: %w", what, err)
		}
		if err == nil && wrong == nil && (!bytes.Equal(got, want) || (got == nil) != (want == nil)) {
			wrong = fmt.Errorf("%s is %.40q (nil: %t), want %.40q (nil: %t)", what, got, got == nil, want, want == nil)
		}
	}
	for key, want := range m.State {
		got, err := s.Get(ctx, key)
		judge(key, got, want, err)
	}
	for _, body := range m.Bodies {
		got, err := s.Body(ctx, body.Ref, body.Digest)
		judge("the body of "+body.Ref, got, body.Data, err)
	}
	n := 0
	err := s.Receipts(ctx, 0, int64(len(m.Lines)), func(line []byte) error {
		judge(fmt.Sprint("receipt ", n), line, m.Lines[n], nil)
		n++
		return nil
	})
	judge("the number of receipts", fmt.Append(nil, n), fmt.Append(nil, len(m.Lines)), err)
	return wrong, failed
}
