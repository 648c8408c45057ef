package stripe_test

import (
	"context"
	"fmt"
	"log"
	"os"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/receipt"
)

// If the process dies after Stripe has charged, the next run finds the payment and skips.
func Example() {
	ctx, client := context.Background(), sdk.NewClient(os.Getenv("STRIPE_API_KEY"))
	r := reconcile.New(stripe.Provider(client))
	guard, err := chain.Open(ctx, "/var/lib/counterfoil", &chain.Options{Reconcile: r.OnClaim})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = guard.Close() }()

	intent := chain.Intent{Agent: "billing", Type: "payment.send", Scope: "invoice:1042", Tagged: true,
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Provider: "stripe"}}
	answer, err := guard.Do(ctx, intent, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
		params := &sdk.PaymentIntentCreateParams{Amount: sdk.Int64(4200), Currency: sdk.String("usd"),
			Customer: sdk.String("cus_1"), PaymentMethod: sdk.String("pm_1"), Confirm: sdk.Bool(true), OffSession: sdk.Bool(true)}
		return stripe.Send(ctx, a, params, client.V1PaymentIntents.Create)
	})
	fmt.Println(answer.ProviderID, err)
}
