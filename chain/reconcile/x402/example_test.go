package x402_test

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/receipt"
)

func ExamplePayer_Pay() {
	ctx := context.Background()
	provider, err := x402.Provider(os.Getenv("COUNTERFOIL_X402_RPC"))
	if err != nil {
		panic(err)
	}
	log, err := chain.Open(ctx, os.Getenv("COUNTERFOIL_LOG"), &chain.Options{Reconcile: reconcile.New(provider).OnClaim})
	if err != nil {
		panic(err)
	}
	defer func() { _ = log.Close() }()

	payer := x402.Payer{Log: log, Sign: func(_ context.Context, digest [32]byte, _ []byte) ([]byte, error) {
		return key.Sign(digest), nil // your wallet
	}}
	req, err := http.NewRequest(http.MethodGet, "https://seller.example/reports/7", nil)
	if err != nil {
		panic(err)
	}
	intent := chain.Intent{Agent: "buyer", Type: "report.buy", Scope: "report-7", Tagged: true, Payment: &receipt.Payment{
		Provider: "x402", Amount: "1000", Currency: os.Getenv("ASSET"), Payee: payee, Payer: key.Address().String()}}
	answer, err := log.Do(ctx, intent, func(ctx context.Context, a chain.Answer) (chain.Outcome, error) {
		return payer.Pay(ctx, a, req)
	})
	fmt.Println(string(answer.Result), err)
}
