// Outage stands in for Stripe, and for a bank at /transfers, on the port that it is given.
// With a second argument it first fills the log with 200 payments whose outcomes were lost
// an hour ago. Without, the log gets one success at each provider.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	then := time.Now().Add(-time.Hour)
	log := must(chain.Open(context.Background(), os.Getenv("COUNTERFOIL_LOG"), &chain.Options{Clock: func() time.Time { return then }}))
	stripe, transfers := stripetest.Start(time.Now), map[string][]any{}
	outage := len(os.Args) > 2
	for i := range 200 {
		if !outage && i%120 != 0 {
			continue
		}
		// Of each 20: 12 were paid, one with another amount, 5 were not, and 2 have no tag.
		provider, amount, kind := "stripe", int64(1000+i), i%20
		if i >= 120 {
			provider = "bank"
		}
		a := must(log.Claim(context.Background(), chain.Intent{Agent: "billing", Type: "payment.send", Scope: fmt.Sprint("invoice:", i), Tagged: kind < 18,
			Payment: &receipt.Payment{Amount: fmt.Sprint(amount), Currency: "USD", Provider: provider}}))
		if !outage {
			must(log.Settle(context.Background(), a.Claim, chain.Outcome{Status: receipt.Succeeded}))
		}
		if kind == 12 {
			amount--
		}
		if kind <= 12 && provider == "stripe" {
			stripe.Add(stripetest.Object{Amount: amount, Ref: a.Ref, Created: then})
		} else if kind <= 12 {
			transfers[a.FirstKey] = []any{map[string]any{"id": fmt.Sprint("tr_", i), "status": "BOOKED", "cents": amount, "currency": "USD"}}
		}
	}
	must(0, log.Close())
	http.Handle("/v1/", stripe)
	http.HandleFunc("/transfers", func(w http.ResponseWriter, r *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"as_of": time.Now(), "transfers": append([]any{}, transfers[r.FormValue("reference")]...)})
	})
	panic(http.ListenAndServe("127.0.0.1:"+os.Args[1], nil))
}
