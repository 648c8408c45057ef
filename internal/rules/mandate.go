package rules

import (
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

type mandate struct {
	Terms   receipt.Mandate
	Seq     int64
	Owner   string
	Revoked bool
}

func noMandate(id string) error {
	return wire.Fault("no_mandate", "the log has no mandate %.80q", id)
}

func (s *State) issue(e *wire.Entry) error {
	r := &e.Receipt
	m := mandate{Terms: *r.Mandate, Seq: r.Seq}
	if r.Endorsement != nil {
		m.Owner = r.Endorsement.Key
	}
	old, found := get[mandate](s, mandates.byText(m.Terms.ID))
	switch {
	case m.Owner != "" && !s.trusted("owner", m.Owner):
		return wire.Fault("bad_mandate", "the log was not told to trust the owner %s", m.Owner)
	case !found && m.Terms.Version != 1:
		return wire.Fault("bad_mandate", "a new mandate has version 1")
	case !found:
		put(s, mandateList.nth("", s.Head.Mandates), m.Terms.ID)
		s.Head.Mandates++
	case old.Revoked:
		return wire.Fault("bad_mandate", "mandate %.80q is revoked; a new one needs a new id", m.Terms.ID)
	case m.Terms.Version == 1 && m.Terms.Source != "" && m.Terms.Source == old.Terms.Source:
		return wire.Fault("bad_mandate", "that document is already mandate %.80q, of the agent %.80q, and grants nothing more", m.Terms.ID, old.Terms.Agent)
	case m.Terms.Version != old.Terms.Version+1:
		return wire.Fault("bad_mandate", "mandate %.80q is at version %d, so the next is %d", m.Terms.ID, old.Terms.Version, old.Terms.Version+1)
	case m.Owner != old.Owner || m.Terms.Agent != old.Terms.Agent || m.Terms.Currency != old.Terms.Currency:
		return wire.Fault("bad_mandate", "a new version of a mandate keeps its signer, agent and currency")
	}
	put(s, mandates.byText(m.Terms.ID), m)
	s.addToRoster(r.Mandate, r.Time)
	s.bind(r.Mandate)
	return nil
}

// longRoster is the length of ids past which a roster is always pruned. One that
// filled its record short of the next power of two could never take another mandate.
const longRoster = 512 << 10

// addToRoster adds a mandate to its agent's roster and drops those that are over, so
// that a claim costs no more for the mandates that came before. A roster, newest
// last, is only where to look when a claim names none, so no verdict depends on it.
func (s *State) addToRoster(terms *receipt.Mandate, now time.Time) {
	roster, _ := get[[]string](s, rosters.byText(terms.Agent))
	roster = slices.Clone(roster)
	size := 0
	for _, id := range roster {
		size += len(id)
	}
	// Pruning at each power of two keeps issuing cheap for an agent with many.
	if n := len(roster); n < 16 || n&(n-1) == 0 || size > longRoster {
		roster = slices.DeleteFunc(roster, func(id string) bool {
			m := need[mandate](s, mandates.byText(id))
			return m.Revoked || expired(&m.Terms, now) || s.usedUp(&m.Terms)
		})
	}
	roster = slices.DeleteFunc(roster, func(id string) bool { return id == terms.ID })
	put(s, rosters.byText(terms.Agent), append(roster, terms.ID))
}

func expired(terms *receipt.Mandate, now time.Time) bool {
	return !terms.Expires.IsZero() && !now.Before(terms.Expires)
}

// usedUp reports whether successes alone have exhausted a mandate.
func (s *State) usedUp(terms *receipt.Mandate) bool {
	d, _ := get[draw](s, draws.byText(terms.ID, ""))
	return terms.Uses > 0 && d.Uses-d.Open >= terms.Uses || terms.Budget != "" && len(terms.Tiers) == 0 && !less(d.Spent, terms.Budget)
}

// uncovered names the member by which a mandate does not cover a claim, or "".
func uncovered(m *mandate, r *receipt.Receipt, a *agent) string {
	among := func(list []string, value string) bool { return len(list) == 0 || slices.Contains(list, value) }
	switch t, pay := &m.Terms, r.Intent.Payment; {
	case t.Agent != r.Intent.Agent:
		return "agent_id"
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
