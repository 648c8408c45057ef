package manual_test

import (
	"context"
	"fmt"
	"os"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

// The lines of the README and docs/agents/go.md, run twice. Stripe's first reply is lost.
func Example() {
	standIn := stripetest.Start(time.Now)
	defer standIn.Close()
	payment := standIn.Add(stripetest.Object{Amount: 10000})
	standIn.Fail(stripetest.ReplyLost)
	ctx, client := context.Background(), stripetest.Client(standIn.URL)
	dir, _ := os.MkdirTemp("", "counterfoil")
	defer func() { _ = os.RemoveAll(dir) }()
	created, err := chain.Create(ctx, dir, nil)
	if err != nil {
		panic(err)
	}
	_ = created.Close()

	for range 2 {
		log, err := chain.Open(ctx, dir, &chain.Options{Reconcile: reconcile.New(stripe.Provider(client)).OnClaim})
		if err != nil {
			panic(err)
		}
		answer, err := log.Do(ctx, chain.Intent{
			Agent: "support", Type: "refund.send", Scope: "order:7", ID: "refund-7", Tagged: true,
			Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Provider: "stripe"}, // in cents
		}, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			params := &sdk.RefundCreateParams{PaymentIntent: sdk.String("pi_1"), Amount: sdk.Int64(4200)}
			return stripe.Send(ctx, a, params, client.V1Refunds.Create) // sorts Stripe's errors for you
		})
		fmt.Println(answer.Status, err == nil, log.Close())
	}
	standIn.Lock()
	defer standIn.Unlock()
	fmt.Println("refunded:", payment.Refunded)
	// Output:
	// UNKNOWN false <nil>
	// SKIP true <nil>
	// refunded: 4200
}
