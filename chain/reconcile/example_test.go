package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/receipt"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// tempLog returns a new log, and a function that removes it.
func tempLog(opts *chain.Options) (*chain.Log, func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	log, err := chain.Create(context.Background(), dir, opts)
	check(err)
	return log, func() { _, _ = log.Close(), os.RemoveAll(dir) }
}

var invoice = chain.Intent{Agent: "billing", Type: "payment.send", Scope: "invoice:1042", Tagged: true,
	Payment: &receipt.Payment{Amount: "4200", Currency: "USD", Provider: "bank"}}

// The bank takes a transfer, and its reply is lost. The retry finds the transfer.
func Example() {
	transfers := map[string][]reconcile.Record{} // the bank's, by their tags
	bank := reconcile.Provider{Name: "bank", FlightTime: time.Hour,
		Find: func(_ context.Context, queries []reconcile.Query) (found []reconcile.Evidence, _ error) {
			for _, q := range queries {
				found = append(found, reconcile.Evidence{Records: transfers[q.FirstKey]})
			}
			return found, nil
		}}
	log, remove := tempLog(&chain.Options{Reconcile: reconcile.New(bank).OnClaim})
	defer remove()

	pay := func(_ context.Context, a chain.Answer) (chain.Outcome, error) {
		transfers[a.FirstKey] = append(transfers[a.FirstKey],
			reconcile.Record{ID: "tr_7", State: receipt.Succeeded, Confirmed: receipt.Confirmed{Amount: "4200", Currency: "USD"}})
		return chain.Outcome{}, os.ErrDeadlineExceeded
	}
	_, err := log.Do(context.Background(), invoice, pay)
	fmt.Println(err != nil)
	answer, err := log.Do(context.Background(), invoice, pay)
	fmt.Println(answer.ProviderID, err)
	// Output:
	// true
	// tr_7 <nil>
}

// A 429 is a definite failure, so the retry proceeds, under the same key.
func ExampleTransport() {
	keys := map[string]int{}
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		keys[r.Header.Get("Idempotency-Key")]++
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	log, remove := tempLog(nil)
	defer remove()

	for range 2 {
		answer, _ := log.Do(context.Background(), invoice, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
			client := &http.Client{Transport: &reconcile.Transport{Key: a.IdempotencyKey}}
			req, err := http.NewRequestWithContext(ctx, http.MethodPost, bank.URL, nil)
			check(err)
			res, err := client.Do(req)
			if err != nil {
				return chain.Outcome{}, err
			}
			return chain.Outcome{}, res.Body.Close()
		})
		fmt.Println("attempt", answer.Attempt)
	}
	bank.Close()
	fmt.Println("keys:", len(keys))
	// Output:
	// attempt 1
	// attempt 2
	// keys: 1
}
