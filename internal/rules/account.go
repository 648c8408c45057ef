package rules

import (
	"slices"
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
	move := func(id, period string) {
		key := draws.byText(id, period)
		d, _ := get[draw](s, key)
		put(s, key, draw{shift(d.Spent, from.Spent, to.Spent), shift(d.Held, from.Held, to.Held),
			d.Uses - from.Uses + to.Uses, d.Open - from.Open + to.Open})
	}
	for _, on := range slices.Concat([]drawnOn{{after.Public.Grant.Mandate, after.Period}}, after.Above) {
		if move(on.Mandate, ""); on.Period != "" {
			move(on.Mandate, on.Period)
		}
	}
}

// A drawnOn is an account that an attempt draws on, in its period if it has one.
type drawnOn struct{ Mandate, Period string }

// placeUnder notes the accounts that a new attempt draws on, and the look-alike rules that watch it.
func (s *State) placeUnder(a *action, r *receipt.Receipt) {
	a.Period, a.Above, a.Watchers = "", nil, nil
	if r.Grant == nil {
		return
	}
	m := peek[mandate](s, mandates.byText(r.Grant.Mandate))
	if m == nil {
		return
	}
	for i, each := range s.lineage(m) {
		t := &each.Terms
		if period := periodAt(t.Period, r.Time); i == 0 {
			a.Period = period
		} else {
			a.Above = append(a.Above, drawnOn{t.ID, period})
		}
		if t.HoldSimilarMS > 0 && r.Intent.Payment != nil {
			a.Watchers = append(a.Watchers, watcher{t.ID, t.HoldSimilarMS, t.SimilarBy})
		}
	}
}

// blameAncestors notes a dispute on each mandate above the action's own, so that their
// approve_after_dispute applies whichever sub-agent had it.
func (s *State) blameAncestors(a *action, seq int64) {
	for _, on := range a.Above {
		m := need[mandate](s, mandates.byText(on.Mandate))
		m.LastDispute = seq
		put(s, mandates.byText(on.Mandate), m)
	}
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

// Account returns a mandate and its account, or a fault with the code no_mandate.
func (s *State) Account(id string, now time.Time) (receipt.Account, error) {
	m := peek[mandate](s, mandates.byText(id))
	if m == nil {
		return receipt.Account{}, s.finish(noMandate(id))
	}
	d, _ := get[draw](s, draws.byText(m.Terms.ID, ""))
	a := receipt.Account{Mandate: m.Terms, Seq: m.Seq, Owner: m.Owner, Revoked: m.Revoked,
		Spent: plus(d.Spent, ""), Held: plus(d.Held, ""), Uses: d.Uses, Open: d.Open, ByAgent: m.ByAgent, EndedBy: endedBy(s.lineage(m)[1:], now)}
	if a.Budget = s.limits(&m.Terms).Budget; a.Budget != "" {
		a.Left = shift(a.Budget, d.used(), "")
	}
	if period := periodAt(m.Terms.Period, now); period != "" {
		d, _ = get[draw](s, draws.byText(m.Terms.ID, period))
		a.PeriodUsed, a.PeriodUses = d.used(), d.Uses
	}
	return a, s.finish(nil)
}

// NthAccount returns the nth mandate to be issued, from 0 to Head.Mandates-1.
func (s *State) NthAccount(n int64, now time.Time) (receipt.Account, error) {
	return s.Account(need[string](s, mandateList.nth("", n)), now)
}
