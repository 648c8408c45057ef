package rules

import "github.com/counterfoil/counterfoil/receipt"

// admit checks the verdict that a mandate's issuer must give. It returns the limit
// that the verdict attests, and the key under which its nonce is spent.
func (s *State) admit(m *receipt.Mandate, _ *receipt.Receipt, _ string) (caps []ceiling, nonce string, denial Ruling) {
	if m.Issuer == nil {
		return nil, "", Ruling{}
	}
	return nil, "", Ruling{Answer: Denied, Code: "not_admitted", Limit: &receipt.Limit{Mandate: m.ID, Name: "issuer"},
		Reason: "the mandate needs a verdict that this log cannot check; ask a person"}
}
