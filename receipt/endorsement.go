package receipt

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// An Endorsement is a signature by a key other than the log's: a cosigner's, an
// approver's, an owner's, or the next key's. It sits inside the receipt, where it
// cannot be stripped.
type Endorsement struct {
	Key string `json:"key"` // an Ed25519 public key, in hex
	Sig string `json:"sig"` // in standard base64
}

// Endorse signs a draft for the log with the given name. The signature covers
// every member but seq, prev, time and actor, which the log fills in, so it can
// be made with no access to the log.
func (r *Receipt) Endorse(logName string, key crypto.Signer) error {
	signer, err := sig.NewSigner(key)
	if err != nil {
		return err
	}
	r.V, r.Name = r.Version(), logName
	signature, err := signer.Sign(r.statement())
	if err != nil {
		return err
	}
	r.Endorsement = &Endorsement{hex.EncodeToString(signer.Public()), base64.StdEncoding.EncodeToString(signature)}
	return nil
}

func (r *Receipt) statement() []byte {
	sum := sha256.Sum256(canon.Without(r, "seq", "prev", "time", "actor", "endorsement"))
	return append([]byte("counterfoil endorsement v1\n"), sum[:]...)
}

func (r *Receipt) checkEndorsement() error {
	if !signedBy(r.Endorsement.Key, r.Endorsement.Sig, r.statement()) {
		return &Error{"bad_endorsement", "the endorsement is not a good signature over this " + string(r.Kind)}
	}
	return nil
}

// signedBy checks a signature in base64 under a key in hex.
func signedBy(hexKey, base64Sig string, statement []byte) bool {
	key, _ := hex.DecodeString(hexKey)
	signature, _ := base64.StdEncoding.DecodeString(base64Sig)
	return syntax.IsHex(hexKey, 64) && base64.StdEncoding.EncodeToString(signature) == base64Sig && sig.Verify(key, statement, signature)
}

func checkCosignature(r *Receipt, c *syntax.Checker) {
	c.Hex("outcome", r.Outcome)
	syntax.OneOf(c, "role", r.Role, "counterparty", "reviewer")
}

func checkRotation(r *Receipt, c *syntax.Checker) {
	if r.Endorsement.Key != r.Key {
		c.Failf("a rotation must be endorsed by the new key")
	}
}
