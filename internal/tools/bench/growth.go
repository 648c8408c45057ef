package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// samples is how many of a log's actions are drawn, from all through it.
const samples = 50_000

// An aged log is a long one, with the time that each operation has taken on it.
type aged struct {
	log   *chain.Log
	size  int64
	refs  []string
	times [len(operations)]tally
}

var operations = [...]struct {
	name string
	do   func(ctx context.Context, log *chain.Log, ref string) error
}{
	{"A claim and its outcome", func(ctx context.Context, log *chain.Log, _ string) error { return guard(ctx, log, payment(payer)) }},
	{"A look-up", func(ctx context.Context, log *chain.Log, ref string) error {
		_, err := log.Action(ctx, ref)
		return err
	}},
	{"A proof", func(ctx context.Context, log *chain.Log, ref string) error {
		_, err := log.Prove(ctx, ref, nil)
		return err
	}},
}

func (r *run) growthRow(ctx context.Context) error {
	if r.large == 0 {
		return fmt.Errorf("%w: give -large 10000000", errNotRun)
	}
	smallDir, _, err := r.longLog(ctx, r.small)
	if err != nil {
		return err
	}
	largeDir, _, err := r.longLog(ctx, r.large)
	if err != nil {
		return err
	}
	return withAged(ctx, smallDir, func(small *aged) error {
		return withAged(ctx, largeDir, func(large *aged) error { return r.compareAged(ctx, small, large) })
	})
}

func withAged(ctx context.Context, dir string, fn func(*aged) error) error {
	return withLog(ctx, dir, func(log *chain.Log, size int64) error {
		a := &aged{log: log, size: size}
		for range min(samples, size) {
			seq := 1 + rand.N(size-1)
			err := (*engine.Log)(log).Entries(ctx, seq, seq+1, func(e *wire.Entry) error {
				a.refs = append(a.refs, e.Receipt.Ref)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return fn(a)
	})
}

func (r *run) compareAged(ctx context.Context, small, large *aged) error {
	slice := r.duration / turns
	for i, op := range operations {
		for range turns {
			for _, a := range []*aged{small, large} {
				if err := a.times[i].repeat(ctx, slice, 1, func() error { return op.do(ctx, a.log, a.refs[rand.N(len(a.refs))]) }); err != nil {
					return err
				}
			}
		}
		r.compare(fmt.Sprintf("%s, at %d receipts", op.name, large.size), fmt.Sprint("the same at ", small.size),
			"%.3f ms", large.times[i].millis(), small.times[i].millis(), noTarget)
	}
	return nil
}
