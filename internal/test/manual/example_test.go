package manual_test

import (
	"context"
	"fmt"
	"os"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// The README's lines, run twice.
func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "counterfoil")
	defer func() { _ = os.RemoveAll(dir) }()
	created, err := chain.Create(ctx, dir, nil)
	if err != nil {
		panic(err)
	}
	_ = created.Close()
	charge := func(context.Context, string) (string, error) {
		fmt.Println("charging")
		return "ch_1", nil
	}

	for range 2 {
		log, err := chain.Open(ctx, dir, nil) // made once, by chain.Create or `counterfoil init`
		if err != nil {
			panic(err)
		}
		answer, err := log.Do(ctx, chain.Intent{
			Agent: "billing", Type: "payment.send", Scope: "invoice:1042", ID: "invoice-1042",
			Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Payee: "acme"}, // in cents
		}, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			id, err := charge(ctx, a.IdempotencyKey) // chain.Failed(err) if surely nothing was paid
			return chain.Outcome{ProviderID: id}, err
		})
		fmt.Println(answer.Status, err, log.Close())
	}
	// Output:
	// charging
	// PROCEED <nil> <nil>
	// SKIP <nil> <nil>
}
