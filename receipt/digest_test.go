package receipt_test

import (
	"encoding/json"
	"testing"

	"github.com/counterfoil/counterfoil/receipt"
)

func TestDigestRefusesWhatItWouldLose(t *testing.T) {
	for _, v := range []any{json.Number("1.000000000000000001"), json.RawMessage(`[9007199254740993.0]`), struct{ to string }{"ann"}} {
		if digest, err := receipt.Digest(v); err == nil {
			t.Errorf("%s has the digest %s", v, digest)
		}
	}
}
