package rules

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/rules/admission"
	"github.com/counterfoil/counterfoil/receipt"
)

// admit checks the verdict that a mandate's issuer must give. It returns the limit
// that the verdict attests, and the key under which its nonce is spent.
func (s *State) admit(m *receipt.Mandate, r *receipt.Receipt, fingerprint string) (caps []ceiling, nonce string, denial Ruling) {
	if m.Issuer == nil {
		return nil, "", Ruling{}
	}
	v, err := verdictFor(m, r)
	if err == nil {
		nonce = nonces.byText(m.Issuer.ID, v.Nonce)
		if spentOn, spent := get[string](s, nonce); spent && spentOn != fingerprint {
			err = errors.New("its nonce has admitted another action")
		}
	}
	if err != nil {
		return nil, "", Ruling{Answer: Denied, Code: "not_admitted", Limit: &receipt.Limit{Mandate: m.ID, Name: "issuer"},
			Reason: fmt.Sprintf("mandate %s needs a verdict from %s, and %v; wait, or ask a person", m.ID, m.Issuer.ID, err)}
	}
	return []ceiling{{m.ID, "issuer", v.Limit}, {m.ID, "issuer", v.Amount}}, nonce, Ruling{}
}

func verdictFor(m *receipt.Mandate, r *receipt.Receipt) (*admission.Verdict, error) {
	if r.Admission == "" {
		return nil, errors.New("the claim has none")
	}
	var keys []ed25519.PublicKey
	for _, key := range m.Issuer.Keys {
		keys = append(keys, PublicKey(key))
	}
	v, err := admission.Open(r.Admission, keys)
	switch {
	case err != nil:
		return nil, err
	case v.Issuer != m.Issuer.ID:
		return nil, errors.New("this one is from another issuer")
	case v.Subject != cmp.Or(m.Issuer.Subject, m.Agent):
		return nil, errors.New("this one is about another agent")
	case v.Charge != cmp.Or(r.Intent.ID, r.Intent.Scope):
		return nil, errors.New("this one is about another charge")
	case v.Decision != "admit":
		return nil, errors.New("the issuer does not admit it")
	case !r.Time.Before(v.Expires):
		return nil, errors.New("this one has expired")
	}
	return v, nil
}
