package rules

import "github.com/counterfoil/counterfoil/receipt"

// An effect says which action a provider's id confirms. Nearly every id has one,
// so the first is kept in the id's trail, which a writer stores anyway.
type effect struct {
	Space string
	Ref   string
}

// spaceOf places an id with the payment's provider or, for an action that is no
// payment, with its type: a ticket and an e-mail may both be number 1042.
func spaceOf(in *receipt.Intent) string {
	if in.Payment == nil {
		return "t" + in.Type
	}
	return "p" + fold(in.Payment.Provider)
}

// owner returns the action_ref that has an id within a space, or "".
func (s *State) owner(space, providerID string) string {
	t, _ := get[trail](s, trails.byText(ByProviderID, providerID))
	if t.First.Ref == "" || t.First.Space == space {
		return t.First.Ref
	}
	ref, _ := get[string](s, effects.byText(space, providerID))
	return ref
}

// own gives a provider's id to an action, unless another action has it.
func (s *State) own(a *receipt.Action, providerID string) bool {
	if providerID == "" {
		return true
	}
	space := spaceOf(&a.Intent)
	if owner := s.owner(space, providerID); owner != "" {
		return owner == a.Ref
	}
	key := trails.byText(ByProviderID, providerID)
	if t, _ := get[trail](s, key); t.First.Ref == "" {
		t.First = effect{space, a.Ref}
		put(s, key, t)
	} else {
		put(s, effects.byText(space, providerID), a.Ref)
	}
	return true
}

// Owner returns the action like this intent that first succeeded with a provider's id, or "".
func (s *State) Owner(like *receipt.Intent, providerID string) (string, error) {
	return s.owner(spaceOf(like), providerID), s.finish(nil)
}
