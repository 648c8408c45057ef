package chain_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func exampleLog() (l *chain.Log, remove func()) {
	dir, err := os.MkdirTemp("", "counterfoil")
	if err == nil {
		l, err = chain.Create(context.Background(), dir, nil)
	}
	if err != nil {
		log.Fatal(err)
	}
	return l, func() { _ = errors.Join(l.Close(), os.RemoveAll(dir)) }
}

func exampleRefund(order, amount string) chain.Intent {
	return chain.Intent{Agent: "support", Type: "refund.send", Scope: "order:" + order, Payment: &receipt.Payment{Amount: amount, Currency: "EUR"}}
}

func ExampleLog_Claim() {
	ctx := context.Background()
	l, remove := exampleLog()
	defer remove()

	answer, err := l.Claim(ctx, exampleRefund("77", "1500"))
	if err != nil {
		log.Fatal(err) // only PROCEED has a nil error
	}
	_, err = l.Claim(ctx, exampleRefund("77", "1500"))
	fmt.Println("meanwhile, pending:", errors.Is(err, chain.Pending))

	// Send the refund with answer.IdempotencyKey, and then say what came of it.
	action, err := l.Settle(ctx, answer.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: "re_1"})
	fmt.Println(action.State, err)
	// Output:
	// meanwhile, pending: true
	// succeeded <nil>
}

// A timeout blocks the retry until someone has looked at the provider's record.
func ExampleLog_Resolve() {
	ctx := context.Background()
	l, remove := exampleLog()
	defer remove()
	timeOut := func(context.Context, chain.Answer) (chain.Outcome, error) {
		return chain.Outcome{}, context.DeadlineExceeded
	}
	answer, _ := l.Do(ctx, exampleRefund("77", "1500"), timeOut)
	fmt.Println(answer.Status)

	for action, err := range l.List(ctx, chain.Query{States: []receipt.Status{receipt.Unknown}}) {
		if err == nil {
			_, err = l.Resolve(ctx, action, chain.Outcome{Status: receipt.Succeeded, ProviderID: "re_1", Reason: "it is on the statement"})
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	answer, _ = l.Do(ctx, exampleRefund("77", "1500"), timeOut)
	fmt.Println(answer.Status, answer.ProviderID)
	// Output:
	// UNKNOWN
	// SKIP re_1
}

func ExampleLog_Issue() {
	ctx := context.Background()
	l, remove := exampleLog()
	defer remove()
	if _, err := l.Issue(ctx, receipt.Mandate{Agent: "support", Currency: "EUR", Budget: "2000"}, nil); err != nil {
		log.Fatal(err)
	}
	for _, order := range []string{"77", "78"} {
		answer, _ := l.Claim(ctx, exampleRefund(order, "1500"))
		fmt.Println(answer.Status)
	}
	// Output:
	// PROCEED
	// DENIED
}

func ExampleLog_Export() {
	ctx := context.Background()
	l, remove := exampleLog()
	defer remove()
	key, err := l.Key(ctx) // the auditor gets this once, by a way that they trust
	if err != nil {
		log.Fatal(err)
	}
	var export bytes.Buffer
	if err := l.Export(ctx, &export); err != nil {
		log.Fatal(err)
	}
	report, err := verify.Read(ctx, &export, verify.Options{Keys: []keys.Public{key}})
	fmt.Println(report.Receipts, err)
	// Output: 1 <nil>
}
