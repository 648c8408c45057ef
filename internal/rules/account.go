package rules

import (
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// A draw is what actions take from a mandate. An account is the sum of its
// actions' draws, so no path through the states can leak or double a hold.
type draw struct {
	Spent string
	Held  string
	Uses  int64
	Open  int64
}

func (d draw) used() string { return plus(d.Spent, d.Held) }

func drawOf(a *receipt.Action) draw {
	switch {
	case a.Grant == nil || a.State == receipt.Failed:
		return draw{}
	case a.State == receipt.Succeeded:
		return draw{Spent: paid(a), Uses: 1}
	}
	return draw{Held: larger(a.Amount(), paid(a)), Uses: 1, Open: 1}
}

// updateAccount moves a mandate's accounts by the change in an action's draw. The mandate
// can differ only between attempts, when the action has failed and draws nothing.
func (s *State) updateAccount(before, after *action) {
	from, to := drawOf(&before.Public), drawOf(&after.Public)
	if from == to {
		return
	}
	move := func(period string) {
		key := draws.byText(after.Public.Grant.Mandate, period)
		d, _ := get[draw](s, key)
		put(s, key, draw{shift(d.Spent, from.Spent, to.Spent), shift(d.Held, from.Held, to.Held),
			d.Uses - from.Uses + to.Uses, d.Open - from.Open + to.Open})
	}
	if move(""); after.Period != "" {
		move(after.Period)
	}
}

// periodOf names the period that an authorization draws on, if there is one.
func (s *State) periodOf(r *receipt.Receipt) string {
	if r.Grant == nil {
		return ""
	}
	m := peek[mandate](s, mandates.byText(r.Grant.Mandate))
	if m == nil {
		return ""
	}
	return periodAt(m.Terms.Period, r.Time)
}

func periodAt(period string, t time.Time) string {
	const hour, day = 60 * 60, 24 * 60 * 60
	t = t.UTC()
	months := int64(t.Year()*12 + int(t.Month()) - 1)
	sinceMonday := t.Unix() + 3*day // 1970 began on a Thursday
	var n int64
	switch period {
	case "":
		return ""
	case "hour":
		n = t.Unix() / hour
	case "day":
		n = t.Unix() / day
	case "week":
		n = sinceMonday / (7 * day)
	case "fortnight":
		n = sinceMonday / (14 * day)
	case "month":
		n = months
	case "quarter":
		n = months / 3
	case "year":
		n = months / 12
	}
	return period + strconv.FormatInt(n, 10)
}

func (s *State) account(m *mandate, now time.Time) receipt.Account {
	d, _ := get[draw](s, draws.byText(m.Terms.ID, ""))
	a := receipt.Account{Mandate: m.Terms, Seq: m.Seq, Owner: m.Owner, Revoked: m.Revoked,
		Spent: plus(d.Spent, ""), Held: plus(d.Held, ""), Uses: d.Uses, Open: d.Open}
	if a.Budget = limitsOf(&m.Terms, s.agent(m.Terms.Agent)).Budget; a.Budget != "" {
		a.Left = shift(a.Budget, d.used(), "")
	}
	if period := periodAt(m.Terms.Period, now); period != "" {
		d, _ = get[draw](s, draws.byText(m.Terms.ID, period))
		a.PeriodUsed, a.PeriodUses = d.used(), d.Uses
	}
	return a
}

// Account returns a mandate and its account, or a fault with the code no_mandate.
func (s *State) Account(id string, now time.Time) (receipt.Account, error) {
	m, found := get[mandate](s, mandates.byText(id))
	if !found {
		return receipt.Account{}, s.finish(noMandate(id))
	}
	return s.account(&m, now), s.finish(nil)
}

// NthAccount returns the nth mandate to be issued, from 0 to Head.Mandates-1.
func (s *State) NthAccount(n int64, now time.Time) (receipt.Account, error) {
	return s.Account(need[string](s, mandateList.nth("", n)), now)
}
