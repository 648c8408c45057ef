package verify

import (
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// checkAgent holds a receipt that has passed to the agent's keys that the auditor
// brought. The keys that the log trusts prove nothing here: its holder can add one.
func (p *replay) checkAgent(r *receipt.Receipt) {
	if len(p.opts.AgentKeys) == 0 || p.disowned != nil || r.Kind != receipt.KindAuthorization && r.Kind != receipt.KindOutcome {
		return
	}
	action, err := p.state.Action(r.Ref, r.Time)
	agent := action.Intent.Agent
	given, listed := p.opts.AgentKeys[agent]
	switch {
	case err != nil:
		p.disowned = err
	case !listed:
	case r.Signature == nil:
		p.disowned = wire.Fault("wrong_agent_key", "the %s in receipt %d is not signed by the agent %.80q", r.Kind, r.Seq, agent)
	case !slices.ContainsFunc(given, func(k keys.Public) bool { return k.Key.Equal(rules.PublicKey(r.Signature.Key)) }):
		p.disowned = wire.Fault("wrong_agent_key", "the %s in receipt %d is signed by %s, which is none of your keys for the agent %.80q", r.Kind, r.Seq, r.Signature.Key, agent)
	case p.signed == nil:
		p.signed = map[string]bool{agent: true}
	default:
		p.signed[agent] = true
	}
}

// agentGaps says where the auditor's keys for agents checked nothing.
func (p *replay) agentGaps() (gaps []string) {
	for _, agent := range slices.Sorted(maps.Keys(p.opts.AgentKeys)) {
		if !p.signed[agent] {
			gaps = append(gaps, fmt.Sprintf("your keys for the agent %.80q: no authorization or outcome here is that agent's; check its spelling", agent))
		}
	}
	if len(p.opts.AgentKeys) > 0 && p.saved > 0 {
		gaps = append(gaps, fmt.Sprintf("agents' signatures in the first %d receipts, unless you gave the same keys when you saved your state", p.saved))
	}
	return gaps
}
