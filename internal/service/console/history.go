package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

var controlWords = map[string]string{
	"revoke": "Revoked", "freeze": "Agent frozen", "unfreeze": "Agent unfrozen", "release": "Agent released from its mandates",
	"trust": "Agent’s key added", "distrust": "Agent’s key withdrawn",
}

// history tells the versions of one mandate and the controls at some seqs, which are in order.
func (v *visit) history(seqs []int64) (events []timeline.Event, _ error) {
	var before []timeline.Fact
	for _, seq := range seqs {
		e, err := v.engine().Entry(v.ctx, seq)
		if err != nil {
			return nil, err
		}
		reason, err := v.log.Body(v.ctx, e.ID, e.Receipt.ReasonDigest)
		if err != nil {
			return nil, err
		}
		r := &e.Receipt
		event := timeline.Event{Time: r.Time, Seq: r.Seq, Actor: r.Actor, What: controlWords[r.Control]}
		if r.Mandate != nil {
			terms := termsOf(r.Mandate)
			event.What, event.Details, before = fmt.Sprintf("Version %d issued", r.Mandate.Version), changes(before, terms), terms
		} else if r.Agent != "" {
			event.Details = timeline.Pairs("key", r.Target)
		}
		if r.Endorsement != nil {
			event.Details = append(event.Details, timeline.Pairs("owner’s key", r.Endorsement.Key)...)
		}
		event.Details = append(event.Details, timeline.Pairs("by the agent", r.ByAgent, "reason", string(reason))...)
		events = append(events, event)
	}
	return events, nil
}

// changes returns the terms that differ from the version before or, if there is none, them all.
func changes(before, after []timeline.Fact) (changed []timeline.Fact) {
	if before == nil {
		return slices.Clone(after)
	}
	valueIn := func(terms []timeline.Fact, name string) string {
		if i := slices.IndexFunc(terms, func(f timeline.Fact) bool { return f.Name == name }); i >= 0 {
			return terms[i].Value
		}
		return "none"
	}
	for _, f := range slices.Concat(after, before) {
		if was, is := valueIn(before, f.Name), valueIn(after, f.Name); was != is && valueIn(changed, f.Name) == "none" {
			changed = append(changed, timeline.Fact{Name: f.Name, Value: was + " → " + is})
		}
	}
	return changed
}

// termsOf puts a mandate's terms into words.
func termsOf(m *receipt.Mandate) []timeline.Fact {
	sum := func(units string) string { return amount(units, m.Currency) }
	list := func(items []string) string { return strings.Join(items, ", ") }
	when := func(t time.Time) string { return only(!t.IsZero(), clock(t)) }
	times := func(n int64) string { return only(n > 0, count(n)) }
	terms := timeline.Pairs(
		"Agent", m.Agent, "Parent", m.Parent, "Currency", money.Name(m.Currency),
		"Budget", sum(m.Budget), "Each "+m.Period, text.Joined(", ", sum(m.PeriodBudget), only(m.PeriodUses > 0, count(m.PeriodUses)+" uses")),
		"Largest", sum(m.MaxAmount), "Smallest", sum(m.MinAmount), "Uses", times(m.Uses), "Open at once", times(m.MaxOpen),
		"Types", list(m.Types), "Scopes", list(m.Scopes), "Task", m.Task,
		"Payees", list(m.Payees), "Payers", list(m.Payers), "Providers", list(m.Providers),
		"Starts", when(m.Starts), "Expires", when(m.Expires),
		"Approval", text.Joined(", ", only(m.ApproveAll, "of everything"), text.Prefixed("above ", sum(m.ApproveAbove)), only(m.ApproveAfterDispute, "after a dispute")),
		"Approvers", list(m.Approvers), "Quorum", only(m.Approvals > 1, fmt.Sprint(m.Approvals, " different approvers")),
		"Look-alikes", only(m.HoldSimilarMS > 0, fmt.Sprintf("held for %s: within %s%%, by %s",
			timeline.Span(time.Duration(m.HoldSimilarMS)*time.Millisecond), m.SimilarMargin, strings.Join(m.SimilarBy, " or "))),
		"Delegation", only(m.MayDelegate, text.Joined(", and to ", "to its own sub-agents", list(m.Delegates))),
		"Source", m.Source)
	if i := m.Issuer; i != nil {
		terms = append(terms, timeline.Pairs("Issuer", text.Joined(", ", i.ID, text.Prefixed("for ", i.Subject), "keys "+list(i.Keys)))...)
	}
	for _, t := range m.Tiers {
		terms = append(terms, timeline.Pairs(fmt.Sprint("From score ", t.Score), cmp.Or(text.Joined(", ", text.Prefixed("budget ", sum(t.Budget)),
			text.Prefixed("each "+m.Period+" ", sum(t.PeriodBudget)), text.Prefixed("largest ", sum(t.MaxAmount)),
			text.Prefixed("approval above ", sum(t.ApproveAbove))), "the same"))...)
	}
	return terms
}
