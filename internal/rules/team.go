package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// An agent that shares a mandate with sub-agents leads a team: itself, and every agent
// whose name is its own, a slash and more. To the rules these are strangers, each with
// its own ids. But an orchestrator that starts again hands the same order to a sub-agent
// with another name, so a writer refuses more than the rules demand. As with precedents,
// only a writer keeps these records, and no verdict on a log depends on them.

// teamStep begins the step of a payment that was carried over from a team in another
// log. The rest of the step is the lead's name.
const teamStep = "team:"

func leadKey(agent string) string     { return trails.byText("team lead", agent) }
func releasedKey(agent string) string { return trails.byText("team released", agent) }

// leadsOf returns the leads of an agent's teams, widest first. There is more than one
// only if a team was formed around another.
func (s *State) leadsOf(agent string) (leads []string) {
	if s.Head.Version < 2 {
		return nil
	}
	for i, c := range agent + "/" {
		if c == '/' && peek[bool](s, leadKey(agent[:i])) != nil {
			leads = append(leads, agent[:i])
		}
	}
	return leads
}

// teamOf returns the lead under whom an authorization is listed, or "".
func (s *State) teamOf(r *receipt.Receipt) string {
	if !isTeamPayment(r.Intent) {
		return ""
	}
	if leads := s.leadsOf(r.Intent.Agent); len(leads) > 0 {
		return leads[0]
	}
	if lead, ok := strings.CutPrefix(r.Context.Step, teamStep); ok && r.Kind == receipt.KindPresumption && strings.HasPrefix(r.Intent.Agent+"/", lead+"/") {
		return lead
	}
	return ""
}

// CarriedStep returns the step for an authorization's action in a new log. That log gets
// its mandates only later, and so cannot tell by itself which team paid.
func (s *State) CarriedStep(r *receipt.Receipt) (step string, err error) {
	if lead := s.teamOf(r); lead != "" {
		step = teamStep + lead
	}
	return step, s.finish(nil)
}

// formTeam notes the lead that a mandate makes, if it makes one.
func (s *State) formTeam(m *mandate) {
	if s.changed == nil {
		return
	}
	var lead string
	for _, above := range s.lineage(m) {
		if above.Terms.MayDelegate && above == m || strings.HasPrefix(m.Terms.Agent, above.Terms.Agent+"/") {
			lead = above.Terms.Agent
		}
	}
	if lead != "" && len(s.leadsOf(lead)) == 0 {
		put(s, leadKey(lead), true)
	}
}

// releaseFromTeam lets a sub-agent that an operator has released act with no mandate.
func (s *State) releaseFromTeam(agent string) {
	if s.changed != nil && len(s.leadsOf(agent)) > 0 {
		put(s, releasedKey(agent), true)
	}
}

// boundBy returns the lead, if any, whose mandates leave a sub-agent with none no way to act.
func (s *State) boundBy(agent string, payment bool) string {
	for _, lead := range s.leadsOf(agent) {
		if a := s.agent(lead); (a.BoundAll || a.BoundPayments && payment) && peek[bool](s, releasedKey(agent)) == nil {
			return lead
		}
	}
	return ""
}

// isTeamPayment leaves out a gateway's actions, which it compares across all agents itself.
func isTeamPayment(in *receipt.Intent) bool {
	_, gateways := RailScopeOf(in)
	return in.Payment != nil && !gateways
}

// asLead returns the key under which a lead's own claim would find a payment, or the first of its repeats.
func asLead(lead string, in receipt.Intent) string {
	in, _ = SplitRepeat(in)
	if in.Agent = lead; in.ID != "" {
		return identityKey(&in, "")
	}
	return identityKey(&in, in.Fingerprint())
}

func twinKey(actionType, asLead string) string { return trails.byText("team paid", actionType, asLead) }

// listInTeam lists an authorization's action for the rest of its team to find. Those that
// have failed stay listed, since late evidence may show that they were paid.
func (s *State) listInTeam(r *receipt.Receipt) {
	if s.changed == nil {
		return
	}
	if lead := s.teamOf(r); lead != "" {
		key := twinKey(r.Intent.Type, asLead(lead, *r.Intent))
		refs, _ := get[[]string](s, key)
		put(s, key, lastN(append(without(refs, r.Ref), strings.Clone(r.Ref)), maxSiblings))
	}
}

// twin returns the same payment by another agent of the team, unless that has failed or
// succeeded before the claim's repeat window.
func (s *State) twin(in *receipt.Intent, now time.Time, window time.Duration) *action {
	if !isTeamPayment(in) {
		return nil
	}
	for _, lead := range s.leadsOf(in.Agent) {
		own := asLead(lead, *in)
		refs, _ := get[[]string](s, twinKey(in.Type, own))
		// What the lead paid before it had a team is listed only under its own name.
		if id, found := get[identity](s, own); found {
			refs = slices.Concat(refs, id.Revived, []string{id.Ref})
		}
		for _, ref := range refs {
			a := s.named(ref)
			p := &a.Public
			over := p.State == receipt.Failed || p.State == receipt.Succeeded && window > 0 && now.Sub(p.Updated) >= window
			if !over && p.Intent.Agent != in.Agent && p.Intent.Type == in.Type && p.Intent.Payment != nil {
				return a
			}
		}
	}
	return nil
}

// withTeam turns a ruling into a refusal if the claim repeats a payment of its team, or
// comes from a sub-agent that nobody gave a mandate.
func (s *State) withTeam(r *receipt.Receipt, ruling Ruling, window time.Duration) Ruling {
	in := r.Intent
	if ruling.Answer == Conflict || ruling.own != nil && ruling.own.Public.State != receipt.Failed {
		return ruling
	}
	if a := s.twin(in, r.Time, window); a != nil {
		twin := a.at(r.Time)
		return Ruling{Answer: Conflict, Code: "conflict", Action: &twin, Fields: Differences(in, &twin.Intent), own: ruling.own, Reason: fmt.Sprintf(
			"the agent %.80q of the same team already has this payment (%s); do not send it, and if this is another payment, ask a person", twin.Intent.Agent, twin.State)}
	}
	if ruling.Answer != Proceed || ruling.grant != nil {
		return ruling
	}
	if lead := s.boundBy(in.Agent, in.Payment != nil); lead != "" {
		return Ruling{Answer: Denied, Code: "no_mandate", Action: ruling.Action, own: ruling.own, Reason: fmt.Sprintf(
			"this is a sub-agent of %.80q, and was given no part of its mandate; ask that agent, or a person", lead)}
	}
	return ruling
}
