// Audit makes a log of three months, with the export of May and a bank's statement of June.
// With an argument, it adds a payment of July to that log.
package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/audittest"
	"github.com/counterfoil/counterfoil/receipt"
)

func main() {
	write := quarter
	if len(os.Args) > 1 {
		write = july
	}
	if err := write(os.Getenv("COUNTERFOIL_LOG")); err != nil {
		panic(err)
	}
}

func quarter(dir string) error {
	q := audittest.Write(dir, 1, false)
	return errors.Join(q.Close(), os.WriteFile("may.jsonl", q.Exports[1], 0o600), os.WriteFile("bank.csv", q.Statement, 0o600))
}

func july(dir string) error {
	ctx := context.Background()
	log, err := chain.Open(ctx, dir, &chain.Options{Clock: func() time.Time { return time.Date(2026, 7, 2, 0, 0, 0, 0, time.UTC) }})
	if err != nil {
		return err
	}
	_, err = log.Do(ctx, chain.Intent{Agent: "buyer", Type: "payment.send", Scope: "july", ID: "july",
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Payee: "acme"}},
		func(context.Context, chain.Answer) (chain.Outcome, error) {
			return chain.Outcome{ProviderID: "tr_july"}, nil
		})
	return errors.Join(err, log.Close())
}
