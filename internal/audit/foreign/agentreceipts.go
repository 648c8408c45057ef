package foreign

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

var agentReceipts = format{
	name: "agent-receipts", title: "Agent Receipts",
	claims: func(has func(string) bool) bool { return has("credentialSubject") },
	start:  func(f *file) checker { return &credentialChain{file: f, current: f.ring.trusted} },
}

const credentialProof = "Ed25519Signature2020"

type credentialChain struct {
	*file
	current    []keys.Public // the auditor's, until one of them hands over to another
	id, issuer string
	previous   any // the hash of the last receipt; nil at first
	excerpt    bool
	terminal   bool
}

func (c *credentialChain) next(receipt object) error {
	proof, subject := receipt.child("proof"), receipt.child("credentialSubject")
	if subject.child("chain") == nil {
		return wire.Fault("malformed", "this credential is no Agent Receipt: it has no credentialSubject.chain")
	}
	if proof.text("type") != credentialProof {
		return wire.Fault("bad_signature", "proof.type must be %s", credentialProof)
	}
	signed := credentialBytes(receipt)
	signer, err := c.ring.check(c.current, signed, multibase(proof.text("proofValue")))
	if err != nil {
		return err
	}
	if err := c.link(subject.child("chain"), receipt.child("issuer").text("id")); err != nil {
		return err
	}
	c.previous = taggedSum(signed)
	if subject.has("keyRotation") {
		return c.rotate(subject.child("keyRotation"), signer)
	}
	return nil
}

// credentialBytes returns what is signed and hashed. It removes null members from
// the receipt: the format counts them as absent, all but the first link.
func credentialBytes(receipt object) []byte {
	dropNulls(map[string]any(receipt))
	if chain := receipt.child("credentialSubject").child("chain"); chain != nil && !chain.has("previous_receipt_hash") {
		chain["previous_receipt_hash"] = nil
	}
	return receipt.without("proof").canonical()
}

func dropNulls(value any) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			dropNulls(element)
		}
	case map[string]any:
		for name, member := range v {
			if dropNulls(member); member == nil {
				delete(v, name)
			}
		}
	}
}

func multibase(s string) []byte {
	encoded, ok := strings.CutPrefix(s, "u")
	if !ok {
		return nil
	}
	return orNil(base64.RawURLEncoding.Strict().DecodeString(encoded))
}

func (c *credentialChain) link(chain object, issuer string) error {
	if c.passed == 0 {
		sequence, _ := chain["sequence"].(float64)
		c.id, c.issuer = chain.text("chain_id"), issuer
		c.excerpt = !c.listed && sequence > 1 && chain.text("previous_receipt_hash") != ""
	}
	switch {
	case c.id == "":
		return wire.Fault("malformed", "chain_id is missing")
	case c.excerpt:
	case c.terminal:
		return wire.Fault("trailing_data", "nothing may follow a terminal receipt")
	case chain.text("chain_id") != c.id:
		return wire.Fault("bad_link", "the receipt is of another chain: %.64q, not %.64q", chain.text("chain_id"), c.id)
	case issuer != c.issuer:
		return wire.Fault("bad_link", "the issuer changes from %.64q to %.64q", c.issuer, issuer)
	case !chain.is("sequence", c.passed+1):
		return wire.Fault("bad_sequence", "the sequence should be %d: a receipt was dropped, added or moved", c.passed+1)
	case chain["previous_receipt_hash"] != c.previous:
		return wire.Fault("bad_link", "previous_receipt_hash is not the hash of the receipt before")
	}
	c.terminal = chain["terminal"] == any(true)
	return nil
}

// rotate follows a hand-over. The new key is trusted because the old one signed it.
func (c *credentialChain) rotate(event object, signer ed25519.PublicKey) error {
	next := multibase(event.text("new_public_key"))
	switch {
	case event.text("new_algorithm") != "ed25519":
		return wire.Fault("unsupported", "the chain moves to a key of the algorithm %.32q; only ed25519 is known", event.text("new_algorithm"))
	case event.text("signed_with") != "old" || signer != nil && event.text("old_key_fingerprint") != taggedSum(signer):
		return wire.Fault("bad_receipt", "the key rotation is not signed by the key that it retires")
	case sig.CheckKey(next) != nil || event.text("new_key_fingerprint") != taggedSum(next):
		return wire.Fault("bad_receipt", "the new key is unusable, or does not match its fingerprint")
	}
	c.current = []keys.Public{{Key: next}}
	return nil
}

func (c *credentialChain) finish() ([]string, error) {
	gap := "whether receipts were dropped from the end: the last is not marked terminal"
	if c.excerpt {
		gap = "the rest of the chain: this is one receipt from inside it"
	} else if c.terminal {
		gap = "whether the key holder signed another history too"
	}
	return []string{gap, "that the key is the issuer's, and the proof's own date and method, which are unsigned"}, nil
}
