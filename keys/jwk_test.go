package keys_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
)

func TestJWKNamesMatchByExactCase(t *testing.T) {
	x := func(name string) string {
		return base64.RawURLEncoding.EncodeToString(forge.Key(name)[ed25519.SeedSize:])
	}
	jwk := func(second string) []byte {
		return fmt.Appendf(nil, `{"kty":"OKP","crv":"Ed25519","x":%q,%q:%q}`, x("first"), second, x("second"))
	}
	if found, err := keys.ParsePublic(jwk("X")); err != nil || base64.RawURLEncoding.EncodeToString(found[0].Key) != x("first") {
		t.Errorf("got %v, %v; want the key in x", found, err)
	}
	if found, err := keys.ParsePublic(jwk("x")); err == nil {
		t.Errorf("two members x gave %v", found)
	}
}
