package rules

import "github.com/counterfoil/counterfoil/receipt"

// Limits returns those of a mandate at the tier that its agent has earned.
func (s *State) Limits(m *receipt.Mandate) (receipt.Tier, error) {
	a, _ := get[agent](s, agentKey(m.Agent))
	return limitsOf(m, &a), s.finish(nil)
}
