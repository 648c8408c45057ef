package receipt_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

func sum(s string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(s))) }

// The expected bytes are spelled out here, apart from the encoder.
func TestDigestsFollowTheSpecification(t *testing.T) {
	in := receipt.Intent{Agent: "é 1", Type: "50%", Scope: "a\tb#c", Payment: &receipt.Payment{Amount: "4200", Currency: "USD"}}
	fingerprint := sum(`{"action_type":"50%","agent_id":"é 1","payment":{"amount":"4200","currency":"USD"},"scope":"a\tb#c"}`)
	if got := in.Fingerprint(); got != fingerprint {
		t.Errorf("fingerprint %s, want %s", got, fingerprint)
	}
	want := sum(`{"action_type":"50%25","agent_id":"%C3%A9 1","scope":"a%09b#c#` + fingerprint + `","timestamp":"2026-05-23T00:00:00.007Z"}`)
	first := time.Date(2026, 5, 23, 2, 0, 0, 7_999_999, time.FixedZone("", 7200))
	if got, err := in.Preimage(first).Ref(); got != want {
		t.Errorf("action_ref %s, %v; want %s", got, err, want)
	}
	for declines, want := range []string{fingerprint[:32], sum(fingerprint + ":1")[:32], sum(fingerprint + ":2")[:32]} {
		if got := receipt.IdempotencyKey(fingerprint, declines); got != want {
			t.Errorf("key after %d declines: %s, want %s", declines, got, want)
		}
	}
}

func ExampleDigest() {
	a, _ := receipt.Digest(map[string]any{"sku": "A-1", "quantity": 2})
	b, _ := receipt.Digest(json.RawMessage(`{ "sku": "A-1", "quantity": 2.0 }`))
	_, err := receipt.Digest(json.RawMessage(`{"order": 9007199254740993}`))
	fmt.Println(a == b)
	fmt.Println(err)
	// Output:
	// true
	// at $.order: the integer 9007199254740993 is beyond 2^53-1 and would be rounded; write it as a string
}
