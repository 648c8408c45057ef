// Pay uses the library from a module of its own: it pays one invoice, verifies the
// log's export, and prints the result. Each charge is a line in "charges".
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func main() {
	ctx := context.Background()
	ledger, err := chain.Open(ctx, os.Getenv("COUNTERFOIL_LOG"), nil)
	must(err)
	answer, err := ledger.Do(ctx, chain.Intent{
		Agent: "billing", Type: "payment.send", Scope: "invoice:1042",
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD"},
	}, charge)
	must(err)

	var export bytes.Buffer
	must(ledger.Export(ctx, &export))
	key, err := ledger.Key(ctx)
	must(err)
	_, err = verify.Read(ctx, &export, verify.Options{Keys: []keys.Public{key}})
	must(err)
	must(ledger.Close())
	fmt.Printf("%s\n", answer.Result)
}

func charge(_ context.Context, a chain.Answer) (chain.Outcome, error) {
	charges, err := os.OpenFile("charges", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	must(err)
	fmt.Fprintln(charges, a.IdempotencyKey)
	return chain.Outcome{Result: []byte("ch_1")}, charges.Close()
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
