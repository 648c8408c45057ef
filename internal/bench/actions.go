package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// An export is a log in a file, with what it must verify to.
type export struct {
	path              string
	key               keys.Public
	actions, receipts int64
}

// actionRate makes new payments in a new log for d, and then exports it.
func actionRate(ctx context.Context, dir string, callers int, d time.Duration, by way) (rate float64, out export, err error) {
	log, err := chain.Create(ctx, dir, nil)
	if err != nil {
		return 0, out, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	through, stop, err := by(ctx, log, dir)
	if err != nil {
		return 0, out, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	var group errgroup.Group
	var next atomic.Int64
	began := time.Now()
	for range callers {
		group.Go(func() error {
			return new(tally).repeat(ctx, d, 1, func() error { return pay(ctx, through, next.Add(1)) })
		})
	}
	if err := group.Wait(); err != nil {
		return 0, out, err
	}
	rate = float64(next.Load()) / time.Since(began).Seconds()

	out = export{path: dir + ".jsonl", actions: next.Load(), receipts: 1 + 2*next.Load()}
	if out.key, err = log.Key(ctx); err != nil {
		return 0, out, err
	}
	f, err := os.Create(out.path)
	if err != nil {
		return 0, out, err
	}
	return rate, out, errors.Join(log.Export(ctx, f), f.Close())
}

// pay guards the nth payment, to a provider that answers at once.
func pay(ctx context.Context, log *chain.Log, n int64) error {
	invoice, amount := strconv.FormatInt(n, 10), strconv.FormatInt(1000+n%9000, 10)
	answer, err := log.Do(ctx, chain.Intent{
		Agent: "billing", Type: "payment.send", Scope: "invoice:" + invoice, ID: "pay-" + invoice, Tagged: true,
		Args:    map[string]any{"invoice": n, "description": "Invoice " + invoice, "payment_method": "pm_card_visa", "confirm": true},
		Payment: &receipt.Payment{Amount: amount, Currency: "USD", Provider: "stripe", Payee: "acct_" + strconv.FormatInt(n%500, 10)},
		Context: receipt.Context{
			Task: "run-" + strconv.FormatInt(n/10, 10), Step: "pay", Tool: "stripe", ToolVersion: "1.0.0",
			Operation: "payment_intents.create", Policy: "spending", PolicyVersion: "3",
		},
	}, func(_ context.Context, a chain.Answer) (chain.Outcome, error) {
		id := "pi_" + a.IdempotencyKey[:24]
		return chain.Outcome{
			ProviderID: id, Confirmed: receipt.Confirmed{Amount: amount, Currency: "USD", Fee: "30"},
			Result: []byte(`{"id":"` + id + `","object":"payment_intent","amount":` + amount + `,"currency":"usd","status":"succeeded"}`),
		}, nil
	})
	if err == nil && answer.Status != chain.Proceed {
		return fmt.Errorf("payment %d was answered %s, and so did not run", n, string(answer.Status))
	}
	return err
}

// syncRate measures the disk, which bounds a lone caller.
func syncRate(ctx context.Context, path string, d time.Duration) (float64, error) {
	f, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	var syncs tally
	block := make([]byte, 1<<10)
	err = syncs.repeat(ctx, d, 1, func() error {
		_, err := f.Write(block)
		return errors.Join(err, f.Sync())
	})
	return syncs.rate(), errors.Join(err, f.Close())
}
