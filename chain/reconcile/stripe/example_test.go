package stripe_test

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

// Stripe charges, and its reply is lost. The retry finds the payment, and skips.
func Example() {
	standIn := stripetest.Start(time.Now)
	defer standIn.Close()
	standIn.Fail(stripetest.ReplyLost)
	ctx, client := context.Background(), stripetest.Client(standIn.URL) // yours is sdk.NewClient(key)
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	r := reconcile.New(stripe.Provider(client))
	log, err := chain.Create(ctx, dir, &chain.Options{Reconcile: r.OnClaim}) // or Open
	if err != nil {
		panic(err)
	}
	defer func() { _ = log.Close() }()

	intent := chain.Intent{Agent: "billing", Type: "payment.send", Scope: "invoice:1042", Tagged: true,
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Provider: "stripe"}}
	params := &sdk.PaymentIntentCreateParams{Amount: sdk.Int64(4200), Currency: sdk.String("usd"),
		Customer: sdk.String("cus_1"), PaymentMethod: sdk.String("pm_1"), Confirm: sdk.Bool(true), OffSession: sdk.Bool(true)}
	for range 2 {
		answer, err := log.Do(ctx, intent, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			return stripe.Send(ctx, a, params, client.V1PaymentIntents.Create)
		})
		fmt.Printf("%q %v\n", answer.ProviderID, err == nil)
	}
	// Output:
	// "" false
	// "pi_1" true
}
