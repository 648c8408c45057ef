package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// The log's own agent sends anchors, which need no mandate.
const (
	OwnAgent   = "counterfoil"
	AnchorType = "log.anchor"
)

// permit applies the agent's keys, the freeze, the pause and the mandate to a claim that
// could otherwise proceed. An empty answer allows it.
func (s *State) permit(r *receipt.Receipt, own *action, fingerprint string) Ruling {
	a := s.agent(r.Intent.Agent)
	if r.Kind != receipt.KindRequest && !a.accepts(r.AgentSignature) { // a request holds no signature
		return Ruling{Answer: Denied, Code: "unsigned", Reason: "this agent's claims must be signed by one of its keys, and this one is not; ask a person"}
	}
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
	return s.grant(s.lineage(m), r, own, fingerprint)
}

// grant rules on a claim under a mandate and its ancestors, all of which cover it.
func (s *State) grant(line []*mandate, r *receipt.Receipt, own *action, fingerprint string) (ruling Ruling) {
	for _, m := range line[1:] {
		if s.agent(m.Terms.Agent).Record.Frozen {
			return Ruling{Answer: Denied, Code: "frozen", Limit: &receipt.Limit{Mandate: m.Terms.ID, Name: "agent_id"},
				Reason: fmt.Sprintf("the agent of mandate %s, on which this one draws, is frozen; stop, and ask a person", m.Terms.ID)}
		}
	}
	var caps []ceiling
	for _, m := range line {
		attested, nonce, denial := s.admit(&m.Terms, r, fingerprint)
		if denial.Answer != "" {
			return denial
		}
		caps, ruling.nonce = append(caps, attested...), cmp.Or(nonce, ruling.nonce)
	}
	amount, denial := s.fit(line, caps, r, own)
	if denial.Answer != "" {
		return denial
	}
	ruling.grant = grantUnder(line, "within_limits")
	ruling.grant.Tier = s.limits(&line[0].Terms).Score
	if r.Intent.Payment != nil && r.Intent.Payment.UpTo {
		ruling.grant.Amount = amount
	}
	doubts, denial := s.doubts(line, r, own, amount)
	if denial.Answer != "" {
		return denial
	}
	if len(doubts) > 0 {
		s.approve(doubts, r, fingerprint, &ruling)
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
		ids, _ = get[[]string](s, rosterKey(in.Agent, ""))
		if a.HasTaskChild && r.Context.Task != "" {
			forTask, _ := get[[]string](s, rosterKey(in.Agent, r.Context.Task))
			// A child whose new version names a task is in both lists.
			ids = append(slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(forTask, id) }), forTask...)
		}
	default:
		return nil, Ruling{}
	}
	var covering []*mandate
	var nearest *receipt.Limit
	for _, id := range ids {
		if m := peek[mandate](s, mandates.byText(id)); m == nil || m.Terms.Agent != in.Agent {
			continue
		} else if why := s.uncovered(m, r); why == nil {
			covering = append(covering, m)
		} else {
			nearest = why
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
		return deny(nil, "%d mandates cover this action, and the claim names none of them (the newest is %s)", len(covering), covering[len(covering)-1].Terms.ID)
	case nearest != nil && nearest.Name == "child":
		return deny(nearest, "a child of mandate %s binds this action, and does not cover it or has ended", nearest.Mandate)
	case nearest != nil:
		return deny(nearest, "mandate %s does not cover this action (%s)", nearest.Mandate, nearest.Name)
	case a.HasTaskChild && r.Context.Task == "":
		return deny(nil, "the claim names no task, and no mandate of this agent covers it without one")
	}
	return deny(nil, "no mandate of this agent covers this action")
}

// Limits returns those of a mandate at the tier that its agent has earned.
func (s *State) Limits(m *receipt.Mandate) (receipt.Tier, error) {
	return s.limits(m), s.finish(nil)
}

// limits returns those that the agent's score has earned.
func (s *State) limits(m *receipt.Mandate) receipt.Tier {
	a := s.agent(m.Agent)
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
type ceiling struct{ mandate, name, left string }

func overLimit(c ceiling) Ruling {
	allows := map[bool]string{true: "asks for at least", false: "leaves"}[c.name == "min_amount"]
	return Ruling{Answer: Denied, Code: "over_limit", Limit: &receipt.Limit{Mandate: c.mandate, Name: c.name, Left: c.left},
		Reason: fmt.Sprintf("the limit %s of mandate %s %s %s; wait, or ask a person", c.name, c.mandate, allows, c.left)}
}

// room returns the ceilings that one mandate sets on the next payment, unless it allows no more actions.
func (s *State) room(m *receipt.Mandate, now time.Time) (caps []ceiling, denial Ruling) {
	total, _ := get[draw](s, draws.byText(m.ID, ""))
	var period draw
	if m.Period != "" {
		period, _ = get[draw](s, draws.byText(m.ID, periodAt(m.Period, now)))
	}
	for _, c := range [...]struct {
		name        string
		limit, used int64
	}{{"uses", m.Uses, total.Uses}, {"period_uses", m.PeriodUses, period.Uses}, {"max_open", m.MaxOpen, total.Open}} {
		if c.limit > 0 && c.used >= c.limit {
			return nil, overLimit(ceiling{m.ID, c.name, "0"})
		}
	}
	limits := s.limits(m)
	for _, c := range [...][3]string{
		{"max_amount", limits.MaxAmount, ""}, {"budget", limits.Budget, total.used()}, {"period_budget", limits.PeriodBudget, period.used()},
	} {
		if c[1] != "" {
			caps = append(caps, ceiling{m.ID, c[0], remaining(c[1], c[2])})
		}
	}
	return caps, Ruling{}
}

// fit returns the amount that all the mandates allow, clamped if the claim asks for that.
func (s *State) fit(line []*mandate, caps []ceiling, r *receipt.Receipt, own *action) (string, Ruling) {
	var floor ceiling // the highest min_amount
	for _, m := range line {
		more, denial := s.room(&m.Terms, r.Time)
		if denial.Answer != "" {
			return "", denial
		}
		if caps = append(caps, more...); money.Less(floor.left, m.Terms.MinAmount) {
			floor = ceiling{m.Terms.ID, "min_amount", m.Terms.MinAmount}
		}
	}
	pay := r.Intent.Payment
	if pay == nil {
		return "", Ruling{}
	}
	amount, clamp := pay.Amount, pay.UpTo
	if own != nil && own.Fixed { // the first authorization fixed it
		amount, clamp = own.Public.Amount(), false
	}
	if money.Less(amount, floor.left) {
		return "", overLimit(floor)
	}
	for _, c := range caps {
		if !money.Less(c.left, amount) {
			continue
		}
		if !clamp || money.Less(c.left, larger(floor.left, "1")) {
			return "", overLimit(c)
		}
		amount = c.left
	}
	return amount, Ruling{}
}
