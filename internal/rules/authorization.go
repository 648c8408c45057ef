package rules

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// justify demands that a receipt is the one that its claim called for.
func (s *State) justify(r *receipt.Receipt, fingerprint string) (Ruling, error) {
	ruling, err := s.judge(r, fingerprint)
	cause, _, _ := strings.Cut(ruling.Reason, ";")
	switch {
	case err != nil:
	case r.Grant == nil && r.Kind == receipt.KindAuthorization && (ruling.grant != nil || ruling.Limit != nil) && ruling.Code != "rejected" && ruling.Code != "restored":
		// Whichever mandate our search found, the receipt names none.
		err = wire.Fault("no_mandate", "the log authorized an action that needs a mandate, and names none")
	case ruling.Writes != r.Kind && ruling.Answer == Proceed:
		err = wire.Fault("bad_attempt", "the log wrote a %s for a claim that it had to answer with PROCEED", r.Kind)
	case ruling.Writes != r.Kind:
		err = wire.Fault(ruling.Code, "the log wrote this %s for a claim that it had to answer with %s: %s", r.Kind, ruling.Answer, cause)
	case !sameGrant(r.Grant, ruling.grant), (r.Admission == "") != (ruling.nonce == ""):
		err = wire.Fault("bad_grant", "the grant is not the one that the agent's mandate gives")
	}
	return ruling, err
}

func sameGrant(a, b *receipt.Grant) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b || reflect.DeepEqual(a, b)
}

// noActionYet is what an action was before its first attempt.
var noActionYet action

// authorize begins an attempt: a real one, or one that a restore may have lost.
func (s *State) authorize(e *wire.Entry) error { return s.authorizeAs(e, &e.Receipt) }

// authorizeAs is authorize that judges claim in place of the receipt.
func (s *State) authorizeAs(e *wire.Entry, claim *receipt.Receipt) error {
	if claim.Answer != "" {
		return s.letThrough(e)
	}
	ruling, err := s.justify(claim, wire.Fingerprint(claim))
	if err != nil {
		return err
	}
	return s.attempt(e, &ruling)
}

// attempt is authorize for a receipt whose ruling has been made.
func (s *State) attempt(e *wire.Entry, ruling *Ruling) error {
	r, fingerprint := &e.Receipt, wire.Fingerprint(&e.Receipt)
	before := cmp.Or(ruling.own, &noActionYet)
	a := new(*before)
	if ruling.own == nil {
		a.Public.Ref, a.Public.Intent, a.Public.Seq, a.Public.Created = r.Ref, *r.Intent, r.Seq, r.Time
		a.Given = r.Preimage.Scope == r.Intent.Scope
		s.Head.Given = s.Head.Given || a.Given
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
	if ruling.nonce != "" {
		put(s, ruling.nonce, fingerprint)
	}
	if s.agent(r.Intent.Agent).Asked {
		s.setWaiting(r.Intent.Agent, fingerprint, r.Time, false)
	}
	if r.Attempt == 1 && r.Intent.Reverses != "" {
		s.noteReversal(r)
	}
	s.beginAttempt(a, e)
	s.listOwnKey(r)
	s.listInTeam(r)
	s.identify(&a.Public, fingerprint)
	s.save(before, a, r.Seq)
	return nil
}

func (s *State) beginAttempt(a *action, e *wire.Entry) {
	r, p := &e.Receipt, &a.Public
	if len(a.Reports) > 0 {
		put(s, attempts.byDigest(p.Claim), attempt{Ref: p.Ref, Reports: a.Reports})
	}
	a.Declined, a.Dispatched, a.Secret, a.Reports = false, false, r.SecretDigest, nil
	p.State, p.Attempt, p.Claim, p.Expires = receipt.Pending, r.Attempt, e.ID, r.Expires
	p.IdempotencyKey, p.Task, p.Tagged = r.IdempotencyKey, r.Context.Task, r.Tagged
	p.Code, p.Grant, p.ClaimKey, p.OutcomeKey, a.Vouched = "", r.Grant, keyOf(r.AgentSignature), "", false
	s.placeUnder(a, r)
	if s.Head.Hold != nil {
		a.Checked = r.Seq
	}
	if r.Kind == receipt.KindPresumption { // nobody holds its claim id, so nobody can settle it
		p.State, p.Code, p.Since = receipt.Unknown, "restored", s.Head.Hold.Since
	} else {
		put(s, attempts.byDigest(e.ID), attempt{Ref: p.Ref})
		if a.Fixed = true; r.Grant != nil {
			p.Clamped = r.Grant.Amount
		}
	}
	forgetEffect(p)
	a.revise(e)
}
