package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

const payer = "billing"

// invoices start from the clock, so that a resumed log never meets one twice.
var (
	firstInvoice = time.Now().UnixMicro()
	invoices     atomic.Int64
)

// payment returns an intent that no log has seen.
func payment(agent string) chain.Intent {
	n := firstInvoice + invoices.Add(1)
	invoice := strconv.FormatInt(n, 10)
	return chain.Intent{
		Agent: agent, Type: "payment.send", Scope: "invoice:" + invoice, ID: "pay-" + invoice, Tagged: true,
		Args: map[string]any{"invoice": n, "description": "Invoice " + invoice, "payment_method": "pm_card_visa", "confirm": true},
		Payment: &receipt.Payment{
			Amount: strconv.FormatInt(1000+n%9000, 10), Currency: "USD", Provider: "stripe", Payee: "acct_" + strconv.FormatInt(n%500, 10),
		},
		Context: receipt.Context{
			Task: "run-" + strconv.FormatInt(n/10, 10), Step: "pay", Tool: "stripe", ToolVersion: "1.0.0",
			Operation: "payment_intents.create", Policy: "spending", PolicyVersion: "3",
		},
	}
}

// provide is a provider that answers at once.
func provide(in *chain.Intent) chain.Outcome {
	id, amount := "pi_"+in.ID, in.Payment.Amount
	return chain.Outcome{
		ProviderID: id, Confirmed: receipt.Confirmed{Amount: amount, Currency: "USD", Fee: "30"},
		Result: []byte(`{"id":"` + id + `","object":"payment_intent","amount":` + amount + `,"currency":"usd","status":"succeeded"}`),
	}
}

func guard(ctx context.Context, log *chain.Log, in chain.Intent) error {
	answer, err := log.Do(ctx, in, func(context.Context, chain.Answer) (chain.Outcome, error) { return provide(&in), nil })
	if err == nil && answer.Status != chain.Proceed {
		return fmt.Errorf("%s was answered %s, and so did not run", in.ID, string(answer.Status))
	}
	return err
}

// payments drives a new log, and checks that it holds every action that was counted.
func payments(ctx context.Context, log, through *chain.Log, callers int, d time.Duration) (load, error) {
	l, err := drive(ctx, callers, d, func(ctx context.Context) error { return guard(ctx, through, payment(payer)) })
	if err != nil {
		return l, err
	}
	head, err := (*engine.Log)(log).Head(ctx)
	if err == nil && (head.Succeeded != l.done || head.Size != 1+2*l.done) {
		err = fmt.Errorf("%d actions ran, but the log has %d successes in %d receipts", l.done, head.Succeeded, head.Size)
	}
	return l, err
}

func withNewLog(ctx context.Context, place string, opts *chain.Options, fn func(*chain.Log) error) error {
	log, err := chain.Create(ctx, place, opts)
	if err != nil {
		return err
	}
	return errors.Join(fn(log), log.Close())
}

func (r *run) inFolder(ctx context.Context, name string, callers int, by way) (load, error) {
	return r.once(name, func() (l load, err error) {
		err = r.scratch(func(dir string) error {
			err := withNewLog(ctx, dir, nil, func(log *chain.Log) error {
				through, stop, err := by(ctx, log, dir)
				if err != nil {
					return err
				}
				l, err = payments(ctx, log, through, callers, r.duration)
				return errors.Join(err, stop())
			})
			if err == nil {
				l.bytes, err = folderSize(dir)
			}
			return err
		})
		return l, err
	})
}

func (r *run) library(ctx context.Context, callers int) (load, error) {
	return r.inFolder(ctx, "Actions, "+crowd(callers), callers, direct)
}

func crowd(callers int) string {
	if callers == 1 {
		return "1 caller"
	}
	return fmt.Sprint(callers, " callers")
}

func (r *run) callersRow(ctx context.Context) error {
	lone, err := r.library(ctx, 1)
	if err != nil {
		return err
	}
	many, err := r.library(ctx, 64)
	if err == nil {
		r.compare("Guarded actions, 64 callers", "1 caller", "%.0f/s", many.rate(), lone.rate(), noTarget)
	}
	return err
}
