package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/receipt"
)

// The log's own agent sends anchors, which need no mandate.
const (
	OwnAgent   = "counterfoil"
	AnchorType = "log.anchor"
)

// permit applies the freeze, the pause and the mandate to a claim that could
// otherwise proceed. An empty answer allows it.
func (s *State) permit(r *receipt.Receipt, own *action, fingerprint string) Ruling {
	a := s.agent(r.Intent.Agent)
	if a.Record.Frozen {
		return Ruling{Answer: Denied, Code: "frozen", Reason: "this agent is frozen; stop, and ask a person"}
	}
	if paused := s.pause(r); paused.Answer != "" {
		return paused
	}
	if a.Asked { // a rejection stands, whichever mandate would now allow the action
		if req, _ := get[receipt.Request](s, requests.byDigest(fingerprint)); req.State == receipt.Rejected && r.Time.Before(req.Expires) {
			return Ruling{Answer: Denied, Code: "rejected", Request: req.ID, Limit: &receipt.Limit{Mandate: req.Grant.Mandate, Name: req.Grant.Reason},
				Reason: "an approver has rejected this action; do not send it"}
		}
	}
	m, denial := s.choose(r, a)
	if m == nil {
		return denial
	}
	limits := limitsOf(&m.Terms, a)
	grant := &receipt.Grant{Mandate: m.Terms.ID, Version: m.Terms.Version, Reason: "within_limits", Tier: limits.Score}
	caps, nonce, denial := s.admit(&m.Terms, r, fingerprint)
	if denial.Answer != "" {
		return denial
	}
	amount, denial := s.fit(&m.Terms, limits, caps, r, own)
	if denial.Answer != "" {
		return denial
	}
	if r.Intent.Payment != nil && r.Intent.Payment.UpTo {
		grant.Amount = amount
	}
	ruling := Ruling{grant: grant, nonce: nonce}
	switch t := &m.Terms; {
	case t.ApproveAll:
		s.approve(t, "approve_all", r, fingerprint, &ruling)
	case t.ApproveAfterDispute && a.LastDispute > m.Seq:
		s.approve(t, "approve_after_dispute", r, fingerprint, &ruling)
	case limits.ApproveAbove != "" && less(limits.ApproveAbove, amount):
		s.approve(t, "approve_above", r, fingerprint, &ruling)
	}
	return ruling
}

// choose returns the mandate that a claim falls under. With no mandate and no
// answer, the claim needs none.
func (s *State) choose(r *receipt.Receipt, a *agent) (*mandate, Ruling) {
	deny := func(limit *receipt.Limit, format string, args ...any) (*mandate, Ruling) {
		return nil, Ruling{Answer: Denied, Code: "no_mandate", Limit: limit, Reason: fmt.Sprintf(format+"; ask a person", args...)}
	}
	in := r.Intent
	var ids []string
	switch exempt := in.Agent == OwnAgent && in.Type == AnchorType && in.Payment == nil; {
	case r.Grant != nil:
		ids = []string{r.Grant.Mandate}
	case !exempt && (s.Head.Required || a.BoundAll || a.BoundPayments && in.Payment != nil):
		ids, _ = get[[]string](s, rosters.byText(in.Agent))
	default:
		return nil, Ruling{}
	}
	var covering []*mandate
	var nearest *receipt.Limit
	for _, id := range ids {
		if m := peek[mandate](s, mandates.byText(id)); m == nil {
			continue
		} else if why := uncovered(m, r, a); why == "" {
			covering = append(covering, m)
		} else if why != "agent_id" {
			nearest = &receipt.Limit{Mandate: id, Name: why}
		}
	}
	if len(covering) > 1 { // one that is used up is no rival, but still explains a denial
		newest := covering[len(covering)-1]
		if covering = slices.DeleteFunc(covering, func(m *mandate) bool { return s.usedUp(&m.Terms) }); len(covering) == 0 {
			covering = append(covering, newest)
		}
	}
	switch {
	case len(covering) == 1:
		return covering[0], Ruling{}
	case len(covering) > 1:
		return deny(nil, "%d mandates cover this action, and the claim names none of them", len(covering))
	case nearest != nil:
		return deny(nearest, "mandate %s does not cover this action (%s)", nearest.Mandate, nearest.Name)
	}
	return deny(nil, "no mandate of this agent covers this action")
}

// Limits returns those of a mandate at the tier that its agent has earned.
func (s *State) Limits(m *receipt.Mandate) (receipt.Tier, error) {
	return limitsOf(m, s.agent(m.Agent)), s.finish(nil)
}

// limitsOf returns the limits that the agent's score has earned.
func limitsOf(m *receipt.Mandate, a *agent) receipt.Tier {
	if len(m.Tiers) == 0 {
		return limitsAt(m, 0)
	}
	return limitsAt(m, score(totalIn(a.Record.Totals, m.Currency)))
}

func limitsAt(m *receipt.Mandate, earned int) receipt.Tier {
	limits := receipt.Tier{MaxAmount: m.MaxAmount, Budget: m.Budget, PeriodBudget: m.PeriodBudget, ApproveAbove: m.ApproveAbove}
	for _, t := range m.Tiers {
		if t.Score <= earned {
			limits = receipt.Tier{Score: t.Score, MaxAmount: cmp.Or(t.MaxAmount, limits.MaxAmount), Budget: cmp.Or(t.Budget, limits.Budget),
				PeriodBudget: cmp.Or(t.PeriodBudget, limits.PeriodBudget), ApproveAbove: cmp.Or(t.ApproveAbove, limits.ApproveAbove)}
		}
	}
	return limits
}

// A ceiling is what one limit leaves for the next payment.
type ceiling struct{ name, left string }

// fit returns the amount that the limits allow, clamped if the claim asks for that.
func (s *State) fit(m *receipt.Mandate, limits receipt.Tier, caps []ceiling, r *receipt.Receipt, own *action) (string, Ruling) {
	deny := func(name, left string) (string, Ruling) {
		allows := map[bool]string{true: "asks for at least", false: "leaves"}[name == "min_amount"]
		return "", Ruling{Answer: Denied, Code: "over_limit", Limit: &receipt.Limit{Mandate: m.ID, Name: name, Left: left},
			Reason: fmt.Sprintf("the limit %s of mandate %s %s %s; wait, or ask a person", name, m.ID, allows, left)}
	}
	total, _ := get[draw](s, draws.byText(m.ID, ""))
	var period draw
	if m.Period != "" {
		period, _ = get[draw](s, draws.byText(m.ID, periodAt(m.Period, r.Time)))
	}
	for _, c := range [...]struct {
		name        string
		limit, used int64
	}{{"uses", m.Uses, total.Uses}, {"period_uses", m.PeriodUses, period.Uses}, {"max_open", m.MaxOpen, total.Open}} {
		if c.limit > 0 && c.used >= c.limit {
			return deny(c.name, "0")
		}
	}
	pay := r.Intent.Payment
	if pay == nil {
		return "", Ruling{}
	}
	for _, c := range [...][3]string{
		{"max_amount", limits.MaxAmount, ""}, {"budget", limits.Budget, total.used()}, {"period_budget", limits.PeriodBudget, period.used()},
	} {
		if c[1] != "" {
			caps = append(caps, ceiling{c[0], remaining(c[1], c[2])})
		}
	}
	amount, clamp := pay.Amount, pay.UpTo
	if own != nil && own.Fixed { // the first authorization fixed it
		amount, clamp = own.Public.Amount(), false
	}
	if less(amount, m.MinAmount) {
		return deny("min_amount", m.MinAmount)
	}
	for _, c := range caps {
		if !less(c.left, amount) {
			continue
		}
		if !clamp || less(c.left, larger(m.MinAmount, "1")) {
			return deny(c.name, c.left)
		}
		amount = c.left
	}
	return amount, Ruling{}
}
