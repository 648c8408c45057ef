package rules

import (
	"github.com/counterfoil/counterfoil/internal/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Excerpt is Apply for the receipts of one action, taken out of their log with its
// genesis and handovers. It applies the rules that those alone can decide, and
// takes on trust what depends on mandates, restores and other actions.
func (s *State) Excerpt(e *wire.Entry) error {
	r := &e.Receipt
	err := s.excerpt(e)
	if err == nil {
		s.Head.Size, s.Head.Time = r.Seq+1, r.Time
	}
	return s.finish(err)
}

func (s *State) excerpt(e *wire.Entry) error {
	switch r := &e.Receipt; r.Kind {
	case receipt.KindMandate, receipt.KindApproval, receipt.KindAnchor:
		return nil
	case receipt.KindRestore:
		s.Head.Name = r.Name
		return nil
	case receipt.KindAuthorization, receipt.KindPresumption:
		return s.authorizeAlone(*e)
	case receipt.KindFinding:
		// Another action may have put this one in dispute, unseen.
		if a, found := get[action](s, actionKey(r.Ref)); found {
			before := a
			if a.Public.Revision = r.Saw; r.Status == receipt.Failed && a.Public.State == receipt.Succeeded {
				a.Public.State = receipt.Disputed
			}
			s.save(&before, &a, r.Seq)
		}
	}
	return rulesFor[e.Receipt.Kind](s, e)
}

func (s *State) authorizeAlone(e wire.Entry) error {
	r, grant := &e.Receipt, e.Receipt.Grant
	r.Grant, r.Admission = nil, ""
	if other := r.Intent.Reverses; other != "" && other != r.Ref {
		put(s, actionKey(other), action{})
	}
	if r.Kind == receipt.KindPresumption {
		s.Head.Hold = &Hold{Seq: r.Seq}
		defer func() { s.Head.Hold = nil }()
	}
	if err := s.authorize(&e); err != nil {
		return err
	}
	before := s.named(r.Ref)
	a := before
	if a.Public.Grant = grant; grant != nil && r.Kind == receipt.KindAuthorization {
		a.Public.Clamped = grant.Amount
	}
	s.save(&before, &a, r.Seq)
	return nil
}
