package rules

import "github.com/counterfoil/counterfoil/receipt"

// A step is the last change to an action, by the receipt with that seq. A verifier's
// state keeps it because the record itself may be in the temporary file already.
type step struct {
	before, after *action
	seq           int64
}

// Step returns the action that r is about, as it was just before r and as r left it,
// both at r's time. r must be the receipt that a verifier's state has just accepted.
// Before its first receipt an action has no State.
func (s *State) Step(r *receipt.Receipt) (before, after receipt.Action, err error) {
	if last := s.last; last.seq == r.Seq && last.after != nil && last.after.Public.Ref == r.Ref {
		return last.before.at(r.Time), last.after.at(r.Time), nil
	}
	after, err = s.Action(r.Ref, r.Time)
	return after, after, err
}
