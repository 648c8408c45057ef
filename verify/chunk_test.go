package verify

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/receipt"
)

// Whichever key was guessed ahead, only the key that the replay names counts.
func TestChunkFollowsAChangeOfKey(t *testing.T) {
	oldKey, newKey := forge.Key("old"), forge.Key("new")
	old, next := forge.Genesis("", oldKey, time.Time{}).Key, forge.Genesis("", newKey, time.Time{}).Key
	l := forge.New(oldKey, receipt.Receipt{}, receipt.Receipt{Kind: "rotation", Key: next})
	l.Key = newKey
	l.Append(receipt.Receipt{})
	l.Key = oldKey
	l.Append(receipt.Receipt{})
	for _, guess := range []string{old, next} {
		var c chunk
		c.read(newScanner(bytes.NewReader(l.Export())), maxAhead)
		c.parse()
		c.checkSignatures(guess, 0)
		for i, key := range []string{old, old, next, next} {
			if got, want := c.signed(i, key), i < 3; got != want {
				t.Errorf("receipt %d: signed is %t", i, got)
			}
		}
	}
}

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
			var o object
			if taken++; o.scan(data) != n || o.depth != 0 || o.broken || o.newlines != 0 {
				t.Fatalf("%q was cut at %d", data, n)
			}
		}
	}
	if taken < 1000 {
		t.Errorf("only %d took the short cut", taken)
	}
}
