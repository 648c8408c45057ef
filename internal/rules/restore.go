package rules

import (
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Hold says that the log may have forgotten what happened from Since to Time.
type Hold struct {
	Seq   int64     `json:"seq,omitzero"`
	Since time.Time `json:"since,omitzero"`
	Time  time.Time `json:"time,omitzero"`
}

// restore sets the hold, unless the log was sealed and so has forgotten nothing.
func (s *State) restore(e *wire.Entry) error {
	r, h := &e.Receipt, &s.Head
	if r.Lost != "" {
		lost, err := wire.ParseCheckpoint([]byte(r.Lost))
		if err != nil || lost.Name != h.Name || r.Name == h.Name || lost.Size <= r.Seq && lost.Root == s.root(lost.Size) {
			return wire.Fault("bad_restore", "a successor takes a new name, and names a checkpoint of the old log that it cannot extend")
		}
		h.Name, h.Handovers = r.Name, append(h.Handovers, r.Seq)
	}
	if !h.Sealed || r.Lost != "" {
		hold := &Hold{Seq: r.Seq, Since: h.Time, Time: r.Time}
		if h.Hold != nil {
			hold.Since = h.Hold.Since
		}
		h.Hold = hold
	}
	h.Sealed = false
	return nil
}

// held overrides the ruling on an action that has not been looked into since a
// restore. One that could proceed is presumed to have been attempted, so that
// the provider's record or an operator must settle it like any other unknown.
func (s *State) held(r *receipt.Receipt, own *action, ruling *Ruling) {
	hold := s.Head.Hold
	if hold == nil || own != nil && own.Checked > hold.Seq {
		return
	}
	pending := ruling.Answer == Pending
	*ruling = Ruling{Answer: Unknown, Code: "restored",
		Reason: "the log was restored and may have forgotten this action; do not send it, but wait or ask a person"}
	if pending {
		return
	}
	// If it did happen, it drew on a mandate. No limit can stop that now.
	ruling.Writes = receipt.KindPresumption
	if r.Kind == receipt.KindPresumption && r.Grant == nil {
		return // the writer found none, and no verdict depends on its search
	}
	if m, _ := s.choose(r, s.agent(r.Intent.Agent)); m != nil {
		ruling.grant = grantUnder(s.lineage(m), "presumed")
	}
}

// Earliest is when an action's first request can have been sent. For one that a
// restored log has presumed, that is before it was claimed.
func Earliest(a *receipt.Action) time.Time {
	if !a.Since.IsZero() && a.Since.Before(a.Created) {
		return a.Since
	}
	return a.Created
}
