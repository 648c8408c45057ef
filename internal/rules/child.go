package rules

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxDepth bounds a mandate and its ancestors together, and so the work of one claim.
const maxDepth = 16

// lineage returns a mandate and its ancestors, nearest first. They must not be changed.
func (s *State) lineage(m *mandate) []*mandate {
	line := []*mandate{m}
	for m.Terms.Parent != "" {
		// An excerpt holds no mandates. In a whole log every parent is there.
		if m = peek[mandate](s, mandates.byText(m.Terms.Parent)); m == nil {
			break
		}
		line = append(line, m)
	}
	return line
}

// endedBy returns the nearest of some mandates that is revoked or has expired, or "".
func endedBy(line []*mandate, now time.Time) string {
	for _, m := range line {
		if m.Revoked || expired(&m.Terms, now) {
			return m.Terms.ID
		}
	}
	return ""
}

// grantUnder returns a grant that names a mandate and its ancestors.
func grantUnder(line []*mandate, reason string) *receipt.Grant {
	g := &receipt.Grant{Mandate: line[0].Terms.ID, Version: line[0].Terms.Version, Reason: reason}
	if len(line) > 1 {
		g.Ancestors = new([]receipt.Ancestor)
	}
	for _, m := range line[1:] {
		*g.Ancestors = append(*g.Ancestors, receipt.Ancestor{Mandate: m.Terms.ID, Version: m.Terms.Version})
	}
	return g
}

// mayIssueChild says why a child, or a new version of one, cannot be issued. A child may
// state wider limits than its ancestors: theirs apply all the same, and can change later.
func (s *State) mayIssueChild(child, old *mandate, now time.Time) error {
	t := &child.Terms
	parent := peek[mandate](s, mandates.byText(t.Parent))
	if parent == nil {
		return noMandate(t.Parent)
	}
	line := s.lineage(parent)
	switch ended := endedBy(line, now); {
	case ended != "":
		return wire.Fault("bad_mandate", "mandate %.80q has ended, and can have no more children", ended)
	case len(line) >= maxDepth:
		return wire.Fault("bad_mandate", "a mandate can have %d ancestors at most", maxDepth-1)
	case t.Currency != parent.Terms.Currency:
		return wire.Fault("bad_mandate", "a child has the currency of its parent, which is %s", cmp.Or(parent.Terms.Currency, "none"))
	case child.ByAgent != "":
		return s.mayDelegate(child, old, parent)
	}
	// The log's operator must not pass on to another agent what an owner granted to one.
	for _, above := range line {
		if above.Owner != "" && above.Owner != child.Owner && above.Terms.Agent != t.Agent {
			return wire.Fault("bad_mandate", "an owner endorsed mandate %.80q, so a child for another agent needs the same endorsement", above.Terms.ID)
		}
	}
	return nil
}

// mayDelegate judges a child that an agent issues. A mandate binds its agent, so one
// that could be issued to a stranger could block the stranger.
func (s *State) mayDelegate(child, old, parent *mandate) error {
	t, p := &child.Terms, &parent.Terms
	switch {
	case p.Agent != child.ByAgent || !p.MayDelegate:
		return wire.Fault("bad_mandate", "mandate %.80q does not let the agent %.80q issue children", p.ID, child.ByAgent)
	case s.agent(child.ByAgent).Record.Frozen:
		return wire.Fault("frozen", "the agent %.80q is frozen, and can issue nothing", child.ByAgent)
	case old != nil && old.ByAgent != child.ByAgent:
		return wire.Fault("bad_mandate", "mandate %.80q is not this agent's to change", t.ID)
	case slices.ContainsFunc(t.Delegates, func(name string) bool { return !slices.Contains(p.Delegates, name) }):
		return wire.Fault("bad_mandate", "a child can list only delegates that its parent lists")
	case s.starts(child.ByAgent, t.Agent):
	case t.Agent != child.ByAgent && !slices.Contains(p.Delegates, t.Agent):
		return wire.Fault("bad_mandate", "%.80q may issue a child only to itself, to a delegate of mandate %.80q, or to a new agent named %.80q",
			child.ByAgent, p.ID, child.ByAgent+"/…")
	case child.Secret != "":
		return wire.Fault("bad_mandate", "an agent can give a token only to a sub-agent that it starts")
	}
	return nil
}

// starts reports whether an agent may start a sub-agent of this name: the name is "AGENT/…", and
// is either new to the log or one that the same agent started before.
func (s *State) starts(by, name string) bool {
	rest, under := strings.CutPrefix(name, by+"/")
	a := s.agent(name)
	return under && rest != "" && (a == &stranger || a.Record.StartedBy == by)
}

// shadow keeps the claims that a child binds from falling back on its ancestors, for good.
// A million children cost a claim nothing: it looks up its own task, and no more.
func (s *State) shadow(child *mandate) {
	t := &child.Terms
	for _, above := range s.lineage(child)[1:] {
		if above.Terms.Agent != t.Agent {
			continue
		}
		put(s, shadows.byText(above.Terms.ID, t.Task), true)
		if !above.Shadowed {
			marked := *above
			marked.Shadowed = true
			put(s, mandates.byText(above.Terms.ID), marked)
		}
	}
}

// shadowed reports whether a child of m binds a claim, which then cannot fall under m itself.
func (s *State) shadowed(m *mandate, r *receipt.Receipt) bool {
	return m.Shadowed && slices.ContainsFunc([]string{"", r.Context.Task}, func(task string) bool {
		bound, _ := get[bool](s, shadows.byText(m.Terms.ID, task))
		return bound
	})
}

// A Bearer is who holds a sub-agent's token.
type Bearer struct {
	Agent   string `json:"agent_id"` // empty if the token is none
	Mandate string `json:"mandate_id"`
	Ended   bool   `json:"ended,omitzero"`
	// Replaced says that the sub-agent has since been given another token.
	Replaced bool `json:"replaced,omitzero"`
}

// replacedKey names the record, which only a writer keeps, of a token that a mandate once had.
func replacedKey(id, digest string) string { return trails.byText("replaced token", id, digest) }

// Bearer returns who holds a sub-agent's token, given the id of its mandate and the token's digest.
func (s *State) Bearer(id, digest string, now time.Time) (b Bearer, err error) {
	m := peek[mandate](s, mandates.byText(id))
	if m != nil && m.Secret != "" && (m.Secret == digest || peek[bool](s, replacedKey(id, digest)) != nil) {
		b = Bearer{m.Terms.Agent, id, endedBy(s.lineage(m), now) != "", m.Secret != digest}
	}
	return b, s.finish(nil)
}
