package rules

import (
	"fmt"

	"github.com/counterfoil/counterfoil/receipt"
)

// maxOpen bounds the open payments in one scope or task, and so one list.
const maxOpen = 4096

// pause holds back a payment that may be the same money as an open one: an agent
// that re-plans comes back with a different intent.
func (s *State) pause(r *receipt.Receipt) (ruling Ruling) {
	if r.Intent.Payment == nil {
		return ruling
	}
	for i, group := range s.groups(r.Intent, r.Context.Task) {
		shared, open := [...]string{"scope", "task"}[i], 0
		for _, m := range s.markersIn(group) {
			if m.Ref == r.Intent.Reverses {
				continue
			}
			if !r.Time.Before(m.Until) {
				return Ruling{Answer: Denied, Code: "paused", BlockedBy: m.Ref, Reason: fmt.Sprintf(
					"payment %s in the same %s may have taken effect; wait until it is settled, or ask a person", m.Ref, shared)}
			}
			if open++; ruling.Answer == "" && shared == "scope" && (!m.Named || r.Intent.ID == "") {
				ruling = Ruling{Answer: Pending, Code: "paused", BlockedBy: m.Ref, Reason: fmt.Sprintf(
					"payment %s in the same scope is under way; wait for it", m.Ref)}
			}
		}
		if open >= maxOpen && ruling.Answer == "" {
			ruling = Ruling{Answer: Denied, Code: "paused", Reason: fmt.Sprintf(
				"%d payments in the same %s are under way, which is the limit; wait for them", open, shared)}
		}
	}
	return ruling
}
