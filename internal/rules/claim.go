package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// The answers to a claim.
const (
	Proceed  = "PROCEED"
	Skip     = "SKIP"
	Pending  = "PENDING"
	Unknown  = "UNKNOWN"
	Conflict = "CONFLICT"
	Denied   = "DENIED"
)

// The reasons that a caller may also come to by itself.
const (
	ReasonDisputed = "the records of this action disagree; do not send it again, and ask a person"
	ReasonUnderWay = "this action is under way; wait for it"
)

// A Ruling is the answer to a claim. An agent will read the reason, so it says
// to wait or to ask a person, and never how to lift the block.
type Ruling struct {
	Answer string
	// Code is the short cause of any answer but Proceed. It is also the error
	// code for an authorization that was signed in spite of it.
	Code, Reason string
	// Action is the earlier action that the claim found, if there is one.
	Action    *receipt.Action
	Fields    []string // those that differ, in a conflict
	BlockedBy string   // another action that stands in the way
	// Repeat says that this very call was already told to proceed.
	Repeat bool
	// Limit is the one that denied the claim; Request, the one that it waits on.
	Limit   *receipt.Limit
	Request string
	// Writes is the kind of receipt that the claim calls for, if that is not a
	// replay or a refusal: an authorization, a presumption, a request or a rerun.
	Writes receipt.Kind

	own   *action
	grant *receipt.Grant
	asks  []*receipt.Mandate // whose approvers a request is for
	nonce string             // the key under which to spend an admission
}

// Claim rules on a draft authorization: its time, intent, context and, if the
// caller chose them, its preimage, mandate and admission. If the ruling writes a
// receipt, the draft becomes that receipt.
func (s *State) Claim(r *receipt.Receipt) (Ruling, error) {
	return s.claim(r, func(ruling Ruling) Ruling { return ruling })
}

// ClaimInTeam is Claim for a caller that is about to act, and has a repeat window or
// else 0. It also refuses what would pay twice or overspend within a team of agents.
func (s *State) ClaimInTeam(r *receipt.Receipt, window time.Duration) (Ruling, error) {
	return s.claim(r, func(ruling Ruling) Ruling { return s.withTeam(r, ruling, window) })
}

func (s *State) claim(r *receipt.Receipt, narrow func(Ruling) Ruling) (Ruling, error) {
	if err := checkResidue(r); err != nil {
		return Ruling{}, err
	}
	var fingerprint string
	if r.Preimage == nil {
		r.Preimage = r.Intent.Preimage(r.Time)
		fingerprint = wire.Fingerprint(r)
	} else {
		fingerprint = r.Intent.Fingerprint()
	}
	r.Ref = canon.Digest(r.Preimage)
	ruling, err := s.judge(r, fingerprint)
	if err == nil {
		ruling = narrow(ruling)
	}
	if s.Head.Trial && !ruling.repeats(r) {
		ruling, fingerprint, err = s.overrule(r, ruling, fingerprint, err)
	}
	own := ruling.own
	if r.AgentSignature != nil && ruling.Writes != receipt.KindAuthorization {
		r.AgentSignature = nil
	}
	r.Kind, r.Grant = ruling.Writes, ruling.grant
	if ruling.nonce == "" {
		r.Admission = "" // no mandate asked for it, and nobody has checked it
	}
	if r.Kind == receipt.KindPresumption {
		r.Expires, r.SecretDigest = s.Head.Hold.Time.Add(r.Expires.Sub(r.Time)), ""
	}
	switch {
	case r.Kind == receipt.KindRerun:
		*r = receipt.Receipt{Kind: r.Kind, Actor: r.Actor, Ref: own.Public.Ref, Context: r.Context, Answer: r.Answer, Code: r.Code}
	case r.Kind == receipt.KindRequest:
		*r = receipt.Receipt{Kind: r.Kind, Actor: r.Actor, Intent: r.Intent, Context: r.Context,
			ReasonDigest: r.ReasonDigest, Grant: r.Grant, Admission: r.Admission, BlockedBy: ruling.BlockedBy}
	case r.Kind != "" && own == nil:
		r.Attempt, r.IdempotencyKey = 1, receipt.IdempotencyKey(fingerprint, 0)
	case r.Kind != "":
		r.Attempt, r.IdempotencyKey = own.Public.Attempt+1, receipt.IdempotencyKey(fingerprint, own.Declines)
		r.Ref, r.Preimage = own.Public.Ref, own.preimage()
	default:
		ruling.Repeat = ruling.repeats(r)
	}
	if err = s.finish(err); err != nil {
		return Ruling{}, err
	}
	return ruling, nil
}

// repeats reports whether the claim is the very call that was last told to proceed.
func (ruling *Ruling) repeats(r *receipt.Receipt) bool {
	return ruling.Code == "already_open" && ruling.own.Secret != "" && ruling.own.Secret == r.SecretDigest
}

// checkResidue refuses a name that still has a part of its file: the same row of a
// clean file would be another action. That is care for callers, and no rule of a log.
func checkResidue(r *receipt.Receipt) error {
	in, pay := r.Intent, cmp.Or(r.Intent.Payment, new(receipt.Payment))
	for _, f := range [...][2]string{{"agent_id", in.Agent}, {"action_type", in.Type}, {"scope", in.Scope}, {"id", in.ID}, {"task", r.Context.Task},
		{"currency", pay.Currency}, {"provider", pay.Provider}, {"payee", pay.Payee}, {"payer", pay.Payer}} {
		if syntax.HasResidue(f[1]) {
			return wire.Fault("bad_receipt", "%s %+.80q has a stray carriage return or byte order mark, which would make it another name", f[0], f[1])
		}
	}
	return nil
}

func (a *action) preimage() *receipt.Preimage {
	in := &a.Public.Intent
	p := in.Preimage(a.Public.Created)
	p.Timestamp = cmp.Or(a.Timestamp, p.Timestamp)
	if a.Given {
		p.Type, p.Agent, p.Scope = in.Type, in.Agent, in.Scope
	}
	return p
}

// judge tests a claim in order: conflict, the action's own state, what a
// restore may have lost, then the freeze, the pause and the mandate.
func (s *State) judge(r *receipt.Receipt, fingerprint string) (Ruling, error) {
	own, others := s.related(r.Intent, fingerprint)
	ruling := s.conflict(r, own, others)
	if ruling.Answer == "" {
		ruling = standing(own, others, r.Time)
	}
	if ruling.Answer == "" && r.Intent.Reverses != "" && s.action(r.Intent.Reverses) == nil {
		return Ruling{}, fmt.Errorf("reverses: %w", noAction(r.Intent.Reverses))
	}
	if ruling.Answer == "" || ruling.Answer == Pending {
		s.held(r, own, &ruling)
	}
	if ruling.Answer == "" {
		ruling = s.permit(r, own, fingerprint)
	}
	if ruling.Answer == "" {
		ruling.Answer, ruling.Writes = Proceed, receipt.KindAuthorization
	}
	if ruling.own = own; own != nil && ruling.Action == nil {
		ruling.Action = new(own.at(r.Time))
	}
	return ruling, nil
}

func (s *State) conflict(r *receipt.Receipt, own *action, others []*action) Ruling {
	with := func(a *action, shared string) Ruling {
		fields := Differences(r.Intent, &a.Public.Intent)
		return Ruling{Answer: Conflict, Code: "conflict", Action: new(a.at(r.Time)), Fields: fields, Reason: fmt.Sprintf(
			"this %s already names an action that differs in %s; do not send it, and ask a person", shared, strings.Join(fields, ", "))}
	}
	if len(others) > 0 && (own == nil || own.Public.State == receipt.Failed) {
		latest, _ := get[identity](s, identities.byText(r.Intent.Agent, r.Intent.ID))
		for _, a := range others {
			// A dispute over a displaced action is the claim's own; see standing.
			if a.Public.Ref == latest.Ref || a.Public.State != receipt.Disputed {
				return with(a, "id")
			}
		}
	}
	if own == nil && s.mayShareRef(r) {
		if a := s.action(r.Ref); a != nil {
			return with(a, "action_ref")
		}
	}
	return Ruling{}
}

// mayShareRef reports whether an action with another intent could have a claim's
// action_ref. A derived preimage holds the fingerprint, so one of the two must be given.
func (s *State) mayShareRef(r *receipt.Receipt) bool {
	return r.Preimage != nil && (s.Head.Given || r.Preimage.Scope == r.Intent.Scope)
}

// standing answers from the action's own state. A dispute under its id counts as its own.
func standing(own *action, others []*action, now time.Time) Ruling {
	disputed := Ruling{Answer: Unknown, Code: "unresolved", Reason: ReasonDisputed}
	for i := range others {
		if others[i].Public.State == receipt.Disputed {
			disputed.BlockedBy = others[i].Public.Ref
			return disputed
		}
	}
	if own == nil {
		return Ruling{}
	}
	switch own.stateAt(now) {
	case receipt.Succeeded:
		return Ruling{Answer: Skip, Code: "already_succeeded", Reason: "this action is already done"}
	case receipt.Pending:
		return Ruling{Answer: Pending, Code: "already_open", Reason: ReasonUnderWay}
	case receipt.Unknown:
		return Ruling{Answer: Unknown, Code: "unresolved",
			Reason: "an earlier attempt may have taken effect; do not send it again, but wait or ask a person"}
	case receipt.Disputed:
		return disputed
	}
	return Ruling{}
}
