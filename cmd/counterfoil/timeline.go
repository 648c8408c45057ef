package main

import (
	"cmp"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

func init() {
	tellers[receipt.KindAuthorization] = tellAuthorization
	tellers[receipt.KindOutcome] = tellOutcome
	tellers[receipt.KindFinding] = tellFinding
	tellers[receipt.KindReplay] = tellReplay
	tellers[receipt.KindRefusal] = tellRefusal
}

func tellAuthorization(s *story, r *receipt.Receipt) {
	s.event(r, fmt.Sprintf("Attempt %d authorized", r.Attempt))
	s.detail("lease until", when(r.Expires))
	s.detail("provider key", r.IdempotencyKey)
	if r.Tagged {
		s.detail("tagged", "the provider's record should carry the action_ref")
	}
	tellContext(s, &r.Context)
}

func tellOutcome(s *story, r *receipt.Receipt) {
	s.event(r, "Outcome: "+string(r.Status))
	tellEffect(s, r)
}

func tellFinding(s *story, r *receipt.Receipt) {
	if r.Lookup == nil {
		s.event(r, "Resolved as "+string(r.Status))
	} else {
		s.event(r, fmt.Sprintf("Looked up at %s: %s", r.Lookup.Provider, r.Status))
		s.detail("its status", r.Lookup.Status)
	}
	tellEffect(s, r)
}

func tellReplay(s *story, r *receipt.Receipt) {
	s.event(r, retries(r.Count)+" got the recorded result")
	tellContext(s, &r.Context)
}

func tellRefusal(s *story, r *receipt.Receipt) {
	s.event(r, retries(r.Count)+" refused as "+r.Answer)
	s.detail("blocked by", r.BlockedBy)
	if in := r.Intent; in != nil && in.Payment != nil && in.Fingerprint() != s.action.Intent.Fingerprint() {
		s.detail("asked for", money.Format(in.Payment.Amount, in.Payment.Currency)+prefixed(" to ", in.Payment.Payee))
	}
	tellContext(s, &r.Context)
}

func retries(count int64) string {
	if count == 1 {
		return "A retry"
	}
	return fmt.Sprint(count, " retries")
}

func tellContext(s *story, x *receipt.Context) {
	s.detail("trigger", joined(", ", prefixed("task ", x.Task), prefixed("step ", x.Step), prefixed("event ", x.Event)))
	s.detail("inputs", prefixed("digest ", x.InputsDigest))
	s.detail("tool", joined(", ", x.Tool, prefixed("version ", x.ToolVersion), prefixed("operation ", x.Operation)))
	s.detail("policy", joined(", ", x.Policy, prefixed("version ", x.PolicyVersion)))
}

func tellEffect(s *story, r *receipt.Receipt) {
	p := &r.Confirmed
	currency := p.Currency
	if meant := s.action.Intent.Payment; meant != nil {
		currency = cmp.Or(currency, meant.Currency)
	}
	var confirmedAt string
	if !p.Time.IsZero() {
		confirmedAt = "at " + when(p.Time)
	}
	if r.ReasonDigest == "" {
		s.detail("cause", cause(r.Code))
	}
	s.detail("provider id", r.ProviderID)
	s.detail("confirmed", joined(", ", money.Format(p.Amount, currency), prefixed("to ", p.Payee),
		prefixed("converted to ", money.Format(p.ConvertedAmount, p.ConvertedCurrency)),
		prefixed("fee ", money.Format(p.Fee, cmp.Or(p.ConvertedCurrency, currency))), confirmedAt))
	s.detail("transaction", p.PaymentHash)
	s.detail("result", s.excerpt(r.ResultDigest))
}
