package rules

import (
	"cmp"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxFacts bounds an action's deliveries, clearings and cosignatures together,
// and the reversals that it lists.
const maxFacts = 1000

// addFact notes a fact about an action, unless it is known already.
func (s *State) addFact(a *action, r *receipt.Receipt, parts ...string) error {
	fact := s.summary(r, parts...)
	if slices.Contains(a.Facts, fact) {
		return repeated(r)
	}
	if len(a.Facts) >= maxFacts {
		return wire.Fault("too_large", "an action can have %d deliveries, clearings and cosignatures at most", maxFacts)
	}
	a.Facts = append(a.Facts, fact)
	return nil
}

// followUp records a delivery or a clearing. Neither changes the state: paid,
// delivered and cleared are three facts, and may arrive in any order.
func (s *State) followUp(e *wire.Entry) error {
	r := &e.Receipt
	return s.update(r, func(a *action) error {
		p := &a.Public
		p.OrderID, p.DeliveryID = cmp.Or(r.OrderID, p.OrderID), cmp.Or(r.DeliveryID, p.DeliveryID)
		if r.Kind == receipt.KindDelivery {
			p.Delivered = r.Time
		} else {
			p.Cleared = r.Time
		}
		return s.addFact(a, r, r.OrderID, r.DeliveryID, r.ProviderID)
	})
}

func (s *State) cosign(e *wire.Entry) error {
	r := &e.Receipt
	return s.update(r, func(a *action) error {
		p, key := &a.Public, r.Endorsement.Key
		i := slices.IndexFunc(a.Outcomes, func(o outcome) bool { return o.ID == r.Outcome })
		switch {
		case i < 0:
			return wire.Fault("bad_endorsement", "%s is not one of the action's last %d outcomes and findings", r.Outcome, maxOutcomes)
		case s.trusted("log", key):
			return wire.Fault("bad_endorsement", "a second signature cannot be by the log's own key")
		case !slices.Contains(p.Cosigners, key):
			p.Cosigners = append(p.Cosigners, key)
		}
		// An agent can make any number of keys, so only a trusted one earns it a score.
		a.Vouched = a.Vouched || a.Outcomes[i].Success && p.State == receipt.Succeeded && s.trusted("cosigner", key)
		return s.addFact(a, r, key, r.Outcome, r.Role)
	})
}

// dispatch records a signed payment before it is sent.
func (s *State) dispatch(e *wire.Entry) error {
	r := &e.Receipt
	return s.update(r, func(a *action) error {
		if s.Head.Trial {
			if at, _ := get[attempt](s, attempts.byDigest(r.Claim)); at.Rerun && at.Ref == r.Ref {
				return nil // evidence only
			}
		}
		switch p := &a.Public; {
		case r.Claim != p.Claim || a.stateAt(r.Time) != receipt.Pending:
			return wire.Fault("bad_dispatch", "only the attempt that is pending can send")
		case p.Dispatch != nil && p.Dispatch.ID == r.Dispatch.ID && p.Dispatch.Digest == r.Dispatch.Digest:
			return repeated(r)
		case a.Dispatched || a.inFlight(r.Time):
			return wire.Fault("bad_dispatch", "an earlier signed payment may have settled, or still can; send that one again")
		}
		a.Public.Dispatch, a.Dispatched = r.Dispatch, true
		a.revise(e)
		return nil
	})
}

// noteReversal lists a refund with what it reverses. The refund's receipts are
// about the refund, so the history of the other action does not grow.
func (s *State) noteReversal(r *receipt.Receipt) {
	before := s.named(r.Intent.Reverses)
	if a := *before; len(a.Public.ReversedBy) < maxFacts {
		a.Public.ReversedBy = append(a.Public.ReversedBy, r.Ref)
		a.Refunded = a.Refunded || a.Public.Intent.Agent == r.Intent.Agent
		s.updateTrackRecord(before, &a, r.Seq)
		s.keep(actions.byDigest(r.Intent.Reverses), &a)
	}
}

// erase notes that bodies are gone: an action's or, by their target, those of a
// request or of a receipt that is about no action.
func (s *State) erase(e *wire.Entry) error {
	r := &e.Receipt
	if r.Ref == "" {
		return nil
	}
	return s.update(r, func(a *action) error {
		a.Public.Erased, a.Public.ResultOmitted = r.Time, a.Public.ResultDigest != ""
		return nil
	})
}
