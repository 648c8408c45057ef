package keys

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// jwk is a JSON Web Key (RFC 8037) or, if it has Keys, a set of them.
type jwk struct {
	Type    string `json:"kty"`
	Curve   string `json:"crv"`
	ID      string `json:"kid"`
	Public  string `json:"x"`
	Private string `json:"d"`
	Keys    []jwk  `json:"keys"`
}

// cutJWK reads the key or the set at the start of s, and returns what follows it.
// Names match by exact case and none may repeat, or we could trust another key than
// the one that other programs, and the auditor, read in it.
func cutJWK(s string) (keys []Public, rest string, err error) {
	var value jwk
	decoder := jsontext.NewDecoder(strings.NewReader(s))
	if err := json.UnmarshalDecode(decoder, &value); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, "", errors.New("the JWK is cut short")
	} else if err != nil {
		return nil, "", fmt.Errorf("the JWK is not valid: %w", err)
	}
	rest = s[decoder.InputOffset():]
	if value.Keys == nil {
		key, err := value.public()
		return []Public{key}, rest, err
	}
	for i, member := range value.Keys {
		if !member.isEd25519() && member.Private == "" {
			continue
		}
		key, err := member.public()
		if err != nil {
			return nil, "", fmt.Errorf("key %d of the set: %w", i+1, err)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, "", errors.New("the JWK set has no Ed25519 key")
	}
	return keys, rest, nil
}

func (k jwk) isEd25519() bool {
	return strings.EqualFold(k.Type, "OKP") && strings.EqualFold(k.Curve, "Ed25519")
}

func (k jwk) public() (Public, error) {
	switch {
	case k.Private != "":
		return Public{}, errPrivate
	case k.Type == "":
		return Public{}, errors.New(`the JSON is not a JWK: it has neither "kty" nor "keys"`)
	case !k.isEd25519():
		return Public{}, notEd25519(fmt.Sprintf("%.32q", strings.TrimSpace(k.Type+" "+k.Curve)))
	}
	key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(k.Public, "="))
	if err != nil {
		return Public{}, errors.New(`the JWK's "x" is not base64url`)
	}
	return Public{Name: k.ID, Key: key}, nil
}
