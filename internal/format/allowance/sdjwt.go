package allowance

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/go-jose/go-jose/v4"
)

// readSDJWT returns the claims of an SD-JWT (RFC 9901) with its disclosures put
// in place. Key binding is between the holder and a merchant, and is not read.
func readSDJWT(token string, jwk []byte) (claims map[string]any, err error) {
	if strings.Contains(token, "~~") {
		return nil, errors.New("this is a chain of SD-JWTs; give the one that holds the mandate")
	}
	parts := strings.Split(token, "~")
	payload, err := openJWT(parts[0], jwk)
	if err != nil {
		return nil, err
	}
	if err := decode(payload, &claims); err != nil {
		return nil, err
	}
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
		sum := sha256.Sum256([]byte(part))
		pending[base64.RawURLEncoding.EncodeToString(sum[:])] = disclosure
	}
	if pending.reveal(claims); len(pending) > 0 {
		return nil, errors.New("a disclosure does not belong to the SD-JWT, or has been changed")
	}
	return delegated(claims)
}

func openJWT(token string, jwk []byte) ([]byte, error) {
	signed, err := jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.ES256, jose.ES384, jose.ES512, jose.EdDSA})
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
		for member := range maps.Values(v) {
			d.reveal(member)
		}
	}
}
