package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A signer is a key that has signed for an agent, with the first receipt that it signed.
// The empty key stands for receipts that nobody signed.
type signer struct {
	Key  string
	Seq  int64
	Kind receipt.Kind
}

const (
	signersNote = "q/" // by agent
	// maxSigners bounds one agent's list. No auditor brings that many keys, so one of
	// those listed is already at fault.
	maxSigners = 1024
	maxNoted   = 4096
)

// checkAgent holds a receipt that has passed to the agent's keys that the auditor
// brought. The keys that the log trusts prove nothing here: its holder can add one.
func (p *replay) checkAgent(r *receipt.Receipt) {
	wanted := len(p.opts.AgentKeys) > 0 || p.opts.State != nil
	if !wanted || p.disowned != nil || r.Kind != receipt.KindAuthorization && r.Kind != receipt.KindOutcome {
		return
	}
	agent, err := p.state.AgentOf(r)
	by := signer{Seq: r.Seq, Kind: r.Kind}
	if r.AgentSignature != nil {
		by.Key = r.AgentSignature.Key
	}
	p.disowned = cmp.Or(err, p.noteSigner(agent, by), p.checkAgentKey(agent, by))
}

// noteSigner keeps who signed for each agent, so that a run which resumes can hold the
// earlier receipts to keys that this one was not given.
func (p *replay) noteSigner(agent string, by signer) error {
	if p.opts.State == nil || p.noted[[2]string{agent, by.Key}] {
		return nil
	}
	if p.noted == nil || len(p.noted) == maxNoted {
		p.noted = map[[2]string]bool{}
	}
	p.noted[[2]string{strings.Clone(agent), strings.Clone(by.Key)}] = true
	var known []signer
	_, err := p.memory.Recall(signersNote+agent, &known)
	if err == nil && len(known) < maxSigners && !slices.ContainsFunc(known, func(s signer) bool { return s.Key == by.Key }) {
		p.memory.Note(signersNote+agent, new(append(known, by)))
	}
	return err
}

// checkSavedSigners is checkAgent for the receipts in a saved state.
func (p *replay) checkSavedSigners() error {
	for _, agent := range slices.Sorted(maps.Keys(p.opts.AgentKeys)) {
		var known []signer
		_, err := p.memory.Recall(signersNote+agent, &known)
		for _, by := range known {
			err = cmp.Or(err, p.checkAgentKey(agent, by))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *replay) checkAgentKey(agent string, by signer) error {
	switch given, listed := p.opts.AgentKeys[agent]; {
	case !listed:
		p.noteUnheld(agent)
	case by.Key == "":
		return wire.Fault("wrong_agent_key", "the %s in receipt %d is not signed by the agent %.80q", by.Kind, by.Seq, agent)
	case !slices.ContainsFunc(given, func(k keys.Public) bool { return k.Key.Equal(rules.PublicKey(by.Key)) }):
		return wire.Fault("wrong_agent_key", "the %s in receipt %d is signed by %s, which is none of your keys for the agent %.80q", by.Kind, by.Seq, by.Key, agent)
	default:
		p.signed[agent] = true
	}
	return nil
}

// noteUnheld notes a sub-agent of a listed agent. Starting one takes no signature, so the
// key holder could spend the agent's budget in its name.
func (p *replay) noteUnheld(sub string) {
	for i := range len(sub) {
		if sub[i] == '/' && p.opts.AgentKeys[sub[:i]] != nil && p.unheld[sub[:i]] == "" {
			p.unheld[strings.Clone(sub[:i])] = strings.Clone(sub)
		}
	}
}

// agentGaps says where the auditor's keys for agents checked nothing.
func (p *replay) agentGaps() (gaps []string) {
	for _, agent := range slices.Sorted(maps.Keys(p.opts.AgentKeys)) {
		if !p.signed[agent] {
			gaps = append(gaps, fmt.Sprintf("your keys for the agent %.80q: no authorization or outcome here is that agent's; check its spelling", agent))
		}
		if sub := p.unheld[agent]; sub != "" {
			gaps = append(gaps, fmt.Sprintf("what the sub-agents of %.80q did, such as %.80q: they draw on its budget, and you gave no key for them", agent, sub))
		}
	}
	return gaps
}
