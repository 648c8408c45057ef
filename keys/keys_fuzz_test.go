package keys

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"testing"

	"golang.org/x/crypto/ssh"
)

var fuzzKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// A private key that loads signs for its own public half.
func FuzzPrivateKey(f *testing.F) {
	file, _ := Marshal(fuzzKey)
	f.Add(file)
	block, _ := ssh.MarshalPrivateKey(fuzzKey, "")
	f.Add(pem.EncodeToMemory(block))
	f.Fuzz(func(t *testing.T, data []byte) {
		key, err := Parse(data, nil)
		if err != nil {
			return
		}
		signature, err := key.Sign(nil, data, &ed25519.Options{})
		if err != nil || !ed25519.Verify(key.Public().(ed25519.PublicKey), data, signature) {
			t.Fatalf("its signature is bad: %v", err)
		}
	})
}

// A public key that loads is read back as it is shown.
func FuzzPublicKey(f *testing.F) {
	public := fuzzKey.Public().(ed25519.PublicKey)
	authorized, _ := ssh.NewPublicKey(public)
	f.Add(Public{Name: "log", Key: public}.String())
	f.Add("# keys\r\n" + hex.EncodeToString(public) + "\r\n" + string(ssh.MarshalAuthorizedKey(authorized)))
	f.Add(`{"kty":"OKP","crv":"Ed25519","x":"` + base64.RawURLEncoding.EncodeToString(public) + `"}`)
	f.Fuzz(func(t *testing.T, s string) {
		found, err := parsePublic(s)
		for i := 0; err == nil && i < len(found); i++ {
			again, err := parsePublic(found[i].String())
			if err != nil || len(again) != 1 || len(again[0].Key) != ed25519.PublicKeySize || !again[0].Key.Equal(found[i].Key) {
				t.Fatalf("%q is read back as %v, %v", found[i], again, err)
			}
		}
	})
}
