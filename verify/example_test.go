package verify_test

import (
	"context"
	"fmt"
	"log"

	"github.com/counterfoil/counterfoil/fixtures"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/verify"
)

func ExampleRead() {
	// The key must come from the log's owner, not from the file.
	trusted, err := keys.LoadPublic("example.com/kit+4650d7ac+AUDyq7eXbBVnDP3Jd2sH3ziWp6xfty488vQgWnw32I+j")
	if err != nil {
		log.Fatal(err)
	}
	export, err := fixtures.Kit().Open("chain/least.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	report, err := verify.Read(context.Background(), export, verify.Options{Keys: trusted})
	fmt.Println(report.Verdict, report.Receipts, err)
	// Output: valid 3 <nil>
}
