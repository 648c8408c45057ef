package foreign

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

var agentReceipts = format{
	name: "agent-receipts", title: "Agent Receipts",
	marks: [][]string{{"credentialSubject"}},
	start: func(f *file) checker { return &credentialChain{file: f, current: f.ring.trusted} },
}

const credentialProof = "Ed25519Signature2020"

type credentialChain struct {
	*file
	current    []keys.Public // the auditor's, until one of them hands over to another
	id, issuer string
	previous   string // the hash of the last receipt
	excerpt    bool
	terminal   bool
}

func (c *credentialChain) next(receipt jsonval.Object) error {
	proof, subject := receipt.Child("proof"), receipt.Child("credentialSubject")
	if !isObject(subject.Get("chain")) {
		return wire.Fault("malformed", "this credential is no Agent Receipt: it has no credentialSubject.chain")
	}
	if proof.Text("type") != credentialProof {
		return wire.Fault("bad_signature", "proof.type must be %s", credentialProof)
	}
	signed := credentialBytes(receipt)
	signer, err := c.ring.check(c.current, signed, multibase(proof.Text("proofValue")))
	if err != nil {
		return err
	}
	if err := c.link(subject.Child("chain"), receipt.Child("issuer").Text("id")); err != nil {
		return err
	}
	c.previous = taggedSum(signed)
	if subject.Has("keyRotation") {
		return c.rotate(subject.Child("keyRotation"), signer)
	}
	return nil
}

// credentialBytes returns what is signed and hashed. It leaves out null members at
// every depth: the format counts them as absent, all but the first link.
func credentialBytes(receipt jsonval.Object) []byte {
	var tree any
	_ = json.Unmarshal(jsonval.Encode(receipt.Without("proof")), &tree) // parseReceipt has checked it
	dropNulls(tree)
	signed := jsonval.AsObject(jsonval.Encode(tree))
	if chain := signed.Child("credentialSubject").Child("chain"); chain != nil && !chain.Has("previous_receipt_hash") {
		signed = signed.Put("credentialSubject.chain.previous_receipt_hash", nil)
	}
	return canonical(signed)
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

func (c *credentialChain) link(chain jsonval.Object, issuer string) error {
	if c.passed == 0 {
		sequence, _ := number(chain, "sequence")
		c.id, c.issuer = chain.Text("chain_id"), issuer
		c.excerpt = !c.listed && sequence > 1 && chain.Text("previous_receipt_hash") != ""
	}
	switch {
	case c.id == "":
		return wire.Fault("malformed", "chain_id is missing")
	case c.excerpt:
	case c.terminal:
		return wire.Fault("trailing_data", "nothing may follow a terminal receipt")
	case chain.Text("chain_id") != c.id:
		return wire.Fault("bad_link", "the receipt is of another chain: %.64q, not %.64q", chain.Text("chain_id"), c.id)
	case issuer != c.issuer:
		return wire.Fault("bad_link", "the issuer changes from %.64q to %.64q", c.issuer, issuer)
	case !isNumber(chain, "sequence", c.passed+1):
		return wire.Fault("bad_sequence", "the sequence should be %d: a receipt was dropped, added or moved", c.passed+1)
	case chain.Text("previous_receipt_hash") != c.previous || c.previous == "" && chain.Has("previous_receipt_hash"):
		return wire.Fault("bad_link", "previous_receipt_hash is not the hash of the receipt before")
	}
	c.terminal = chain.Is("terminal", "true")
	return nil
}

// rotate follows a hand-over. The new key is trusted because the old one signed it.
func (c *credentialChain) rotate(event jsonval.Object, signer ed25519.PublicKey) error {
	next := multibase(event.Text("new_public_key"))
	switch {
	case event.Text("new_algorithm") != "ed25519":
		return wire.Fault("unsupported", "the chain moves to a key of the algorithm %.32q; only ed25519 is known", event.Text("new_algorithm"))
	case event.Text("signed_with") != "old" || signer != nil && event.Text("old_key_fingerprint") != taggedSum(signer):
		return wire.Fault("bad_receipt", "the key rotation is not signed by the key that it retires")
	case sig.CheckKey(next) != nil || event.Text("new_key_fingerprint") != taggedSum(next):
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
