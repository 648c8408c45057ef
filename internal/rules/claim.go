package rules

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/canon"
	"github.com/counterfoil/counterfoil/internal/wire"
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

	own *action
}

// Claim rules on a draft authorization: its time, intent, context and, if the
// caller chose one, its preimage. On Proceed it fills in the rest of the draft.
func (s *State) Claim(r *receipt.Receipt) (Ruling, error) {
	if r.Preimage == nil {
		r.Preimage = r.Intent.Preimage(r.Time)
	}
	r.Ref = canon.Digest(r.Preimage)
	fingerprint := r.Intent.Fingerprint()
	ruling, err := s.judge(r, fingerprint)
	own := ruling.own
	switch {
	case ruling.Answer == Proceed && own == nil:
		r.Attempt, r.IdempotencyKey = 1, receipt.IdempotencyKey(fingerprint, 0)
	case ruling.Answer == Proceed:
		r.Attempt, r.IdempotencyKey = own.Public.Attempt+1, receipt.IdempotencyKey(fingerprint, own.Declines)
		r.Ref, r.Preimage = own.Public.Ref, own.preimage()
	case ruling.Code == "already_open":
		ruling.Repeat = own.Secret != "" && own.Secret == r.SecretDigest
	}
	if err = s.finish(err); err != nil {
		return Ruling{}, err
	}
	return ruling, nil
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

// judge tests a claim in order: conflict, the action's own state, the pause.
func (s *State) judge(r *receipt.Receipt, fingerprint string) (Ruling, error) {
	own, others := s.kin(r.Intent, fingerprint)
	ruling := s.conflict(r, own, others)
	if ruling.Answer == "" {
		ruling = standing(own, others, r.Time)
	}
	if ruling.Answer == "" && r.Intent.Reverses != "" {
		if _, found := get[action](s, actionKey(r.Intent.Reverses)); !found {
			return Ruling{}, fmt.Errorf("reverses: %w", noAction(r.Intent.Reverses))
		}
	}
	if ruling.Answer == "" {
		ruling = s.pause(r)
	}
	ruling.Answer = cmp.Or(ruling.Answer, Proceed)
	if ruling.own = own; own != nil && ruling.Action == nil {
		ruling.Action = new(own.at(r.Time))
	}
	return ruling, nil
}

func (s *State) conflict(r *receipt.Receipt, own *action, others []action) Ruling {
	with := func(a *action, shared string) Ruling {
		fields := differences(r.Intent, &a.Public.Intent)
		return Ruling{Answer: Conflict, Code: "conflict", Action: new(a.at(r.Time)), Fields: fields, Reason: fmt.Sprintf(
			"this %s already names an action that differs in %s; do not send it, and ask a person", shared, strings.Join(fields, ", "))}
	}
	if own == nil || own.Public.State == receipt.Failed {
		latest, _ := get[identity](s, hashed("id/", r.Intent.Agent, r.Intent.ID))
		for i := range others {
			// A dispute over a displaced action is the claim's own; see standing.
			if a := &others[i]; a.Public.Ref == latest.Ref || a.Public.State != receipt.Disputed {
				return with(a, "id")
			}
		}
	}
	if own == nil {
		if a, found := get[action](s, actionKey(r.Ref)); found {
			return with(&a, "action_ref")
		}
	}
	return Ruling{}
}

// standing answers from the action's own state. A dispute under its id counts as its own.
func standing(own *action, others []action, now time.Time) Ruling {
	disputed := Ruling{Answer: Unknown, Code: "unresolved",
		Reason: "the records of this action disagree; do not send it again, and ask a person"}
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
		return Ruling{Answer: Pending, Code: "already_open", Reason: "this action is under way; wait for it"}
	case receipt.Unknown:
		return Ruling{Answer: Unknown, Code: "unresolved",
			Reason: "an earlier attempt may have taken effect; do not send it again, but wait or ask a person"}
	case receipt.Disputed:
		return disputed
	}
	return Ruling{}
}

func (s *State) authorize(e *wire.Entry) error {
	r := &e.Receipt
	fingerprint := r.Intent.Fingerprint()
	ruling, err := s.judge(r, fingerprint)
	if err != nil {
		return err
	}
	if ruling.Answer != Proceed {
		cause, _, _ := strings.Cut(ruling.Reason, ";")
		return wire.Fault(ruling.Code, "the log authorized a claim that it had to answer with %s: %s", ruling.Answer, cause)
	}
	a := ruling.own
	if a == nil {
		a = &action{Public: receipt.Action{Ref: r.Ref, Intent: *r.Intent, Seq: r.Seq, Created: r.Time}}
		a.Given = r.Preimage.Scope == r.Intent.Scope
		if r.Preimage.Timestamp != canon.FormatTime(r.Time) {
			a.Timestamp = r.Preimage.Timestamp
		}
	}
	switch key := receipt.IdempotencyKey(fingerprint, a.Declines); {
	case r.Ref != a.Public.Ref:
		return wire.Fault("bad_attempt", "a retry must keep the action_ref of the first attempt, %s", a.Public.Ref)
	case r.Attempt != a.Public.Attempt+1:
		return wire.Fault("bad_attempt", "this is attempt %d, not attempt %d", a.Public.Attempt+1, r.Attempt)
	case r.IdempotencyKey != key:
		return wire.Fault("bad_idempotency_key", "after %d declines the idempotency_key must be %s", a.Declines, key)
	}
	before := a.Public
	s.beginAttempt(a, e)
	s.identify(&a.Public, fingerprint)
	s.save(&before, a, r.Seq)
	return nil
}

func (s *State) beginAttempt(a *action, e *wire.Entry) {
	r, p := &e.Receipt, &a.Public
	if len(a.Reports) > 0 {
		put(s, attemptKey(p.Claim), attempt{Ref: p.Ref, Reports: a.Reports})
	}
	put(s, attemptKey(e.ID), attempt{Ref: p.Ref})
	a.Declined, a.Secret, a.Reports = false, r.SecretDigest, nil
	p.State, p.Attempt, p.Claim, p.Expires = receipt.Pending, r.Attempt, e.ID, r.Expires
	p.IdempotencyKey, p.Task, p.Tagged = r.IdempotencyKey, r.Context.Task, r.Tagged
	p.Code = ""
	forgetEffect(p)
	a.revise(e)
}
