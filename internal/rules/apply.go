package rules

import (
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Apply judges the next receipt, whose content is free of faults and whose
// signature is the caller's to check. If the receipt breaks a rule, the error is
// a *receipt.Error and the state is as it was.
func (s *State) Apply(e *wire.Entry) error {
	head, inUse := s.Head, s.listsInUse
	s.listsChanged, s.now = false, e.Receipt.Time
	err := s.apply(e)
	if err == nil {
		s.moveOldestMarker()
	}
	if err == nil && s.err == nil {
		s.Head.Size, s.Head.Hash, s.Head.Time = s.Head.Size+1, e.ID, e.Receipt.Time
		if t := s.Head.Time; t.Before(s.Head.Latest) {
			s.Head.SkewSeconds = max(s.Head.SkewSeconds, s.Head.Latest.Unix()-t.Unix()+1)
		} else {
			s.Head.Latest = t
		}
		err = s.grow(e.Hash)
	}
	if err = s.finish(err); err != nil {
		s.Head, s.listsInUse = head, inUse
	} else if needsLayout2(&e.Receipt) {
		s.layout = 2
	}
	return err
}

func (s *State) apply(e *wire.Entry) error {
	r := &e.Receipt
	switch {
	case r.Seq != s.Head.Size:
		return wire.Fault("bad_sequence", "receipt %d stands where receipt %d belongs: one is missing, repeated or out of order", r.Seq, s.Head.Size)
	case r.Prev != s.Head.Prev():
		return wire.Fault("bad_link", "prev is not the hash of the receipt before")
	case (r.Kind == receipt.KindGenesis) != (r.Seq == 0):
		return wire.Fault("bad_genesis", "a log has one genesis, and it comes first")
	case r.Endorsement != nil && r.Name != s.Head.Name:
		return wire.Fault("bad_endorsement", "the %s was endorsed for the log %.80q, not for this one", r.Kind, r.Name)
	case s.Head.Sealed && r.Kind != receipt.KindRestore:
		return wire.Fault("sealed", "the log is sealed: it has moved, and takes nothing more")
	}
	if err := s.checkSigner(r); err != nil {
		return err
	}
	if r.V == 2 {
		s.Head.Version = 2
	}
	return rulesFor[r.Kind](s, e)
}

// checkSigner demands that an agent's signature was made for this log.
func (s *State) checkSigner(r *receipt.Receipt) error {
	if r.AgentSignature != nil && r.AgentSignature.Log != s.Head.FirstName {
		return wire.Fault("bad_agent_signature", "the agent signed for the log %.80q, not for this one", r.AgentSignature.Log)
	}
	return nil
}

var rulesFor = map[receipt.Kind]func(*State, *wire.Entry) error{
	receipt.KindGenesis:       (*State).begin,
	receipt.KindAuthorization: (*State).authorize,
	receipt.KindDispatch:      (*State).dispatch,
	receipt.KindOutcome:       (*State).settle,
	receipt.KindFinding:       (*State).find,
	receipt.KindReplay:        (*State).count,
	receipt.KindRefusal:       (*State).count,
	receipt.KindDelivery:      (*State).followUp,
	receipt.KindClearing:      (*State).followUp,
	receipt.KindCosignature:   (*State).cosign,
	receipt.KindErasure:       (*State).erase,
	receipt.KindMandate:       (*State).issue,
	receipt.KindRequest:       (*State).request,
	receipt.KindApproval:      (*State).decide,
	receipt.KindControl:       (*State).control,
	receipt.KindRotation:      (*State).rotate,
	receipt.KindAnchor:        (*State).anchor,
	receipt.KindRestore:       (*State).restore,
	receipt.KindPresumption:   (*State).authorize,
	receipt.KindRerun:         (*State).rerun,
}

// repeated is the fault for a receipt that says again what the log already holds.
// The writer answers such a call with success, and writes nothing.
func repeated(r *receipt.Receipt) error {
	return wire.Fault("repeated", "the same %s is already recorded", r.Kind)
}

func (s *State) begin(e *wire.Entry) error {
	r := &e.Receipt
	s.Head = Head{Name: r.Name, FirstName: r.Name, FirstKey: r.Key, Version: s.Head.Version, Trial: r.Watch}
	return s.adopt(r.Key)
}

// count notes replays and refusals. No rule depends on them.
func (s *State) count(e *wire.Entry) error {
	r := &e.Receipt
	var replays, refusals int64
	if r.Kind == receipt.KindReplay {
		replays = r.Count
	} else {
		refusals = r.Count
	}
	s.Head.Replays += replays
	s.Head.Refusals += refusals
	if r.Ref == "" {
		return nil
	}
	return s.update(r, func(a *action) error {
		a.Public.Replays += replays
		a.Public.Refusals += refusals
		s.listIdentical(r, &a.Public)
		return nil
	})
}
