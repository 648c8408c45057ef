package rules

import "github.com/counterfoil/counterfoil/receipt"

// An effect says which action a provider's id confirms, within a space: the set of
// actions among which an id must be unique. Nearly every id occurs in one space only,
// so its first effect is kept in the id's index entry, which a writer stores anyway.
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

// owner returns the action_ref that has an id within a space, or "", and the id's trail.
func (s *State) owner(space, providerID string) (ref string, t trail) {
	t, _ = get[trail](s, trails.byText(ByProviderID, providerID))
	if ref = t.First.Ref; ref != "" && t.First.Space != space {
		ref, _ = get[string](s, effects.byText(space, providerID))
	}
	return ref, t
}

// takeProviderID gives a provider's id to an action, unless another action has it.
func (s *State) takeProviderID(a *receipt.Action, providerID string) bool {
	if providerID == "" {
		return true
	}
	space := spaceOf(&a.Intent)
	switch owner, t := s.owner(space, providerID); {
	case owner != "":
		return owner == a.Ref
	case t.First.Ref == "":
		t.First = effect{space, a.Ref}
		put(s, trails.byText(ByProviderID, providerID), t)
	default:
		put(s, effects.byText(space, providerID), a.Ref)
	}
	return true
}

// Owner returns the action like this intent that first succeeded with a provider's id, or "".
func (s *State) Owner(like *receipt.Intent, providerID string) (string, error) {
	ref, _ := s.owner(spaceOf(like), providerID)
	return ref, s.finish(nil)
}

// FirstOwner returns the first action of any sort that succeeded with a provider's id, or "".
func (s *State) FirstOwner(providerID string) (string, error) {
	t, _ := get[trail](s, trails.byText(ByProviderID, providerID))
	return t.First.Ref, s.finish(nil)
}
