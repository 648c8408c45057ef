package foreign

import (
	"crypto/ed25519"
	"encoding/hex"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

// A keyring holds the auditor's keys. A key from the file is tried only when
// there are none, and then the file cannot pass.
type keyring struct {
	trusted []keys.Public
	signers []string // the keys that signed, if the auditor gave any
	skipped int64    // signatures for which there was no key
}

// check returns the key among candidates that signed, or nil if there are none to try.
func (r *keyring) check(candidates []keys.Public, message, signature []byte) (ed25519.PublicKey, error) {
	if len(signature) != ed25519.SignatureSize {
		return nil, wire.Fault("bad_signature", "the signature is missing, or is not 64 bytes in this format's encoding")
	}
	if len(candidates) == 0 && len(r.trusted) == 0 {
		r.skipped++
		return nil, nil
	}
	i := slices.IndexFunc(candidates, func(k keys.Public) bool { return sig.Verify(k.Key, message, signature) })
	if i < 0 {
		return nil, wire.Fault("bad_signature", "the signature does not match: the receipt was changed, or another key signed it")
	}
	if signer := hex.EncodeToString(candidates[i].Key); len(r.trusted) > 0 && !slices.Contains(r.signers, signer) {
		r.signers = append(r.signers, signer)
	}
	return candidates[i].Key, nil
}

func where(all []keys.Public, keep func(keys.Public) bool) []keys.Public {
	return slices.DeleteFunc(slices.Clone(all), func(k keys.Public) bool { return !keep(k) })
}

// orNil drops the bytes that a decoder returns along with an error.
func orNil(decoded []byte, err error) []byte {
	if err != nil {
		return nil
	}
	return decoded
}
