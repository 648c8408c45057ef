package rules

import (
	"cmp"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

func (s *State) find(e *wire.Entry) error {
	r := &e.Receipt
	return s.update(r, func(a *action) error {
		if err := admissible(a, r); err != nil {
			return err
		}
		p := &a.Public
		before := p.State
		if r.Status != receipt.Unknown {
			a.keepForCosigning(e)
		}
		if s.Head.Hold != nil && r.Status == receipt.Failed {
			a.Checked = r.Seq
		}
		switch {
		case r.Status == receipt.Succeeded:
			s.succeed(a, r)
		case r.Status == receipt.Failed:
			p.State, p.Code = receipt.Failed, r.Code
			forgetEffect(p)
		case p.State == receipt.Disputed, r.Status == receipt.Unknown:
			// Evidence only.
		case r.Status == receipt.Matched:
			s.succeed(a, r)
		case r.Status == receipt.Mismatched:
			s.dispute(a, cmp.Or(r.Code, "mismatched"))
			a.confirm(r)
		case p.State == receipt.Succeeded: // and yet missing
			s.dispute(a, "contradicted")
		case p.State != receipt.Failed:
			p.State, p.Code = receipt.Failed, "missing"
		}
		// Word of a payment must reach an operator who is about to fail a dispute.
		if p.State != before || before == receipt.Disputed && (r.Status == receipt.Matched || r.Status == receipt.Mismatched) {
			a.revise(e)
		}
		return nil
	})
}

// admissible says whether a finding may be made on the action as it stands.
func admissible(a *action, r *receipt.Receipt) error {
	switch state := a.stateAt(r.Time); {
	case r.Saw != a.Public.Revision:
		return wire.Fault("stale_finding", "the action has changed since it was looked at, and is now %s; look again", state)
	case state == receipt.Pending && r.Status != receipt.Succeeded && r.Status != receipt.Matched:
		return wire.Fault("bad_finding", "the action is pending until %s, and until then a finding can only report success",
			a.Public.Expires.Format(time.RFC3339))
	case r.Status == receipt.Failed && state != receipt.Unknown && state != receipt.Disputed:
		return wire.Fault("bad_finding", "the action has %s; only an unknown or disputed action can be marked failed", state)
	case r.Status == receipt.Failed && len(a.Reports) == 0 && a.Public.Code != "restored" && r.Time.Before(a.Public.Expires):
		return wire.Fault("bad_finding", "attempt %d may still be under way until %s, and cannot be marked failed before then",
			a.Public.Attempt, a.Public.Expires.Format(time.RFC3339))
	case r.Status == receipt.Failed && a.inFlight(r.Time):
		return wire.Fault("bad_finding", "its signed payment can settle until %s, so it cannot be marked failed before then",
			a.Public.Dispatch.Expires.Format(time.RFC3339))
	case r.Lookup != nil && r.Lookup.Started.After(r.Time):
		return wire.Fault("bad_finding", "the lookup started later than the log's own time; check the clocks")
	case r.Lookup != nil && !Serves(r.Lookup.Provider, &a.Public.Intent):
		return wire.Fault("bad_finding", "the payment went to another provider than %.40q", r.Lookup.Provider)
	case r.Status == receipt.Missing:
		return Final(&a.Public, r.Lookup)
	}
	return nil
}

// Serves reports whether an action could have gone to a provider.
func Serves(provider string, in *receipt.Intent) bool {
	return in.Payment == nil || in.Payment.Provider == "" || fold(in.Payment.Provider) == fold(provider)
}

// fold lower-cases ASCII only, so that every language folds alike.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// Final says whether a lookup that found nothing proves that nothing was paid.
func Final(a *receipt.Action, lookup *receipt.Lookup) error {
	if !a.Tagged {
		return wire.Fault("bad_finding", "the payment is not tagged, so its absence proves nothing")
	}
	sent := a.Expires
	if a.Dispatch != nil && a.Dispatch.Expires.After(sent) {
		sent = a.Dispatch.Expires
	}
	if after := sent.Add(time.Duration(lookup.WaitSeconds) * time.Second); !lookup.Started.After(after) {
		return wire.Fault("bad_finding", "the payment could still appear until %s, so it is too early to call it missing",
			after.Format(time.RFC3339))
	}
	return nil
}
