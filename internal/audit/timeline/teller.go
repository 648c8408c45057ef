package timeline

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// tell adds the event of a receipt, and then a detail for each thing that the receipt adds.
func tell(s *telling, r *receipt.Receipt) {
	switch r.Kind {
	case receipt.KindAuthorization:
		s.event(r, fmt.Sprintf("Attempt %d authorized", r.Attempt))
		s.detail("lease until", s.when(r.Expires))
		tellTrial(s, r)
		tellAttempt(s, r)
		tellSignature(s, r)
	case receipt.KindPresumption:
		s.event(r, fmt.Sprintf("Attempt %d presumed: the restored log may have forgotten it", r.Attempt))
		tellAttempt(s, r)
	case receipt.KindRerun:
		s.event(r, "Run again, because this is a trial log")
		tellTrial(s, r)
		tellContext(s, &r.Context)
	case receipt.KindReplay:
		s.event(r, retries(r.Count)+" got the recorded result")
		tellContext(s, &r.Context)
	case receipt.KindRefusal:
		tellRefusal(s, r)
	case receipt.KindDispatch:
		tellDispatch(s, r)
	case receipt.KindOutcome:
		s.event(r, "Outcome: "+string(r.Status))
		tellEffect(s, r)
		tellSignature(s, r)
	case receipt.KindFinding:
		tellFinding(s, r)
	case receipt.KindDelivery:
		tellFollowUp(s, r, "Delivered")
	case receipt.KindClearing:
		tellFollowUp(s, r, "Cleared")
	case receipt.KindCosignature:
		s.event(r, "Cosigned by a "+r.Role)
		s.detail("key", r.Endorsement.Key)
		s.detail("outcome", r.Outcome)
	case receipt.KindApproval:
		s.event(r, "Approved")
		s.detail("good until", s.when(r.Expires))
		s.detail("key", r.Endorsement.Key)
	case receipt.KindErasure:
		s.event(r, "Arguments, results and reasons erased")
		s.detail("cause", r.Code)
	default:
		s.event(r, string(r.Kind))
	}
}

// tellTrial says what a trial log would have answered, had it been a real one.
func tellTrial(s *telling, r *receipt.Receipt) {
	s.detail("would be", text.Joined(": ", r.Answer, r.Code))
	tellObstacle(s, r)
}

func tellObstacle(s *telling, r *receipt.Receipt) {
	s.detail("blocked by", r.BlockedBy)
	if l := r.Limit; l != nil {
		s.detail("limit", fmt.Sprintf("%s of mandate %s", l.Name, l.Mandate))
	}
}

func tellSignature(s *telling, r *receipt.Receipt) {
	if r.AgentSignature != nil {
		s.detail("signed by", "the agent's key "+r.AgentSignature.Key)
	}
}

func tellAttempt(s *telling, r *receipt.Receipt) {
	if g := r.Grant; g != nil {
		s.detail("mandate", fmt.Sprintf("%s, version %d: %s", g.Mandate, g.Version, strings.ReplaceAll(g.Reason, "_", " ")))
		for _, above := range *cmp.Or(g.Ancestors, new([]receipt.Ancestor)) {
			s.detail("under", fmt.Sprintf("%s, version %d", above.Mandate, above.Version))
		}
		if g.Tier > 0 {
			s.detail("tier", fmt.Sprint("from score ", g.Tier))
		}
		if p := r.Intent.Payment; p != nil {
			s.detail("granted", money.Format(g.Amount, p.Currency))
		}
		for _, earlier := range *cmp.Or(g.OtherApprovals, new([]string)) {
			s.detail("approval", earlier)
		}
		s.detail("approval", g.Approval)
	}
	if r.Admission != "" {
		s.detail("admitted", "by a signed verdict of the mandate's issuer")
	}
	s.detail("provider key", r.IdempotencyKey)
	if r.Tagged {
		s.detail("tagged", "the provider's record should carry the action_ref")
	}
	tellContext(s, &r.Context)
}

func tellDispatch(s *telling, r *receipt.Receipt) {
	s.event(r, "Payment signed, to be sent")
	s.detail("its id", r.Dispatch.ID)
	if !r.Dispatch.Expires.IsZero() {
		s.detail("good until", s.when(r.Dispatch.Expires))
	}
}

func tellFollowUp(s *telling, r *receipt.Receipt, what string) {
	s.event(r, what)
	s.detail("order", r.OrderID)
	s.detail("delivery", r.DeliveryID)
	tellEffect(s, r)
}

func tellFinding(s *telling, r *receipt.Receipt) {
	if r.Lookup == nil {
		s.event(r, "Resolved as "+string(r.Status))
	} else {
		s.event(r, fmt.Sprintf("Looked up at %s: %s", r.Lookup.Provider, r.Status))
		s.detail("its status", r.Lookup.Status)
	}
	tellEffect(s, r)
}

func tellRefusal(s *telling, r *receipt.Receipt) {
	s.event(r, retries(r.Count)+" refused as "+r.Answer)
	tellObstacle(s, r)
	if in := r.Intent; in != nil && in.Payment != nil && in.Fingerprint() != s.action.Intent.Fingerprint() {
		s.detail("asked for", money.Format(in.Payment.Amount, in.Payment.Currency)+text.Prefixed(" to ", in.Payment.Payee))
	}
	tellContext(s, &r.Context)
}

func retries(count int64) string {
	if count == 1 {
		return "A retry"
	}
	return fmt.Sprint(count, " retries")
}

func tellContext(s *telling, x *receipt.Context) {
	s.detail("trigger", text.Joined(", ", text.Prefixed("task ", x.Task), text.Prefixed("step ", x.Step), text.Prefixed("event ", x.Event)))
	s.detail("inputs", text.Prefixed("digest ", x.InputsDigest))
	s.detail("tool", text.Joined(", ", x.Tool, text.Prefixed("version ", x.ToolVersion), text.Prefixed("operation ", x.Operation)))
	s.detail("policy", text.Joined(", ", x.Policy, text.Prefixed("version ", x.PolicyVersion)))
}

func tellEffect(s *telling, r *receipt.Receipt) {
	p := &r.Confirmed
	currency := p.Currency
	if meant := s.action.Intent.Payment; meant != nil {
		currency = cmp.Or(currency, meant.Currency)
	}
	var confirmedAt string
	if !p.Time.IsZero() {
		confirmedAt = "at " + s.when(p.Time)
	}
	if r.ReasonDigest == "" {
		s.detail("cause", Cause(r.Code))
	}
	s.detail("provider id", r.ProviderID)
	s.detail("confirmed", text.Joined(", ", money.Format(p.Amount, currency), text.Prefixed("to ", p.Payee),
		text.Prefixed("converted to ", money.Format(p.ConvertedAmount, p.ConvertedCurrency)),
		text.Prefixed("fee ", money.Format(p.Fee, cmp.Or(p.ConvertedCurrency, currency))), confirmedAt))
	s.detail("transaction", p.PaymentHash)
	s.detail("result", s.excerpt(r.ResultDigest))
}
