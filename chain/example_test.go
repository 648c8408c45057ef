package chain_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

func ExampleLog_Do() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "counterfoil")
	defer func() { _ = os.RemoveAll(dir) }()
	ledger, err := chain.Create(ctx, dir, nil) // once; after that, chain.Open
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = ledger.Close() }()

	invoice := chain.Intent{
		Agent: "billing-bot", Type: "payment.send", Scope: "invoice:1042",
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Payee: "acme"},
	}
	for range 2 {
		answer, err := ledger.Do(ctx, invoice, func(_ context.Context, a chain.Answer) (chain.Outcome, error) {
			fmt.Println("charging with key", a.IdempotencyKey)
			return chain.Outcome{ProviderID: "ch_1", Result: []byte("paid")}, nil
		})
		fmt.Println(answer.Status, string(answer.Result), err)
	}
	// Output:
	// charging with key 9eb1591a9da366233742d0f7c9e8eaf6
	// PROCEED paid <nil>
	// SKIP paid <nil>
}
