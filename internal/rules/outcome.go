package rules

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// ApprovalRequired is the code of an outcome whose request the provider holds until a
// person approves it. No rule reads it. Version 0.1 recorded such outcomes as failed.
const ApprovalRequired = "approval_required"

// An attempt is the record kept under a claim id.
type attempt struct {
	Ref string
	// Reports move here from the action when a later attempt begins.
	Reports []string
	// Rerun says that the claim id is a rerun's, and Closed that it has had a definite outcome.
	Rerun, Closed bool
}

func noAuthorization(claim string) error {
	return wire.Fault("no_authorization", "no authorization in the log has the claim id %.64s", claim)
}

// RefOf returns the action_ref that a claim id belongs to.
func (s *State) RefOf(claim string) (string, error) {
	at, found := get[attempt](s, attempts.byDigest(claim))
	if !found {
		return "", s.finish(noAuthorization(claim))
	}
	return at.Ref, s.finish(nil)
}

// summary is a short digest of a receipt's kind, what it confirms and some other
// members, by which one that says the same again is known.
func (s *State) summary(r *receipt.Receipt, members ...string) string {
	s.scratch = Encode(appendParts(appendParts(s.scratch[:0], string(r.Kind)), members...), &r.Confirmed)
	sum := sha256.Sum256(s.scratch)
	return string(sum[:16])
}

// maxReports is how many of an attempt's outcomes are listed in one record. Each
// further one has a record of its own, or the action could grow too large to settle.
const maxReports = 256

// report adds an outcome to those of its attempt, unless it is among them.
func (s *State) report(reports *[]string, r *receipt.Receipt) (added bool) {
	this := s.summary(r, string(r.Status), r.ProviderID, r.ResultDigest, r.Code)
	if slices.Contains(*reports, this) {
		return false
	}
	if len(*reports) < maxReports {
		*reports = append(*reports, this)
		return true
	}
	key := lateReports.byText(r.Claim, this)
	known, _ := get[bool](s, key)
	put(s, key, true)
	return !known
}

func (s *State) settle(e *wire.Entry) error {
	r := &e.Receipt
	at := attempt{Ref: r.Ref}
	// A pending action vouches for its own claim id.
	if a := s.action(r.Ref); a == nil || a.Public.State != receipt.Pending || a.Public.Claim != r.Claim {
		at, _ = get[attempt](s, attempts.byDigest(r.Claim))
	}
	if at.Ref != r.Ref {
		return noAuthorization(r.Claim)
	}
	return s.update(r, func(a *action) error {
		if !s.Head.Trial && !s.agent(a.Public.Intent.Agent).accepts(r.AgentSignature) {
			return wire.Fault("unsigned", "the outcomes of the agent %.80q must be signed by one of its keys, and this one is not", a.Public.Intent.Agent)
		}
		latest, reports := r.Claim == a.Public.Claim, &at.Reports
		if latest {
			reports = &a.Reports
		}
		if !s.report(reports, r) {
			return repeated(r)
		}
		if a.keepForCosigning(e); at.Rerun {
			s.settleRerun(a, &at, e)
			put(s, attempts.byDigest(r.Claim), at)
			return nil
		}
		if a.revise(e); latest {
			a.Public.OutcomeKey = keyOf(r.AgentSignature)
			s.settleLatest(a, r)
			return nil
		}
		put(s, attempts.byDigest(r.Claim), at)
		// Only a failed attempt is followed by another.
		if r.Status == receipt.Succeeded {
			s.dispute(a, "contradicted")
			s.succeed(a, r)
		}
		return nil
	})
}

func (s *State) settleLatest(a *action, r *receipt.Receipt) {
	p := &a.Public
	failure := r.Status == receipt.Failed || r.Status == receipt.Declined
	switch {
	case r.Status == receipt.Succeeded:
		if p.State == receipt.Failed {
			s.dispute(a, "contradicted")
		}
		s.succeed(a, r)
	case p.State == receipt.Disputed:
	case failure && p.State == receipt.Succeeded:
		s.dispute(a, "contradicted")
	case failure && p.State != receipt.Failed && (a.inFlight(r.Time) || a.Dispatched && !p.Dispatch.Expires.IsZero()):
		// Whoever held the signed payment could settle it, and the caller would not hear.
		p.State, p.Code = receipt.Unknown, "dispatched"
	case failure && p.State != receipt.Failed && a.OpenReruns > 0:
		p.State, p.Code = receipt.Unknown, "rerun"
	case failure:
		if r.Status == receipt.Declined && !a.Declined {
			a.Declines, a.Declined = a.Declines+1, true
		}
		p.State, p.Code = receipt.Failed, r.Code
		p.ProviderID = cmp.Or(r.ProviderID, p.ProviderID)
	case p.State == receipt.Pending || p.State == receipt.Unknown:
		p.State, p.Code = receipt.Unknown, cmp.Or(r.Code, p.Code)
		p.ProviderID = cmp.Or(r.ProviderID, p.ProviderID) // where to look
	}
}

func (s *State) dispute(a *action, code string) {
	if a.Public.State == receipt.Failed {
		s.revive(&a.Public)
	}
	if a.Public.State != receipt.Disputed {
		a.Public.State, a.Public.Code = receipt.Disputed, code
	}
}

// succeed records a success. Unless an operator reports it, it ends no dispute,
// and begins one if it makes two effects of one action or two actions of one effect,
// or confirms more than a mandate holds for it.
func (s *State) succeed(a *action, r *receipt.Receipt) {
	p := &a.Public
	var doubt string
	switch {
	case p.State == receipt.Failed && s.revive(p):
		doubt = "overtaken"
	case p.State == receipt.Succeeded && p.ProviderID != "" && r.ProviderID != "" && r.ProviderID != p.ProviderID:
		doubt = "second_effect"
	}
	id := cmp.Or(r.ProviderID, p.ProviderID)
	if accepted := p.State == receipt.Succeeded && id == p.ProviderID; !s.takeProviderID(p, id) && !accepted {
		doubt = "shared_provider_id"
	}
	// What was replayed once stays the result.
	if p.ResultDigest == "" {
		p.ResultDigest, p.ResultOmitted = r.ResultDigest, r.ResultOmitted
	}
	known := paid(p)
	if a.confirm(r); p.Grant != nil && money.Less(larger(p.Amount(), known), paid(p)) {
		doubt = "over_hold"
	}
	p.Matched = p.Matched || r.Status == receipt.Matched
	if p.State == receipt.Disputed {
		doubt = p.Code
	}
	if doubt == "" || r.Kind == receipt.KindFinding && r.Lookup == nil {
		p.State, p.Code = receipt.Succeeded, ""
		p.ProviderID = cmp.Or(r.ProviderID, p.ProviderID)
	} else {
		p.State, p.Code = receipt.Disputed, doubt
		p.ProviderID = cmp.Or(p.ProviderID, r.ProviderID)
	}
}

// confirm takes the figures in a report of a payment. A finding's outrank the
// caller's, and once there is an amount or a witness the caller can only raise it.
func (a *action) confirm(r *receipt.Receipt) {
	p, none := &a.Public, receipt.Confirmed{}
	switch {
	case r.Status == receipt.Matched && r.Confirmed == none:
		p.Confirmed.Amount, p.Confirmed.Currency = "", "" // a match is of the amount authorized
	case r.Confirmed == none:
	case r.Kind == receipt.KindFinding, p.Confirmed.Amount == "" && !p.Matched && !a.Vouched,
		r.Confirmed.Amount != "" && money.Less(paid(p), paidIf(p, &r.Confirmed)):
		p.Confirmed = r.Confirmed
	}
}

func forgetEffect(a *receipt.Action) {
	a.ProviderID, a.Confirmed, a.ResultDigest, a.ResultOmitted = "", receipt.Confirmed{}, "", false
	a.Matched = false
}

func keyOf(signature *receipt.AgentSignature) string {
	if signature == nil {
		return ""
	}
	return signature.Key
}
