package receipt

import (
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
)

// A Mandate is a grant of limits to one agent. A zero field sets no limit.
// Amounts are whole minor units of Currency.
type Mandate struct {
	ID string `json:"id"`
	// Version counts from 1. A new version replaces the limits and keeps the account.
	Version int    `json:"version"`
	Agent   string `json:"agent_id"`

	// What it covers. Names match exactly. With a Currency it is about money,
	// and covers payments only.
	Types     []string  `json:"action_types,omitzero"`
	Scopes    []string  `json:"scopes,omitzero"`
	Task      string    `json:"task,omitzero"`
	Payees    []string  `json:"payees,omitzero"`
	Payers    []string  `json:"payers,omitzero"`
	Providers []string  `json:"providers,omitzero"`
	Currency  string    `json:"currency,omitzero"`
	Starts    time.Time `json:"starts,omitzero"`
	Expires   time.Time `json:"expires,omitzero"` // it is invalid from this instant

	MinAmount string `json:"min_amount,omitzero"`
	MaxAmount string `json:"max_amount,omitzero"`
	Budget    string `json:"budget,omitzero"`
	Uses      int64  `json:"uses,omitzero"`
	MaxOpen   int64  `json:"max_open,omitzero"`
	// Period is "hour", "day", "week", "fortnight", "month", "quarter" or "year",
	// by the UTC calendar. Weeks start on Monday.
	Period       string `json:"period,omitzero"`
	PeriodBudget string `json:"period_budget,omitzero"`
	PeriodUses   int64  `json:"period_uses,omitzero"`

	// One of Approvers, which are public keys in hex, must approve each amount
	// above ApproveAbove; and every action if ApproveAll is set, or if
	// ApproveAfterDispute is and the agent has had a dispute under this version.
	Approvers           []string `json:"approvers,omitzero"`
	ApproveAbove        string   `json:"approve_above,omitzero"`
	ApproveAll          bool     `json:"approve_all,omitzero"`
	ApproveAfterDispute bool     `json:"approve_after_dispute,omitzero"`

	// Issuer, if set, must admit each action with a signed verdict.
	Issuer *Issuer `json:"issuer,omitzero"`
	// Tiers, in order of score, replace limits as the agent's track record grows.
	Tiers []Tier `json:"tiers,omitzero"`
	// Source names the document that the mandate was imported from.
	Source string `json:"source,omitzero"`

	// Parent makes this a child: a claim under it must fit, and draws on, every ancestor too.
	Parent string `json:"parent,omitzero" since:"2"`
	// MayDelegate lets the agent issue children of this mandate: to itself, to the
	// agents in Delegates, and to new agents whose names begin with its own and a slash.
	MayDelegate bool     `json:"may_delegate,omitzero" since:"2"`
	Delegates   []string `json:"delegates,omitzero" since:"2"`

	// HoldSimilarMS holds a payment that looks like another under this mandate, which is
	// open or succeeded less than that many milliseconds ago. It does if one of the fields
	// in SimilarBy ("payee", "scope", "task") is equal or absent, and the amounts differ
	// by at most SimilarMargin percent of the larger. Issue takes "20" and "payee" by default.
	HoldSimilarMS int64    `json:"hold_similar_ms,omitzero" since:"2"`
	SimilarMargin string   `json:"similar_margin,omitzero" since:"2"`
	SimilarBy     []string `json:"similar_by,omitzero" since:"2"`

	// Approvals is how many different Approvers must approve, if that is more than one.
	Approvals int `json:"approvals,omitzero" since:"2"`
}

// An Issuer is an outside party whose verdicts admit actions.
type Issuer struct {
	ID   string   `json:"id"`
	Keys []string `json:"keys"` // Ed25519 public keys, in hex
	// Subject is the issuer's name for the agent, if that is not its agent_id.
	Subject string `json:"subject,omitzero"`
}

// A Tier holds the limits of a mandate from a score upward.
type Tier struct {
	Score        int    `json:"score"`
	MaxAmount    string `json:"max_amount,omitzero"`
	Budget       string `json:"budget,omitzero"`
	PeriodBudget string `json:"period_budget,omitzero"`
	ApproveAbove string `json:"approve_above,omitzero"`
}

// A Grant says why an action was allowed, and for how much.
type Grant struct {
	Mandate string `json:"mandate_id"`
	Version int    `json:"version"`
	// Reason is "within_limits" or "approved"; in a request, why it needs approval.
	Reason string `json:"reason"`
	// Amount is what a payment of "up to" an amount was clamped to.
	Amount   string `json:"amount,omitzero"`
	Tier     int    `json:"tier,omitzero"`     // the score of the tier that applied
	Approval string `json:"approval,omitzero"` // the hash of the approval
	// OtherApprovals are the hashes of those before it, where several were needed.
	// Ancestors are the mandates above this one, nearest first. Both are nil if there are
	// none; they are pointers so that grants can be compared with ==.
	OtherApprovals *[]string   `json:"other_approvals,omitzero" since:"2"`
	Ancestors      *[]Ancestor `json:"ancestors,omitzero" since:"2"`
}

// An Ancestor is a mandate above the one in a grant, at the version that applied.
type Ancestor struct {
	Mandate string `json:"mandate_id"`
	Version int    `json:"version"`
}

// A Limit is the one that a claim ran into.
type Limit struct {
	Mandate string `json:"mandate_id"`
	Name    string `json:"name"`          // the member of the mandate
	Left    string `json:"left,omitzero"` // an amount or a count
}

func checkMandate(r *Receipt, c *syntax.Checker) {
	m := r.Mandate
	c.Need("the mandate's id", m.ID)
	c.Need("agent_id", m.Agent)
	c.Each("action_types", m.Types, c.Text)
	c.Each("scopes", m.Scopes, c.Text)
	c.Each("payees", m.Payees, c.Text)
	c.Each("payers", m.Payers, c.Text)
	c.Each("providers", m.Providers, c.Text)
	c.Each("approvers", m.Approvers, c.Hex)
	c.Text("task", m.Task)
	c.Text("source", m.Source)
	c.Currency("currency", m.Currency)
	c.Time("starts", m.Starts)
	c.Time("expires", m.Expires)
	syntax.OneOf(c, "period", m.Period, "hour", "day", "week", "fortnight", "month", "quarter", "year")
	if m.Issuer != nil {
		c.Need("issuer.id", m.Issuer.ID)
		c.Each("issuer.keys", m.Issuer.Keys, c.Hex)
		c.Text("issuer.subject", m.Issuer.Subject)
	}
	c.Amount("min_amount", m.MinAmount)
	base, score := Tier{0, m.MaxAmount, m.Budget, m.PeriodBudget, m.ApproveAbove}, -1
	for _, t := range append([]Tier{base}, m.Tiers...) {
		t.check(&base, c)
		if t.Score <= score || t.Score > 100 {
			c.Failf("the scores of tiers must rise, from 1 to 100")
		}
		score = t.Score
	}
	money := base != Tier{} || m.MinAmount != "" || len(m.Payees)+len(m.Payers)+len(m.Providers) > 0 || m.Issuer != nil || len(m.Tiers) > 0
	switch approvals := m.ApproveAbove != "" || m.ApproveAll || m.ApproveAfterDispute; {
	case m.Version < 1 || m.Uses < 0 || m.MaxOpen < 0 || m.PeriodUses < 0:
		c.Failf("version, uses, max_open and period_uses must be above zero")
	case money && m.Currency == "":
		c.Failf("a mandate with amounts, payees, payers, providers, tiers or an issuer needs a currency")
	case (m.Period != "") != (m.PeriodBudget != "" || m.PeriodUses > 0):
		c.Failf("period goes with period_budget or period_uses")
	case approvals != (len(m.Approvers) > 0) && (approvals || m.HoldSimilarMS == 0):
		c.Failf("approvers go with approve_above, approve_all, approve_after_dispute or the look-alike rule")
	case !m.Expires.IsZero() && !m.Starts.Before(m.Expires):
		c.Failf("a mandate must start before it expires")
	case m.Issuer != nil && (len(m.Issuer.Keys) == 0 || m.Currency != "USD"):
		c.Failf("an issuer needs a key, and a mandate in USD: its verdicts are in dollars")
	case (r.Endorsement == nil) != (r.Name == ""):
		c.Failf("name and endorsement go together")
	}
	checkDelegation(r, c)
	m.checkHolds(c)
}

func checkDelegation(r *Receipt, c *syntax.Checker) {
	m := r.Mandate
	c.Text("parent", m.Parent)
	c.Each("delegates", m.Delegates, c.Text)
	c.Text("by_agent", r.ByAgent)
	c.Hex("secret_digest", r.SecretDigest)
	switch {
	case len(m.Delegates) > 0 && !m.MayDelegate:
		c.Failf("delegates go with may_delegate")
	case r.ByAgent != "" && (m.Parent == "" || r.Endorsement != nil):
		c.Failf("an agent can issue only a child of its own mandate, with no owner's endorsement")
	case r.SecretDigest != "" && r.ByAgent == "":
		c.Failf("only a mandate that an agent issues has a secret_digest")
	}
}

// maxSimilar is a hundred years, which still fits a time.Duration.
const maxSimilar = 100 * 366 * 24 * 60 * 60 * 1000

// checkHolds covers the terms that hold a payment for people to look at.
func (m *Mandate) checkHolds(c *syntax.Checker) {
	distinct := func(list []string) int { return len(slices.Compact(slices.Sorted(slices.Values(list)))) }
	if m.SimilarMargin != "" && (strings.ContainsFunc(m.SimilarMargin, func(r rune) bool { return r < '0' || r > '9' }) || m.SimilarMargin[0] == '0' && m.SimilarMargin != "0") {
		c.Failf("similar_margin must be a whole percentage, not %.20q", m.SimilarMargin)
	}
	c.Each("similar_by", m.SimilarBy, func(what, field string) { syntax.OneOf(c, what, field, "payee", "scope", "task") })
	switch {
	case (m.HoldSimilarMS != 0) != (len(m.SimilarBy) > 0) || (m.HoldSimilarMS != 0) != (m.SimilarMargin != ""):
		c.Failf("hold_similar_ms, similar_margin and similar_by go together")
	case m.HoldSimilarMS < 0 || m.HoldSimilarMS > maxSimilar || len(m.SimilarMargin) > 2 && m.SimilarMargin != "100" || distinct(m.SimilarBy) != len(m.SimilarBy):
		c.Failf("the look-alike rule takes up to 100 years, a margin of 0 to 100 percent, and each field once")
	case m.Approvals != 0 && (m.Approvals < 2 || m.Approvals > min(distinct(m.Approvers), 16)):
		c.Failf("approvals must be from 2 to 16, and no more than the number of different approvers, which is %d", distinct(m.Approvers))
	}
}

func (t *Tier) check(base *Tier, c *syntax.Checker) {
	for _, f := range [...][3]string{
		{"max_amount", t.MaxAmount, base.MaxAmount}, {"budget", t.Budget, base.Budget},
		{"period_budget", t.PeriodBudget, base.PeriodBudget}, {"approve_above", t.ApproveAbove, base.ApproveAbove},
	} {
		if c.Amount(f[0], f[1]); f[1] != "" && f[2] == "" {
			c.Failf("a tier can set %s only if the mandate does", f[0])
		}
	}
}

func checkGrant(r *Receipt, c *syntax.Checker) {
	c.Note("admission", r.Admission)
	if g := r.Grant; g != nil {
		c.Need("mandate_id", g.Mandate)
		c.Need("grant.reason", g.Reason)
		if g.Version < 1 {
			c.Failf("grant.version must be above zero")
		}
		c.Amount("grant.amount", g.Amount)
		c.Hex("grant.approval", g.Approval)
		if g.OtherApprovals != nil && len(*g.OtherApprovals) == 0 || g.Ancestors != nil && len(*g.Ancestors) == 0 {
			c.Failf("grant.other_approvals and grant.ancestors must be left out when they are empty")
		}
		if g.OtherApprovals != nil {
			c.Each("grant.other_approvals", *g.OtherApprovals, c.Hex)
		}
		for i := 0; g.Ancestors != nil && i < len(*g.Ancestors); i++ {
			if c.Need("an ancestor's mandate_id", (*g.Ancestors)[i].Mandate); (*g.Ancestors)[i].Version < 1 {
				c.Failf("an ancestor's version must be above zero")
			}
		}
	}
	if l := r.Limit; l != nil {
		c.Need("limit.mandate_id", l.Mandate)
		c.Need("limit.name", l.Name)
		c.Amount("limit.left", l.Left)
	}
}

func checkApproval(r *Receipt, c *syntax.Checker) {
	c.Hex("request", r.Request)
	c.Hex("target", r.Target)
	c.Time("expires", r.Expires)
	syntax.OneOf(c, "status", r.Status, Approved, Rejected)
}
