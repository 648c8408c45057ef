// Package admission reads an outside issuer's verdict on a payment: a compact
// EdDSA JWS in the form that AgentGraph and AgentID publish.
package admission

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/sig"
)

// A Verdict is what a good signature vouches for.
type Verdict struct {
	Issuer, Subject string
	Decision        string // "admit", "deny" or "flag"
	Charge, Nonce   string
	Expires         time.Time
	// Amount is the charge's, and Limit the most that the issuer allows, in US cents.
	Amount, Limit string
}

// Open checks a verdict's signature, by the same equation as a receipt's, and its
// binding digest. Keys that the token names or carries count for nothing.
func Open(token string, keys []ed25519.PublicKey) (*Verdict, error) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return nil, errors.New("it is not a compact JWS")
	}
	signed, signature := []byte(parts[0]+"."+parts[1]), decode(parts[2])
	if !slices.ContainsFunc(keys, func(key ed25519.PublicKey) bool { return sig.Verify(key, signed, signature) }) {
		return nil, errors.New("it is not signed by the issuer's key")
	}
	header, payload := parse(parts[0]), parse(parts[1])
	if header.Text("alg") != "EdDSA" || header.Get("crit") != nil || payload == nil {
		return nil, errors.New("it is not an EdDSA JWS over a JSON object")
	}
	admission, binding := payload.Child("admission"), payload.Child("binding")
	v := &Verdict{
		Issuer: payload.Text("verifier_did"), Subject: payload.Text("subject_did"), Decision: admission.Text("verdict"),
		Charge: binding.Text("charge_ref"), Nonce: binding.Text("nonce"),
		Amount: cents(binding.Get("amount_usd")), Limit: cents(admission.Get("dynamic_limit_usd")),
	}
	if v.Issuer == "" {
		v.Issuer, v.Subject = payload.Child("verifier").Text("id"), payload.Child("subject").Text("did")
	}
	var err error
	if v.Expires, err = time.Parse(time.RFC3339, payload.Text("expires_at")); err != nil ||
		slices.Contains([]string{v.Issuer, v.Subject, v.Decision, v.Charge, v.Nonce, v.Amount, v.Limit}, "") {
		return nil, errors.New("it lacks an issuer, subject, verdict, limit, charge, amount, nonce or expiry")
	}
	// The members are in order, and each value is canonical already.
	subject := canon.Append(nil, &v.Subject)
	bound := fmt.Appendf(nil, `{"amount_usd":%s,"charge_ref":%s,"nonce":%s,"subject_did":%s}`,
		binding.Get("amount_usd"), binding.Get("charge_ref"), binding.Get("nonce"), subject)
	if canon.Sum(bound) != binding.Text("binding_digest") {
		return nil, errors.New("its binding digest does not match its charge")
	}
	return v, nil
}

func decode(part string) []byte {
	data, err := base64.RawURLEncoding.DecodeString(part)
	if err != nil || base64.RawURLEncoding.EncodeToString(data) != part {
		return nil
	}
	return data
}

// parse returns an object with canonical values, or nil if the part holds none.
func parse(part string) jsonval.Object {
	canonical, _ := canon.Transform(decode(part))
	return jsonval.AsObject(canonical)
}

// cents reads a number of dollars exactly, and rounds down.
func cents(dollars json.RawMessage) string {
	n, ok := new(big.Rat).SetString(string(dollars))
	if !ok || n.Sign() < 0 {
		return ""
	}
	n.Mul(n, big.NewRat(100, 1))
	return new(big.Int).Quo(n.Num(), n.Denom()).String()
}
