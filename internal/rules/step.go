package rules

import "github.com/counterfoil/counterfoil/receipt"

// A step is the last change to an action, by the receipt with that seq. A verifier's
// state keeps it because the record itself may be in the temporary file already.
type step struct {
	before, after *action
	seq           int64
}

// Step gives the action that r is about, as it was just before r and as r left it,
// both at r's time. r must be the receipt that a verifier's state has just accepted.
// Before its first receipt an action has no State.
func (s *State) Step(r *receipt.Receipt, before, after *receipt.Action) (err error) {
	if s.isLast(r) {
		*before, *after = s.last.before.at(r.Time), s.last.after.at(r.Time)
		return nil
	}
	*after, err = s.Action(r.Ref, r.Time)
	*before = *after
	return err
}

// AgentOf returns the agent of the action that Step would give.
func (s *State) AgentOf(r *receipt.Receipt) (string, error) {
	if s.isLast(r) {
		return s.last.after.Public.Intent.Agent, nil
	}
	a, err := s.Action(r.Ref, r.Time)
	return a.Intent.Agent, err
}

func (s *State) isLast(r *receipt.Receipt) bool {
	return s.last.seq == r.Seq && s.last.after != nil && s.last.after.Public.Ref == r.Ref
}
