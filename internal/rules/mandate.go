package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

type mandate struct {
	Terms   receipt.Mandate
	Seq     int64
	Owner   string
	Revoked bool
	ByAgent string // the agent that issued this version, if one did
	Secret  string // the digest of its sub-agent's token
	// Shadowed says that a descendant binds the same agent; see shadow.
	Shadowed bool
	// LastDispute is the seq at which an action under a descendant last became disputed.
	LastDispute int64
}

func noMandate(id string) error {
	return wire.Fault("no_mandate", "the log has no mandate %.80q", id)
}

func (s *State) issue(e *wire.Entry) error {
	r := &e.Receipt
	m := &mandate{Terms: *r.Mandate, Seq: r.Seq, ByAgent: r.ByAgent, Secret: r.SecretDigest}
	if r.Endorsement != nil {
		m.Owner = r.Endorsement.Key
	}
	old := peek[mandate](s, mandates.byText(m.Terms.ID))
	err := s.mayIssue(m, old)
	if err == nil && m.Terms.Parent != "" {
		err = s.mayIssueChild(m, old, r.Time)
	}
	if err != nil {
		return err
	}
	if old == nil {
		put(s, mandateList.nth("", s.Head.Mandates), m.Terms.ID)
		s.Head.Mandates++
	} else {
		m.Secret, m.Shadowed = cmp.Or(m.Secret, old.Secret), old.Shadowed
		if s.changed != nil && old.Secret != "" && m.Secret != old.Secret {
			put(s, replacedKey(m.Terms.ID, old.Secret), true)
		}
	}
	if m.ByAgent != "" && s.starts(m.ByAgent, m.Terms.Agent) {
		s.changeAgent(m.Terms.Agent, func(a *agent) { a.Record.StartedBy = m.ByAgent })
	}
	s.keep(mandates.byText(m.Terms.ID), m)
	s.shadow(m)
	s.formTeam(m)
	s.addToRoster(r.Mandate, r.Time)
	s.bind(r.Mandate)
	return nil
}

// mayIssue says why a mandate cannot follow old, its last version, which is nil if it is new.
func (s *State) mayIssue(m, old *mandate) error {
	switch {
	case m.Owner != "" && !s.trusted("owner", m.Owner):
		return wire.Fault("bad_mandate", "the log was not told to trust the owner %s", m.Owner)
	case old == nil && m.Terms.Version != 1:
		return wire.Fault("bad_mandate", "a new mandate has version 1")
	case old == nil:
	case old.Revoked:
		return wire.Fault("bad_mandate", "mandate %.80q is revoked; a new one needs a new id", m.Terms.ID)
	case m.Terms.Version == 1 && m.Terms.Source != "" && m.Terms.Source == old.Terms.Source:
		return wire.Fault("bad_mandate", "that document is already mandate %.80q, of the agent %.80q, and grants nothing more", m.Terms.ID, old.Terms.Agent)
	case m.Terms.Version != old.Terms.Version+1:
		return wire.Fault("bad_mandate", "mandate %.80q is at version %d, so the next is %d", m.Terms.ID, old.Terms.Version, old.Terms.Version+1)
	case m.Owner != old.Owner || m.Terms.Agent != old.Terms.Agent || m.Terms.Currency != old.Terms.Currency || m.Terms.Parent != old.Terms.Parent:
		return wire.Fault("bad_mandate", "a new version of a mandate keeps its signer, agent, currency and parent")
	}
	return nil
}

// rosterKey names the list that a mandate is in. A child for one task is in that task's own.
func rosterKey(agent, task string) string {
	if task == "" {
		return rosters.byText(agent)
	}
	return rosters.byText(agent, task)
}

// longRoster is the length of ids past which a roster is always pruned. One that
// filled its record short of the next power of two could never take another mandate.
const longRoster = 512 << 10

// addToRoster adds a mandate to its agent's roster and drops those that are over, so
// that a claim costs no more for the mandates that came before. A roster, newest
// last, is only where to look when a claim names none, so no verdict depends on it.
func (s *State) addToRoster(terms *receipt.Mandate, now time.Time) {
	key := rosterKey(terms.Agent, "")
	if terms.Parent != "" {
		key = rosterKey(terms.Agent, terms.Task)
	}
	roster, _ := get[[]string](s, key)
	size := 0
	for _, id := range roster {
		size += len(id)
	}
	// Pruning at each power of two keeps issuing cheap for an agent with many.
	if n := len(roster); n < 16 || n&(n-1) == 0 || size > longRoster {
		roster = slices.DeleteFunc(slices.Clone(roster), func(id string) bool {
			m := need[mandate](s, mandates.byText(id))
			revoked := slices.ContainsFunc(s.lineage(&m), func(m *mandate) bool { return m.Revoked })
			return revoked || expired(&m.Terms, now) || s.usedUp(&m.Terms)
		})
	}
	put(s, key, append(without(roster, terms.ID), terms.ID))
}

func expired(terms *receipt.Mandate, now time.Time) bool {
	return !terms.Expires.IsZero() && !now.Before(terms.Expires)
}

// usedUp reports whether successes alone have exhausted a mandate.
func (s *State) usedUp(terms *receipt.Mandate) bool {
	d, _ := get[draw](s, draws.byText(terms.ID, ""))
	return terms.Uses > 0 && d.Uses-d.Open >= terms.Uses || terms.Budget != "" && len(terms.Tiers) == 0 && !money.Less(d.Spent, terms.Budget)
}

// uncovered returns the mandate and the member by which m does not cover a claim of its
// own agent, or nil. Every ancestor must cover the claim too, whoever its agent is.
func (s *State) uncovered(m *mandate, r *receipt.Receipt) *receipt.Limit {
	for _, each := range s.lineage(m) {
		if why := outside(each, r, s.agent(each.Terms.Agent)); why != "" {
			return &receipt.Limit{Mandate: each.Terms.ID, Name: why}
		}
	}
	if s.shadowed(m, r) {
		return &receipt.Limit{Mandate: m.Terms.ID, Name: "child"}
	}
	return nil
}

// outside names the term of one mandate that a claim is outside, or "". a is the mandate's agent.
func outside(m *mandate, r *receipt.Receipt, a *agent) string {
	among := func(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }
	switch t, pay := &m.Terms, r.Intent.Payment; {
	case t.Currency != "" && (pay == nil || pay.Currency != t.Currency),
		// A mandate that says nothing of money is no way around one that does.
		t.Currency == "" && pay != nil && a.BoundPayments:
		return "currency"
	case !among(t.Types, r.Intent.Type):
		return "action_types"
	case !among(t.Scopes, r.Intent.Scope):
		return "scopes"
	case t.Task != "" && t.Task != r.Context.Task:
		return "task"
	case pay != nil && !among(t.Payees, pay.Payee):
		return "payees"
	case pay != nil && !among(t.Payers, pay.Payer):
		return "payers"
	case pay != nil && !among(t.Providers, pay.Provider):
		return "providers"
	case m.Revoked:
		return "revoked"
	case r.Time.Before(t.Starts):
		return "starts"
	case expired(t, r.Time):
		return "expires"
	}
	return ""
}
