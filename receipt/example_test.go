package receipt_test

import (
	"fmt"

	"github.com/counterfoil/counterfoil/receipt"
)

// The key for the provider follows from the intent, and changes only after a decline.
func ExampleIdempotencyKey() {
	in := receipt.Intent{Agent: "billing", Type: "payment.send", Scope: "invoice:1042",
		Payment: &receipt.Payment{Amount: "4200", Currency: "USD"}}
	first := receipt.IdempotencyKey(in.Fingerprint(), 0)
	fmt.Println(first == in.Fingerprint()[:32], first == receipt.IdempotencyKey(in.Fingerprint(), 1))
	// Output: true false
}
