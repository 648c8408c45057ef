package main

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/counterfoil/counterfoil/internal/wire"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// rounds is how often the three measurements take turns, so that a passing load
// on the machine falls on them all.
const rounds = 3

// rates are checks a second: of bare signatures, and of receipts on one core and on all.
type rates struct{ bare, one, all float64 }

func verifyRates(ctx context.Context, log export, d time.Duration) (rates, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return rates{}, err
	}
	message := new(wire.Entry).Message()
	signature := ed25519.Sign(private, message)
	signatureOnly := func() error {
		if !ed25519.Verify(public, message, signature) {
			return errors.New("a good signature was refused")
		}
		return nil
	}
	whole := func() error { return log.verify(ctx) }

	var bare, one, all tally
	cores := runtime.GOMAXPROCS(0)
	for range rounds {
		runtime.GC()
		runtime.GOMAXPROCS(1)
		err := errors.Join(bare.repeat(ctx, d/rounds, 1, signatureOnly), one.repeat(ctx, d/rounds, log.receipts, whole))
		runtime.GOMAXPROCS(cores)
		if err = errors.Join(err, all.repeat(ctx, d/rounds, log.receipts, whole)); err != nil {
			return rates{}, err
		}
	}
	return rates{bare.rate(), one.rate(), all.rate()}, nil
}

func (e export) verify(ctx context.Context) error {
	f, err := os.Open(e.path)
	if err != nil {
		return err
	}
	report, err := verify.Read(ctx, f, verify.Options{Keys: []keys.Public{e.key}})
	if succeeded := report.Actions[receipt.Succeeded]; err == nil && (succeeded != e.actions || report.Receipts != e.receipts) {
		err = fmt.Errorf("%d actions ran, but the export has %d successes in %d receipts", e.actions, succeeded, report.Receipts)
	}
	return errors.Join(err, f.Close())
}
