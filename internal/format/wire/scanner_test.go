package wire

import (
	"math/rand/v2"
	"testing"
)

// The scanner's short cut must end each object where the long way would.
func TestPlainLineAgreesWithScan(t *testing.T) {
	random, taken := rand.New(rand.NewPCG(1, 1)), 0
	pieces := []string{`{`, `}`, `}`, `"a":{`, `"`, `"b"`, `:`, `,`, `[`, ` `, `\`, `\"`, `"}"`, "\n"}
	for range 100_000 {
		data := []byte("{")
		for range random.IntN(10) {
			data = append(data, pieces[random.IntN(len(pieces))]...)
		}
		data = append(data, '\n')
		if n := plainLine(data); n > 0 {
			var o nesting
			if taken++; o.scan(data) != n || o.depth != 0 || o.broken || o.newlines != 0 {
				t.Fatalf("%q was cut at %d", data, n)
			}
		}
	}
	if taken < 1000 {
		t.Errorf("only %d took the short cut", taken)
	}
}
