package receipt

import (
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/canon"
)

// An Intent is what makes two calls the same action. It holds no time.
type Intent struct {
	Agent      string   `json:"agent_id"`
	Type       string   `json:"action_type"`
	Scope      string   `json:"scope"`
	ID         string   `json:"id,omitzero"`
	ArgsDigest string   `json:"args_digest,omitzero"`
	Payment    *Payment `json:"payment,omitzero"`
	// Reverses is the action_ref of the action that this one refunds or undoes.
	Reverses string `json:"reverses,omitzero"`
}

// A Payment is the money that an action moves.
type Payment struct {
	// Amount is in whole minor units: "4200" is $42.00. It is a string because
	// token amounts pass 2^64.
	Amount string `json:"amount"`
	// Currency is a three-letter code, or any other name such as a CAIP-19 asset.
	Currency string `json:"currency"`
	Provider string `json:"provider,omitzero"`
	Payee    string `json:"payee,omitzero"`
	Payer    string `json:"payer,omitzero"`
	// UpTo lets a mandate clamp Amount to what is left. Pay what the answer says.
	UpTo bool `json:"up_to,omitzero"`
}

// Fingerprint returns the digest of the intent.
func (in *Intent) Fingerprint() string { return canon.Digest(in) }

// IdempotencyKey returns the provider's key for the action with this
// fingerprint, after the given number of declined attempts. Any other failure
// keeps the key: a new key after a mere timeout would pay twice.
func IdempotencyKey(fingerprint string, declines int) string {
	if declines > 0 {
		fingerprint = canon.Sum(fmt.Appendf(nil, "%s:%d", fingerprint, declines))
	}
	return fingerprint[:min(32, len(fingerprint))]
}

// Digest returns the hex SHA-256 of the RFC 8785 form of a Go value, or of the
// text in a json.RawMessage. It refuses JSON whose meaning that form would
// change: duplicate members, broken Unicode, integers beyond 2^53-1 and other
// numbers with more digits than a double holds. It also refuses a Go value of which
// encoding/json would keep nothing, such as a struct with no exported field.
func Digest(v any) (string, error) {
	data, err := canon.JSON(v)
	if err == nil {
		data, err = canon.TransformLossless(data)
	}
	if err != nil {
		return "", err
	}
	return canon.Sum(data), nil
}
