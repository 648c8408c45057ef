package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Outcome is a chain.Outcome.
type Outcome struct {
	Status         receipt.Status
	Result         []byte
	ResultDigest   string
	ProviderID     string
	Confirmed      receipt.Confirmed
	Code, Reason   string
	Actor          string
	AgentSignature *receipt.AgentSignature
}

// Settle records the outcome of the attempt that a claim id names.
func (l *Log) Settle(ctx context.Context, claim string, o Outcome) (receipt.Action, error) {
	claim, err := hexID("a claim id", claim)
	if err != nil {
		return receipt.Action{}, err
	}
	if l.opts.Redact != nil && o.Reason != "" {
		o.Reason = string(l.opts.Redact([]byte(o.Reason)))
	}
	// An outcome is too important to refuse for its reason.
	o.Reason = strings.ToValidUTF8(o.Reason[:min(len(o.Reason), syntax.MaxText)], "?")
	draft, bodies := l.draft(o)
	draft.Kind, draft.Claim, draft.AgentSignature = receipt.KindOutcome, claim, o.AgentSignature
	if err := l.sign(ctx, &draft); err != nil {
		return receipt.Action{}, err
	}
	ctx, traced := tracing.Start(ctx, "settle")
	out, err := l.Append(ctx, draft, bodies...)
	traced.End(out.Action.Ref, string(out.Action.State), "")
	return out.Action, err
}

// Resolve records an operator's finding, unless the action has changed since it was seen.
func (l *Log) Resolve(ctx context.Context, seen receipt.Action, o Outcome) (receipt.Action, error) {
	var c syntax.Checker
	if c.Need("the reason", strings.TrimSpace(o.Reason)); c.Err != nil {
		return receipt.Action{}, invalid(c.Err)
	}
	if o.Status == receipt.Succeeded {
		if err := l.completeFinding(ctx, &o, seen.Ref); err != nil {
			return receipt.Action{}, err
		}
	}
	draft, bodies := l.draft(o)
	draft.Kind, draft.Ref, draft.Saw = receipt.KindFinding, seen.Ref, seen.Revision
	out, err := l.Append(ctx, draft, bodies...)
	return out.Action, err
}

// draft returns the members that an outcome and a finding share, and their bodies.
func (l *Log) draft(o Outcome) (r receipt.Receipt, bodies [][]byte) {
	r = receipt.Receipt{Actor: o.Actor, Status: o.Status, ProviderID: o.ProviderID, Confirmed: o.Confirmed, Code: o.Code}
	r.Confirmed.Currency = syntax.Currency(o.Confirmed.Currency)
	r.Confirmed.ConvertedCurrency = syntax.Currency(o.Confirmed.ConvertedCurrency)
	if o.Reason != "" {
		bodies = append(bodies, []byte(o.Reason))
		r.ReasonDigest = canon.Sum(bodies[0])
	}
	if l.opts.Redact != nil && len(o.Result) > 0 {
		o.Result = l.opts.Redact(append([]byte(nil), o.Result...))
	}
	if len(o.Result) == 0 {
		r.ResultDigest, r.ResultOmitted = o.ResultDigest, o.ResultDigest != ""
		return r, bodies
	}
	r.ResultDigest, r.ResultOmitted = canon.Sum(o.Result), len(o.Result) > syntax.MaxBody
	if !r.ResultOmitted {
		bodies = append(bodies, o.Result)
	}
	return r, bodies
}

// hexID reads an action_ref or a claim id as people paste it.
func hexID(what, id string) (string, error) {
	clean := strings.ToLower(strings.TrimSpace(id))
	if !syntax.IsHex(clean, 64) {
		return "", invalid(fmt.Errorf("%s is 64 hex digits, and %.80q is not", what, id))
	}
	return clean, nil
}
