package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/verify"
)

// verified is enough receipts that most actions leave the verifier's memory, and
// few enough for several passes.
const verified = 100_000

// An export is a log in a file, with what it must verify to.
type export struct {
	path     string
	key      keys.Public
	receipts int64
}

func (r *run) verifyRow(ctx context.Context) error {
	dir, _, err := r.longLog(ctx, min(verified, r.small))
	if err != nil {
		return err
	}
	return r.scratch(func(path string) error {
		e := export{path: path}
		if err := withLog(ctx, dir, func(log *chain.Log, size int64) error { return e.write(ctx, log, size) }); err != nil {
			return err
		}
		return r.compareVerifiers(ctx, e)
	})
}

func (e *export) write(ctx context.Context, log *chain.Log, size int64) (err error) {
	e.receipts = size
	if e.key, err = log.Key(ctx); err != nil {
		return err
	}
	f, err := os.Create(e.path)
	if err != nil {
		return err
	}
	return errors.Join(log.Export(ctx, f), f.Sync(), f.Close())
}

func (r *run) compareVerifiers(ctx context.Context, e export) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	message := new(wire.Entry).Message()
	signature := ed25519.Sign(private, message)
	signatureOnly := func() error {
		if !ed25519.Verify(public, message, signature) {
			return errors.New("a good signature was refused")
		}
		return nil
	}
	whole := func() error { return e.verify(ctx) }

	var bare, one, two tally
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for slice := r.duration / turns; err == nil && min(bare.spent, one.spent, two.spent) < r.duration; {
		runtime.GC()
		runtime.GOMAXPROCS(1)
		err = one.repeat(ctx, slice, e.receipts, whole)
		err = errors.Join(err, bare.repeat(ctx, one.spent-bare.spent, 1, signatureOnly))
		runtime.GOMAXPROCS(2)
		if two.spent < one.spent {
			err = errors.Join(err, two.repeat(ctx, one.spent-two.spent, e.receipts, whole))
		}
	}
	if err == nil {
		r.compare("Full verification, one core", "a bare `crypto/ed25519` loop", "%.0f/s", one.rate(), bare.rate(), atLeast(2.5))
		r.compare("Full verification, two cores", "one core", "%.0f/s", two.rate(), one.rate(), noTarget)
	}
	return err
}

func (e *export) verify(ctx context.Context) error {
	f, err := os.Open(e.path)
	if err != nil {
		return err
	}
	report, err := verify.Read(ctx, f, verify.Options{Keys: []keys.Public{e.key}})
	if err == nil && report.Receipts != e.receipts {
		err = fmt.Errorf("the log has %d receipts, but its export has %d", e.receipts, report.Receipts)
	}
	return errors.Join(err, f.Close())
}
