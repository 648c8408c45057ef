package allowance

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxChain is more tokens than any delegation needs, and keeps a source short.
const maxChain = 8

// A token is an SD-JWT (RFC 9901).
type token struct {
	jwt, whole string         // the signed part, and that with its disclosures
	payload    string         // the digest of what is signed, which no choice of disclosures changes
	claims     map[string]any // with the disclosures put in place
	content    map[string]any // the mandate that it delegates, or else its claims
}

// readChain reads tokens joined by ~~, each delegated by the holder that the one
// before names. The last is the mandate, and the others are its parents.
func readChain(chain string, jwk []byte) (*Grant, error) {
	encoded := strings.Split(chain, "~~")
	if len(encoded) > maxChain {
		return nil, fmt.Errorf("the chain is past the limit of %d tokens", maxChain)
	}
	var parents []Grant
	var credential receipt.Mandate
	var before *token
	for i := 0; ; i++ {
		t, err := readToken(encoded[i], jwk)
		if err == nil {
			err = t.follows(before)
		}
		if err != nil {
			return nil, numbered(err, i, len(encoded))
		}
		g := &Grant{parents: parents, selective: true}
		g.mark(t.payload)
		switch vct, _ := t.content["vct"].(string); {
		case i == len(encoded)-1:
			if err = g.readLast(t.content); err == nil {
				err = restrict(&g.Mandate, &credential)
			}
			return g, err
		case vct == openType:
			err = g.read(t.content)
			parents = append(parents, *g)
		case i == 0 && t.claims["delegate_payload"] == nil && !strings.HasPrefix(vct, "mandate."):
			readTimes(&reader{t.claims, &err}, &credential) // the user's own credential limits nothing else
		default:
			err = fmt.Errorf("%.64q is not an open payment mandate, so none can be delegated from it", vct)
		}
		if err == nil && jwk != nil {
			jwk, err = t.holder()
		}
		if before = t; err != nil {
			return nil, numbered(err, i, len(encoded))
		}
	}
}

func numbered(err error, i, tokens int) error {
	if tokens == 1 {
		return err
	}
	return fmt.Errorf("token %d of the chain: %w", i+1, err)
}

// follows checks that t is bound to the token before it, or to none if that is nil.
func (t *token) follows(before *token) error {
	whole, jwt := t.claims["sd_hash"], t.claims["issuer_jwt_hash"]
	switch {
	case before == nil && whole == nil && jwt == nil:
		return nil
	case before == nil:
		return errors.New("this SD-JWT is delegated from another, whose limits it does not repeat; give the whole chain, joined by ~~")
	case jwt == nil && whole == hash(before.whole), whole == nil && jwt == hash(before.jwt):
		return nil
	}
	return errors.New("it is not bound to the token before it by sd_hash or issuer_jwt_hash")
}

// holder returns the key that must sign the next token.
func (t *token) holder() ([]byte, error) {
	for _, claims := range []map[string]any{t.content, t.claims} {
		if cnf, _ := claims["cnf"].(map[string]any); cnf["jwk"] != nil {
			return json.Marshal(cnf["jwk"])
		}
	}
	return nil, errors.New("it has no cnf.jwk, so nobody may delegate from it")
}

func hash(part string) string {
	sum := sha256.Sum256([]byte(part))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// readToken passes over a key-binding JWT at the end, which is between the holder and a merchant.
func readToken(encoded string, jwk []byte) (*token, error) {
	parts := strings.Split(encoded, "~")
	payload, err := openJWT(parts[0], jwk)
	if err != nil {
		return nil, err
	}
	var claims map[string]any
	if err := decode(payload, &claims); err != nil {
		return nil, err
	}
	t := &token{jwt: parts[0], whole: encoded + "~", payload: digest(claims), claims: claims}
	if alg, named := claims["_sd_alg"]; named && alg != "sha-256" {
		return nil, fmt.Errorf("the digest algorithm %.40v is not supported", alg)
	}
	pending := disclosures{}
	for _, part := range parts[1:] {
		if part == "" || strings.Contains(part, ".") {
			continue
		}
		var disclosure []any
		data, _ := base64.RawURLEncoding.DecodeString(part)
		if decode(data, &disclosure) != nil {
			return nil, errors.New("a disclosure of the SD-JWT cannot be read")
		}
		pending[hash(part)] = disclosure
	}
	if pending.reveal(claims); len(pending) > 0 {
		return nil, errors.New("a disclosure does not belong to the SD-JWT, or has been changed")
	}
	if err := canon.Check(jsonval.Encode(claims), canon.MaxDepth); err != nil { // disclosures can nest it deeper
		return nil, err
	}
	t.content, err = delegated(claims)
	return t, err
}

func openJWT(jwt string, jwk []byte) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(jwt, []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA})
	if err != nil {
		return nil, fmt.Errorf("the SD-JWT cannot be read: %w", err)
	}
	if jwk == nil {
		return signed.UnsafePayloadWithoutVerification(), nil
	}
	var key jose.JSONWebKey
	if err := key.UnmarshalJSON(jwk); err != nil {
		return nil, fmt.Errorf("the signer's key must be a JWK: %w", err)
	}
	payload, err := signed.Verify(key.Public())
	if err != nil {
		return nil, errors.New("the SD-JWT is not signed by that key")
	}
	return payload, nil
}

// delegated unwraps AP2's delegate_payload, which keeps the times of the token.
func delegated(claims map[string]any) (map[string]any, error) {
	list, wrapped := claims["delegate_payload"].([]any)
	if !wrapped {
		return claims, nil
	}
	var found []map[string]any
	for _, item := range list {
		if inner, ok := item.(map[string]any); ok && inner["vct"] != nil {
			found = append(found, inner)
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("the SD-JWT discloses %d mandates, not one", len(found))
	}
	for _, name := range []string{"nbf", "exp"} {
		if outer, inner := claims[name], found[0][name]; inner == nil && outer != nil {
			found[0][name] = outer
		} else if outer != nil && fmt.Sprint(outer) != fmt.Sprint(inner) {
			return nil, fmt.Errorf("the token and its mandate disagree on %s", name)
		}
	}
	return found[0], nil
}

// disclosures holds, by digest, those that have not yet been put in place.
type disclosures map[string][]any

// take uses each disclosure once, so the claims cannot grow past the input.
func (d disclosures) take(digest any, length int) []any {
	key, _ := digest.(string)
	if disclosure := d[key]; len(disclosure) == length {
		delete(d, key)
		return disclosure
	}
	return nil
}

// reveal leaves the mark of anything that is not disclosed, for the reader to judge.
func (d disclosures) reveal(value any) {
	switch v := value.(type) {
	case []any:
		for i := range v {
			if mark, ok := v[i].(map[string]any); ok {
				if disclosure := d.take(mark["..."], 2); disclosure != nil {
					v[i] = disclosure[1]
				}
			}
			d.reveal(v[i])
		}
	case map[string]any:
		digests, _ := v["_sd"].([]any)
		hidden := false
		for _, digest := range digests {
			if disclosure := d.take(digest, 3); disclosure != nil && v[fmt.Sprint(disclosure[1])] == nil {
				v[fmt.Sprint(disclosure[1])] = disclosure[2]
			} else {
				hidden = true
			}
		}
		if !hidden {
			delete(v, "_sd")
		}
		for _, member := range v {
			d.reveal(member)
		}
	}
}
