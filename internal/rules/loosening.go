package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// Loosens says in words what a mandate or a control would allow that the state does
// not. Ask before the receipt is applied. No verdict depends on the answer.
func (s *State) Loosens(r *receipt.Receipt) (changes []string, err error) {
	say := func(loosens bool, format string, args ...any) {
		if loosens {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	if m := r.Mandate; m != nil {
		if old := peek[mandate](s, mandates.byText(m.ID)); old != nil {
			changes = Looser(&old.Terms, m, r.Time)
			say(old.Terms.ApproveAfterDispute && m.ApproveAfterDispute && !m.ApproveAll && s.agent(m.Agent).LastDispute > old.Seq,
				"approvals after a dispute ended")
		}
	}
	switch r.Control {
	case "release":
		a := s.agent(r.Target)
		say(a.BoundAll || a.BoundPayments, "%s released from needing a mandate", r.Target)
		say(a.Record.Signs && len(a.Record.Keys) == 0, "%s no longer has to sign", r.Target)
	case "unfreeze":
		say(s.agent(r.Target).Record.Frozen, "%s unfrozen", r.Target)
	case "waive":
		say(s.Head.Required, "agents no longer need a mandate")
	case "trust":
		if r.Agent != "" { // its first key only makes it sign
			say(s.agent(r.Agent).Record.Signs, "a further key, %s, trusted to sign for %s", r.Target, r.Agent)
		} else {
			say(!s.trusted(r.Role, r.Target), "key %s trusted as %s", r.Target, r.Role)
		}
	}
	return changes, s.finish(nil)
}

// Looser lists each way in which the terms next allow more than old, from now on.
func Looser(old, next *receipt.Mandate, now time.Time) []string {
	c := comparison{currency: next.Currency}
	c.amounts(old, next)
	c.count("uses", old.Uses, next.Uses)
	c.count("max_open", old.MaxOpen, next.MaxOpen)
	c.count("period_uses", old.PeriodUses, next.PeriodUses)
	c.change(money.Less(next.MinAmount, old.MinAmount), "min_amount", c.money(old.MinAmount), c.money(next.MinAmount))
	c.change(next.Period != "" && slices.Index(periodsByLength, next.Period) < slices.Index(periodsByLength, old.Period),
		"period", old.Period, next.Period)

	c.list("action_types", old.Types, next.Types)
	c.list("scopes", old.Scopes, next.Scopes)
	c.list("payees", old.Payees, next.Payees)
	c.list("payers", old.Payers, next.Payers)
	c.list("providers", old.Providers, next.Providers)
	c.change(old.Task != "" && next.Task != old.Task, "task", old.Task, next.Task)
	c.change(now.Before(old.Starts) && next.Starts.Before(old.Starts), "starts", instant(old.Starts), instant(next.Starts))
	c.change(!old.Expires.IsZero() && (next.Expires.IsZero() || next.Expires.After(old.Expires)),
		"expires", instant(old.Expires), instant(next.Expires))

	c.change(!old.MayDelegate && next.MayDelegate, "may_delegate", "false", "true")
	c.gained("delegates", old.Delegates, next.Delegates)
	c.approvals(old, next)
	c.lookAlikeRule(old, next)
	c.issuer(old, next)
	return c.changes
}

func (c *comparison) approvals(old, next *receipt.Mandate) {
	c.change(old.ApproveAll && !next.ApproveAll, "approve_all", "", "")
	c.change(old.ApproveAfterDispute && !next.ApproveAfterDispute && !next.ApproveAll, "approve_after_dispute", "", "")
	if len(next.Approvers) == 0 { // whatever needed approval is listed as removed, or is now denied
		return
	}
	if len(old.Approvers) > 0 || old.HoldSimilarMS > 0 { // a look-alike that was denied can now be approved
		c.gained("approvers", old.Approvers, next.Approvers)
	}
	was, is := max(old.Approvals, 1), max(next.Approvals, 1)
	c.change(is < was, "approvals", strconv.Itoa(was), strconv.Itoa(is))
}

func (c *comparison) lookAlikeRule(old, next *receipt.Mandate) {
	was, is := time.Duration(old.HoldSimilarMS)*time.Millisecond, time.Duration(next.HoldSimilarMS)*time.Millisecond
	if was == 0 || is == 0 {
		c.change(was > 0, "hold_similar", was.String(), "")
		return
	}
	c.change(is < was, "hold_similar", was.String(), is.String())
	c.change(money.Less(next.SimilarMargin, old.SimilarMargin), "similar_margin", old.SimilarMargin, next.SimilarMargin)
	for _, field := range old.SimilarBy {
		c.change(!slices.Contains(next.SimilarBy, field), "similar_by", field, "")
	}
}

func (c *comparison) issuer(old, next *receipt.Mandate) {
	if was, is := old.Issuer, next.Issuer; was != nil && is == nil {
		c.change(true, "issuer", was.ID, "")
	} else if was != nil {
		wasSubject, isSubject := cmp.Or(was.Subject, old.Agent), cmp.Or(is.Subject, old.Agent)
		c.change(was.ID != is.ID, "issuer", was.ID, is.ID)
		c.change(wasSubject != isSubject, "issuer.subject", wasSubject, isSubject)
		c.gained("issuer.keys", was.Keys, is.Keys)
	}
}

var periodsByLength = []string{"hour", "day", "week", "fortnight", "month", "quarter", "year"}

// A comparison collects the members in which one version of a mandate is looser than another.
type comparison struct {
	currency string
	changes  []string
}

func (c *comparison) change(looser bool, name, from, to string) {
	switch {
	case !looser:
	case to == "":
		c.changes = append(c.changes, strings.TrimSpace(name+" "+from)+" removed")
	default:
		c.changes = append(c.changes, name+" from "+from+" to "+to)
	}
}

func (c *comparison) money(amount string) string { return money.Format(amount, c.currency) }

// amounts compares the ceilings at every score at which either version changes them,
// and lists each ceiling once, at the lowest score where it rose.
func (c *comparison) amounts(old, next *receipt.Mandate) {
	scores := []int{0}
	for _, t := range slices.Concat(old.Tiers, next.Tiers) {
		scores = append(scores, t.Score)
	}
	slices.Sort(scores)
	listed := map[string]bool{"approve_above": next.ApproveAll} // which asks for more than any threshold
	for _, score := range scores {
		was, is := limitsAt(old, score), limitsAt(next, score)
		for _, f := range [...][3]string{
			{"max_amount", was.MaxAmount, is.MaxAmount}, {"budget", was.Budget, is.Budget},
			{"period_budget", was.PeriodBudget, is.PeriodBudget}, {"approve_above", was.ApproveAbove, is.ApproveAbove},
		} {
			name, from, to := f[0], f[1], f[2]
			if listed[name] || from == "" || to != "" && !money.Less(from, to) {
				continue
			}
			if listed[name] = true; score > 0 {
				name += " at score " + strconv.Itoa(score)
			}
			c.change(true, name, c.money(from), c.money(to))
		}
	}
}

// count compares a limit in which zero is none.
func (c *comparison) count(name string, from, to int64) {
	spelled := ""
	if to > 0 {
		spelled = strconv.FormatInt(to, 10)
	}
	c.change(from > 0 && (to == 0 || to > from), name, strconv.FormatInt(from, 10), spelled)
}

// list compares lists of what is allowed, in which an empty one allows anything.
func (c *comparison) list(name string, from, to []string) {
	if len(from) > 0 && len(to) == 0 {
		c.changes = append(c.changes, name+" no longer limited")
	} else if len(from) > 0 {
		c.gained(name, from, to)
	}
}

func (c *comparison) gained(name string, from, to []string) {
	known := slices.Sorted(slices.Values(from))
	added := slices.DeleteFunc(slices.Clone(to), func(item string) bool {
		_, found := slices.BinarySearch(known, item)
		return found
	})
	switch {
	case len(added) > 3:
		c.changes = append(c.changes, fmt.Sprintf("%s gained %s and %d more", name, strings.Join(added[:3], ", "), len(added)-3))
	case len(added) > 0:
		c.changes = append(c.changes, name+" gained "+strings.Join(added, ", "))
	}
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
