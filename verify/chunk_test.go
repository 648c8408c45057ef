package verify

import (
	"bytes"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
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
		c.read(wire.NewScanner(bytes.NewReader(l.Export())), maxAhead)
		c.parse()
		c.checkSignatures(guess, 0)
		for i, key := range []string{old, old, next, next} {
			if got, want := c.signed(i, key), i < 3; got != want {
				t.Errorf("receipt %d: signed is %t", i, got)
			}
		}
	}
}
