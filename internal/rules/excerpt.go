package rules

import (
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Excerpt is Apply for the receipts of one action, taken out of their log with its
// genesis and handovers. It applies the rules that those alone can decide, and
// takes on trust what depends on mandates, restores and other actions.
func (s *State) Excerpt(e *wire.Entry) error {
	r := &e.Receipt
	s.excerpted, s.now = true, r.Time
	err := s.checkSigner(r)
	if err == nil {
		err = s.excerpt(e)
	}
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
		return s.authorizeAlone(e)
	case receipt.KindFinding:
		// Another action may have put this one in dispute, unseen.
		if before := s.action(r.Ref); before != nil {
			a := *before
			if a.Public.Revision = r.Saw; r.Status == receipt.Failed && a.Public.State == receipt.Succeeded {
				a.Public.State = receipt.Disputed
			}
			s.save(before, &a, r.Seq)
		}
	}
	return rulesFor[e.Receipt.Kind](s, e)
}

// authorizeAlone judges the claim as if it named no mandate, and takes its grant as given.
func (s *State) authorizeAlone(e *wire.Entry) error {
	r := e.Receipt
	r.Grant, r.Admission = nil, ""
	if other := r.Intent.Reverses; other != "" && other != r.Ref {
		put(s, actions.byDigest(other), action{})
	}
	if r.Kind == receipt.KindPresumption {
		s.Head.Hold = &Hold{Seq: r.Seq}
		defer func() { s.Head.Hold = nil }()
	}
	return s.authorizeAs(e, &r)
}
