package rules

import (
	"cmp"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// These bound a list of totals. A payment in a further currency, or with a longer
// amount or currency, is guarded as any other but adds to no total.
const (
	maxCurrencies = 256
	maxTallied    = 128
)

type agent struct {
	Record receipt.TrackRecord
	// Once an agent has had a mandate, actions of that sort need one.
	BoundPayments bool
	BoundAll      bool
	Asked         bool // it has had a request for approval
	LastDispute   int64
	HasTaskChild  bool // it has had a child mandate that names a task
	// Late says that it appeared after the log's first receipt of version 2. Such agents may be
	// sub-agents by the million, so a search for requests does not visit them all: those that have
	// asked for approval have a list of their own.
	Late bool
}

// accepts reports whether a claim or an outcome of the agent may have this signature, or nil for none.
func (a *agent) accepts(signature *receipt.AgentSignature) bool {
	return !a.Record.Signs || signature != nil && slices.Contains(a.Record.Keys, signature.Key)
}

// dayKey names a day's totals. Nothing shows them, so a verifier keeps none; but stored logs
// have them, and are checked against a writer's replay.
func dayKey(t time.Time) string { return days.nth("", t.Unix()/(24*60*60)) }

// agent returns a record that must not be changed: an empty one, for a stranger.
func (s *State) agent(name string) *agent {
	return cmp.Or(peek[agent](s, agents.byText(name)), &stranger)
}

var stranger agent

// changeAgent lets fn change an agent's record, and makes it if need be.
func (s *State) changeAgent(name string, fn func(*agent)) {
	key := agents.byText(name)
	a, found := get[agent](s, key)
	if !found {
		a.Record.Agent, a.Late = strings.Clone(name), s.Head.Version == 2
		put(s, agentList.nth("", s.Head.Agents), a.Record.Agent)
		if s.Head.Agents++; a.Late {
			s.Head.LateAgents++
		}
	}
	fn(&a)
	s.keep(key, &a)
}

func totalIn(totals []receipt.Total, currency string) receipt.Total {
	if i := slices.IndexFunc(totals, func(t receipt.Total) bool { return t.Currency == currency }); i >= 0 {
		return totals[i]
	}
	return receipt.Total{Currency: currency, Spent: "0", Prevented: "0", Vouched: "0", Disputed: "0", Scale: "0"}
}

// withTotal returns a copy of totals in which fn has changed one currency's.
func withTotal(totals []receipt.Total, currency string, fn func(*receipt.Total)) []receipt.Total {
	t := totalIn(totals, currency)
	if fn(&t); max(len(currency), len(t.Scale)) > maxTallied {
		return totals
	}
	i, found := slices.BinarySearchFunc(totals, currency, func(t receipt.Total, c string) int { return strings.Compare(t.Currency, c) })
	switch {
	case found && totals[i] != t:
		totals = slices.Clone(totals)
		totals[i] = t
	case !found && len(totals) < maxCurrencies:
		totals = slices.Insert(slices.Clone(totals), i, t)
	}
	return totals
}

// bind notes that an agent has had a mandate, and the scale of what it grants.
func (s *State) bind(m *receipt.Mandate) {
	s.changeAgent(m.Agent, func(a *agent) {
		if a.HasTaskChild = a.HasTaskChild || m.Parent != "" && m.Task != ""; m.Currency == "" {
			a.BoundAll = true
			return
		}
		a.BoundPayments = true
		a.Record.Totals = withTotal(a.Record.Totals, m.Currency, func(t *receipt.Total) {
			t.Scale = larger(t.Scale, m.MaxAmount)
			for _, tier := range m.Tiers {
				t.Scale = larger(t.Scale, tier.MaxAmount)
			}
		})
	})
}

// A share is what one action adds to its agent's record.
type share struct {
	actions, succeeded, failed, disputes, replays int64
	spent, vouched, disputed, prevented           string
}

func shareOf(a *action) (sh share) {
	p := &a.Public
	if p.State == "" {
		return sh
	}
	sh = share{actions: 1, replays: p.Replays, spent: Spent(p)}
	switch p.State {
	case receipt.Succeeded:
		sh.succeeded = 1
	case receipt.Failed:
		sh.failed = 1
	}
	if len(sh.spent) > maxTallied {
		sh.spent = ""
	}
	// Only another's word counts, and money that went back earns nothing.
	if (p.Matched || a.Vouched) && !a.Blamed && p.Intent.Reverses == "" && !a.Refunded {
		if sh.vouched = sh.spent; money.Less(p.Amount(), sh.spent) {
			sh.vouched = p.Amount()
		}
	}
	if a.Blamed {
		sh.disputes, sh.disputed = 1, p.Amount()
	}
	if p.Replays > 0 && p.Intent.Payment != nil {
		n := money.Int(p.Amount())
		sh.prevented = n.Mul(n, big.NewInt(p.Replays)).String()
	}
	return sh
}

// updateTrackRecord moves the agent's record, and the totals of the day of the first claim,
// by the change in an action's share.
func (s *State) updateTrackRecord(before, after *action, seq int64) {
	from, to := shareOf(before), shareOf(after)
	p := &after.Public
	disputed := p.State == receipt.Disputed && before.Public.State != receipt.Disputed
	if from == to && !disputed {
		return
	}
	move := func(t *receipt.Total) {
		t.Spent, t.Prevented = shift(t.Spent, from.spent, to.spent), shift(t.Prevented, from.prevented, to.prevented)
		t.Vouched, t.Disputed = shift(t.Vouched, from.vouched, to.vouched), shift(t.Disputed, from.disputed, to.disputed)
		t.Scale = larger(t.Scale, p.Amount())
	}
	s.changeAgent(p.Intent.Agent, func(a *agent) {
		r := &a.Record
		r.Actions, r.Succeeded, r.Failed = r.Actions-from.actions+to.actions, r.Succeeded-from.succeeded+to.succeeded, r.Failed-from.failed+to.failed
		r.Disputes, r.Replays = r.Disputes-from.disputes+to.disputes, r.Replays-from.replays+to.replays
		if disputed {
			a.LastDispute = seq
		}
		if p.Intent.Payment != nil {
			r.Totals = withTotal(r.Totals, p.Intent.Payment.Currency, move)
		}
	})
	if p.Intent.Payment != nil && from != (share{}) && s.spill == nil {
		key := dayKey(p.Created)
		totals, _ := get[[]receipt.Total](s, key)
		put(s, key, withTotal(totals, p.Intent.Payment.Currency, move))
	}
}

// score is 100·V / (V + 10·D + K), rounded down: V is the amount vouched for, D the
// amount ever disputed, and K ten times the scale but at least 100,000. Only value
// counts, so many tiny actions buy nothing.
func score(t receipt.Total) int {
	ten, v := big.NewInt(10), money.Int(t.Vouched)
	below := money.Int(plus(t.Disputed, larger(t.Scale, "10000")))
	below.Add(below.Mul(below, ten), v)
	return int(v.Div(v.Mul(v, big.NewInt(100)), below).Int64())
}

// TrackRecord returns an agent's track record, or a fault with the code no_action.
func (s *State) TrackRecord(name string) (receipt.TrackRecord, error) {
	a, found := get[agent](s, agents.byText(name))
	if !found {
		return receipt.TrackRecord{}, s.finish(wire.Fault("no_action", "the log has nothing about the agent %.80q", name))
	}
	r := a.Record
	r.Totals, r.Keys = slices.Clone(r.Totals), slices.Clone(r.Keys)
	for i := range r.Totals {
		if r.Totals[i].Score = score(r.Totals[i]); i == 0 || r.Totals[i].Score < r.Score {
			r.Score = r.Totals[i].Score
		}
	}
	return r, s.finish(nil)
}

// NthTrackRecord returns the record of the nth agent to appear, from 0 to Head.Agents-1.
func (s *State) NthTrackRecord(n int64) (receipt.TrackRecord, error) {
	return s.TrackRecord(need[string](s, agentList.nth("", n)))
}
