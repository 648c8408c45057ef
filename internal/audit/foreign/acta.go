package foreign

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

var acta = format{
	name: "acta", title: "ScopeBlind/Acta",
	marks: [][]string{{"payload", "signature"}},
	start: func(f *file) checker { return &actaChain{file: f, carried: bundledKeys(f.wrapper)} },
}

type actaChain struct {
	*file
	carried  map[string][]keys.Public
	previous string // the digest of the last receipt, whole
	linked   bool   // a link has been seen, so every later receipt needs one
	excerpt  bool
}

// bundledKeys returns one key for each kid in an audit bundle.
func bundledKeys(bundle jsonval.Object) map[string][]keys.Public {
	byID := map[string][]keys.Public{}
	for _, member := range jsonval.Parts(bundle.Child("verification").Get("signing_keys")) {
		jwk := jsonval.AsObject(member)
		byID[jwk.Text("kid")] = []keys.Public{{Key: orNil(base64.RawURLEncoding.DecodeString(jwk.Text("x")))}}
	}
	return byID
}

func (c *actaChain) next(receipt jsonval.Object) error {
	if !isObject(receipt.Get("payload")) {
		return wire.Fault("malformed", "the payload must be a JSON object")
	}
	signed, signature := receipt.Child("payload"), receipt.Child("signature")
	if !isObject(receipt.Get("signature")) { // the older form, which signs all but the signature
		signed = receipt.Without("signature")
		signature = jsonval.Object{{Name: "alg", Value: receipt.Get("algorithm")}, {Name: "kid", Value: receipt.Get("kid")}, {Name: "sig", Value: receipt.Get("signature")}}
	} else {
		c.noteUnsigned(receipt.Without("payload", "signature"))
	}
	if err := c.checkSignature(signed, signature); err != nil {
		return err
	}
	link := cmp.Or(signed.Text("previousReceiptHash"), receipt.Child("payload").Text("previousReceiptHash"))
	if err := c.link(strings.TrimPrefix(link, "sha256:")); err != nil {
		return err
	}
	c.previous = canon.Sum(canonical(receipt))
	return nil
}

func (c *actaChain) checkSignature(signed, signature jsonval.Object) error {
	if alg := signature.Text("alg"); alg != "EdDSA" && !strings.EqualFold(alg, "ed25519") {
		if alg == "ES256" || strings.HasPrefix(alg, "ML-DSA") {
			return wire.Fault("unsupported", "the algorithm %.32q cannot be checked; EdDSA can", alg)
		}
		return wire.Fault("bad_signature", "the algorithm must be EdDSA, not %.32q", alg)
	}
	kid := signature.Text("kid")
	candidates := where(c.ring.trusted, func(k keys.Public) bool { return k.Name == kid || k.Name == "" })
	if len(c.ring.trusted) == 0 {
		candidates = c.carried[kid]
	} else if len(candidates) == 0 {
		return wire.Fault("wrong_key", "none of your keys has the receipt's kid, %.100q", kid)
	}
	_, err := c.ring.check(candidates, canonical(signed), orNil(hex.DecodeString(signature.Text("sig"))))
	return err
}

func (c *actaChain) link(digest string) error {
	has := strings.Trim(digest, "0") != ""
	switch {
	case c.passed == 0 && has && c.listed && !c.wrapped: // a bundle may cover a period
		return wire.Fault("bad_link", "the first receipt links to an earlier one, which is missing")
	case c.passed == 0:
		c.excerpt = has
	case has && digest != c.previous:
		return wire.Fault("bad_link", "previousReceiptHash is not the hash of the whole receipt before")
	case has != c.linked && (c.linked || c.passed > 1):
		return wire.Fault("bad_link", "some receipts have a previousReceiptHash and others have none")
	}
	c.linked = has
	return nil
}

func (c *actaChain) finish() ([]string, error) {
	gaps := []string{"whether receipts were dropped from the end: the format does not mark the last"}
	if !c.linked && c.passed > 1 {
		gaps[0] = "whether receipts were dropped, repeated or reordered: these have no links"
	}
	if c.excerpt {
		gaps = append(gaps, "the earlier receipts, to which the first one here links")
	}
	if c.wrapped {
		gaps = append(gaps, "the bundle's other members, such as its time range and anchors")
	}
	return gaps, nil
}
