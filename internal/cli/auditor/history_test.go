package auditor

import (
	"crypto/ed25519"
	"encoding/hex"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
)

func TestARotatedKeyIsShownAsItsOwnerHasIt(t *testing.T) {
	named := func(label string) keys.Public {
		return keys.Public{Name: "shop", Key: ed25519.PublicKey(forge.Key(label)[ed25519.SeedSize:])}
	}
	first, next := named("first"), named("next")
	if got := namedLike(first.String(), hex.EncodeToString(next.Key)); got != next.String() {
		t.Errorf("got %s, want %s", got, next)
	}
}
