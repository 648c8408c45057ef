package differential

import (
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// terms each set some of a mandate's, in that percentage of the stories.
var terms = []struct {
	name    string
	stories int
	set     func(*story, *receipt.Mandate)
}{
	{"types", 10, func(_ *story, m *receipt.Mandate) { m.Types = []string{"pay"} }},
	{"scopes", 5, func(_ *story, m *receipt.Mandate) { m.Scopes = []string{"s0", "s1", "s2"} }},
	{"task", 25, func(s *story, m *receipt.Mandate) { m.Task = s.task() }},
	{"starts", 10, func(s *story, m *receipt.Mandate) { m.Starts = s.log.Now().Add(5 * time.Second) }},
	{"expires", 15, func(s *story, m *receipt.Mandate) { m.Expires = s.log.Now().Add(time.Minute + s.span()) }},
	{"uses", 20, func(s *story, m *receipt.Mandate) { m.Uses = 1 + s.Int64N(5) }},
	{"max open", 20, func(s *story, m *receipt.Mandate) { m.MaxOpen = 1 + s.Int64N(3) }},
	{"period uses", 20, func(s *story, m *receipt.Mandate) { m.Period, m.PeriodUses = s.period(), 1+s.Int64N(3) }},
	{"approve all", 20, func(_ *story, m *receipt.Mandate) { m.ApproveAll = true }},
	{"approve after dispute", 30, func(_ *story, m *receipt.Mandate) { m.ApproveAfterDispute = true }},
	{"payees", 8, money(func(_ *story, m *receipt.Mandate) { m.Payees, m.Payers = []string{"p1", "p2"}, []string{"us"} })},
	{"providers", 8, money(func(_ *story, m *receipt.Mandate) { m.Providers = []string{"stripe"} })},
	{"min", 15, money(func(s *story, m *receipt.Mandate) { m.MinAmount = pick(s.dice, "1", "4000") })},
	{"max", 35, money(func(s *story, m *receipt.Mandate) { m.MaxAmount = pick(s.dice, "4200", "10000", "30000") })},
	{"budget", 45, money(func(s *story, m *receipt.Mandate) { m.Budget = pick(s.dice, "9000", "15000", "40000") })},
	{"period budget", 30, money(func(s *story, m *receipt.Mandate) {
		m.Period, m.PeriodBudget = s.period(), pick(s.dice, "9000", "15000")
	})},
	{"approve above", 30, money(func(s *story, m *receipt.Mandate) { m.ApproveAbove = s.amount() })},
	{"issuer", 15, money(func(s *story, m *receipt.Mandate) {
		m.Issuer = &receipt.Issuer{ID: "did:web:example.com", Keys: issuers[:1], Subject: pick(s.dice, "", "a")}
	})},
	{"tiers", 60, money(func(s *story, m *receipt.Mandate) {
		raised := func(limit string) string { return pick(s.dice, "", limit+limit[:min(1, len(limit))]) }
		for score := 1 + s.IntN(3); score < 20; score += 1 + s.IntN(4) {
			m.Tiers = append(m.Tiers, receipt.Tier{Score: score, MaxAmount: raised(m.MaxAmount), Budget: raised(m.Budget), PeriodBudget: raised(m.PeriodBudget)})
		}
	})},
	{"look-alikes", 80, func(s *story, m *receipt.Mandate) {
		if s.v2 {
			m.HoldSimilarMS, m.SimilarMargin, m.SimilarBy = (10 * s.span()).Milliseconds(), pick(s.dice, "0", "20", "20", "100"), some(s.dice, "payee", "scope", "task")
		}
	}},
}

func money(set func(*story, *receipt.Mandate)) func(*story, *receipt.Mandate) {
	return func(s *story, m *receipt.Mandate) {
		if m.Currency != "" {
			set(s, m)
		}
	}
}

func (d dice) period() string {
	return pick(d, "hour", "day", "week", "fortnight", "month", "quarter", "year")
}

// issue offers a new mandate, a child of one, or another version of one.
func (s *story) issue() {
	m := receipt.Mandate{ID: fmt.Sprint("m", len(s.mandates)), Version: 1, Agent: s.agent(), Currency: pick(s.dice, "", "USD", "USD", "USD", "USD", "USD")}
	r := receipt.Receipt{Kind: receipt.KindMandate, Mandate: &m}
	nests := s.v2 && s.on("children", 60)
	switch other := recent(s.dice, s.mandates); {
	case other.ID != "" && s.chance(30):
		m.ID, m.Version, m.Agent, m.Currency, m.Parent = other.ID, other.Version+1, other.Agent, other.Currency, other.Parent
	case other.ID != "" && nests && s.chance(85):
		m.Parent, m.Currency, m.Agent = other.ID, other.Currency, pick(s.dice, other.Agent, other.Agent+"/1", other.Agent+"/1", "b")
	}
	if parent := s.find(m.Parent); parent >= 0 && s.chance(60) {
		r.ByAgent = s.mandates[parent].Agent
	}
	if m.MayDelegate = nests && s.chance(85); m.MayDelegate && s.chance(35) {
		m.Delegates = some(s.dice, "b", "a/1")
	}
	s.setTerms(&m)
	if r.ByAgent == "" && s.uses("owners", 30) {
		r = s.endorsed(pick(s.dice, owners...), r)
	}
	if !s.offer(r) {
		return
	}
	if i := s.find(m.ID); i >= 0 {
		s.mandates = slices.Delete(s.mandates, i, i+1)
	}
	s.mandates = append(s.mandates, m)
}

func (s *story) find(id string) int {
	return slices.IndexFunc(s.mandates, func(m receipt.Mandate) bool { return m.ID == id })
}

func (s *story) setTerms(m *receipt.Mandate) {
	for _, term := range terms {
		if s.uses(term.name, term.stories) {
			term.set(s, m)
		}
	}
	if m.ApproveAll || m.ApproveAfterDispute || m.ApproveAbove != "" || m.HoldSimilarMS != 0 && s.chance(40) {
		m.Approvers = some(s.dice, approvers...)
	}
	if s.v2 && len(m.Approvers) > 0 && s.uses("quorums", 70) {
		m.Approvers, m.Approvals = approvers, pick(s.dice, 2, 2, 3)
	}
}

// decide has some approvers answer a request, and mostly has the agent ask again.
func (s *story) decide() {
	if len(s.requests) == 0 {
		return
	}
	request := recent(s.dice, s.requests)
	for _, key := range some(s.dice, approvers[0], approvers[0], approvers[1], approvers[2]) {
		r := request.draft
		if r.Status, r.Expires = receipt.Approved, s.log.Now().Add(pick(s.dice, s.span(), s.span()-time.Second, time.Hour)); s.chance(10) {
			r.Status = receipt.Rejected
		}
		s.offer(s.endorsed(key, r))
	}
	if s.chance(70) {
		s.ask(request.intent)
	}
}

// A request is a claim that waits, and the draft of a decision on it.
type request struct {
	intent chain.Intent
	draft  receipt.Receipt
}
