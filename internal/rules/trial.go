package rules

import (
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// A trial log answers every claim with PROCEED, and records what a real log would have
// answered. What it lets through really happens, so it must still know of it: a claim that
// would have been denied becomes an action like any other, and one for an action that is
// open or done becomes a rerun of it.

// A Stopped counts the claims in a trial log that would have had one answer and code.
type Stopped struct {
	Answer   string `json:"answer"`
	Code     string `json:"code"`
	Claims   int64  `json:"claims"`
	Currency string `json:"currency,omitzero"`
	Amount   string `json:"amount,omitzero"` // of them all
	// Effect is "skipped", "held" (until something is settled or approved) or "denied".
	Effect string `json:"effect"`
}

// maxStopped bounds the list. Claims in a further currency are counted without one.
const maxStopped = 1024

// maxSiblings bounds the actions that a trial log lists under one id. Each of the
// others is still found by its own retry.
const maxSiblings = 16

// overrule turns any ruling into one that proceeds, and puts in the draft what it would have been.
func (s *State) overrule(r *receipt.Receipt, ruling Ruling, fingerprint string, err error) (Ruling, string, error) {
	// Two things cannot be written as they were claimed: the reversal of an action that
	// the log never saw, and an action_ref that another action has.
	if unseen := wire.Code(err) == "no_action"; unseen || ruling.own == nil && s.mayShareRef(r) && s.action(r.Ref) != nil {
		if unseen {
			r.Intent = new(*r.Intent)
			r.Intent.Reverses = ""
		}
		r.Preimage, r.AgentSignature, fingerprint = r.Intent.Preimage(r.Time), nil, r.Intent.Fingerprint()
		r.Ref = canon.Digest(r.Preimage)
		ruling, err = s.judge(r, fingerprint)
	}
	if g := ruling.grant; ruling.Answer == Proceed && g != nil && g.Amount != "" && g.Amount != r.Intent.Payment.Amount {
		ruling.Answer, ruling.Code, ruling.Reason = Denied, "over_limit", "a mandate would have lowered the amount to "+g.Amount
	}
	if err != nil || ruling.Answer == Proceed {
		return ruling, fingerprint, err
	}
	r.Answer, r.Code = ruling.Answer, ruling.Code
	ruling.Writes, ruling.grant, ruling.nonce = receipt.KindRerun, nil, ""
	if ruling.own == nil || ruling.own.Public.State == receipt.Failed {
		ruling.Writes, r.BlockedBy, r.Limit = receipt.KindAuthorization, ruling.BlockedBy, ruling.Limit
		if ruling.Answer == Conflict {
			r.BlockedBy = ruling.Action.Ref
		}
		if m, _ := s.choose(r, s.agent(r.Intent.Agent)); m != nil {
			ruling.grant = grantUnder(s.lineage(m), "watched")
		} else if r.AgentSignature != nil && r.AgentSignature.Named {
			r.AgentSignature = nil
		}
	}
	return ruling, fingerprint, nil
}

var errNotATrial = wire.Fault("bad_attempt", "only a trial log lets a claim proceed that it would have stopped")

// letThrough is authorize for a claim that would have been stopped. Whether it would is
// not judged: a trial log is no evidence that any rule was kept.
func (s *State) letThrough(e *wire.Entry) error {
	r := &e.Receipt
	fingerprint := wire.Fingerprint(r)
	own, others := s.related(r.Intent, fingerprint)
	switch {
	case !s.Head.Trial:
		return errNotATrial
	case own != nil && own.Public.State != receipt.Failed, own == nil && s.action(r.Ref) != nil:
		return wire.Fault("bad_attempt", "the log already has this action, so this had to be a rerun")
	case r.Intent.Reverses != "" && s.action(r.Intent.Reverses) == nil:
		return noAction(r.Intent.Reverses)
	case r.Admission != "":
		return wire.Fault("bad_grant", "a claim that would have been stopped has no admission")
	}
	if g := r.Grant; g != nil && !s.excerpted {
		if m := peek[mandate](s, mandates.byText(g.Mandate)); m == nil || !sameGrant(g, grantUnder(s.lineage(m), "watched")) {
			return wire.Fault("bad_grant", "the grant is not the one that the mandate gives")
		}
	}
	if err := s.attempt(e, &Ruling{own: own}); err != nil {
		return err
	}
	if len(others) > 0 && len(others) < maxSiblings { // keep the displaced action listed, or later claims would not find it
		s.revive(&others[0].Public)
	}
	s.countStopped(r, r.Intent.Payment)
	return nil
}

// rerun lets an action that is open or done run once more. Its hash is a claim id.
func (s *State) rerun(e *wire.Entry) error {
	r := &e.Receipt
	return s.update(r, func(a *action) error {
		if !s.Head.Trial {
			return errNotATrial
		} else if a.Public.State == receipt.Failed {
			return wire.Fault("bad_attempt", "the action has failed, so this had to be an authorization")
		}
		a.Public.Reruns, a.OpenReruns = a.Public.Reruns+1, a.OpenReruns+1
		put(s, attempts.byDigest(e.ID), attempt{Ref: r.Ref, Rerun: true})
		s.countStopped(r, a.Public.Intent.Payment)
		return nil
	})
}

// settleRerun takes the outcome of a rerun. Only a success bears on the action, and only
// its first outcome that is definite lets the action fail again.
func (s *State) settleRerun(a *action, at *attempt, e *wire.Entry) {
	r := &e.Receipt
	if r.Status != receipt.Unknown && !at.Closed {
		at.Closed, a.OpenReruns = true, a.OpenReruns-1
	}
	if r.Status == receipt.Succeeded && a.Public.State != receipt.Succeeded {
		a.revise(e)
		s.succeed(a, r)
	}
}

func (s *State) countStopped(r *receipt.Receipt, pay *receipt.Payment) {
	list, _ := get[[]Stopped](s, stoppedKey)
	this := Stopped{Answer: r.Answer, Code: r.Code, Effect: "denied"}
	switch {
	case r.Answer == Skip:
		this.Effect = "skipped"
	case r.Answer == Pending, r.Answer == Unknown, r.Code == "paused", r.Code == "awaiting_approval", r.Code == "looks_alike":
		this.Effect = "held"
	}
	place := func() int {
		return slices.IndexFunc(list, func(t Stopped) bool {
			return t.Answer == this.Answer && t.Code == this.Code && t.Currency == this.Currency
		})
	}
	if pay != nil && max(len(pay.Amount), len(pay.Currency)) <= maxTallied {
		if this.Currency = pay.Currency; place() < 0 && len(list) >= maxStopped/2 {
			this.Currency = ""
		}
	}
	i := place()
	switch list = slices.Clone(list); {
	case i < 0 && (len(list) >= maxStopped || len(this.Code) > maxTallied):
		return
	case i < 0:
		i, list = len(list), append(list, this)
	}
	if list[i].Claims++; this.Currency != "" {
		list[i].Amount = plus(list[i].Amount, pay.Amount)
	}
	put(s, stoppedKey, list)
}

// Stopped returns what a trial log would have stopped, in order of first occurrence.
func (s *State) Stopped() ([]Stopped, error) {
	list, _ := get[[]Stopped](s, stoppedKey)
	return slices.Clone(list), s.finish(nil)
}
