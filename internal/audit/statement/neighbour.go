package statement

import (
	"slices"
	"time"
)

// A row of this period may name a payment of the one before, which the bank booked late.
// It may as well be a second debit, whose first is on a statement that was not given. Only
// a memory of that statement tells the two apart.

// Ties remembers, from one period's run to the next, when each payment's row was dated.
// A date has several readings if its zone or its order is not known.
type Ties interface {
	Tied(ref string) []time.Time
	Tie(ref string, readings []time.Time)
}

const neighbours = "rows of another period's payments"

// rememberTie notes the date of the row of one of the period's payments.
func (t *TieOut) rememberTie(p *pair) {
	if times, _ := p.row.times(); t.opts.Ties != nil && len(times) > 0 { // checkDate reports the error
		t.opts.Ties.Tie(p.claim.Ref, times)
	}
}

// judgeNeighbour judges a row of the period that matches a payment of another.
func (t *TieOut) judgeNeighbour(p *pair) verdict {
	var earlier []time.Time
	if t.opts.Ties != nil {
		earlier = t.opts.Ties.Tied(p.claim.Ref)
	}
	times, _ := p.row.times()
	isThisRow := func(then time.Time) bool {
		return slices.ContainsFunc(times, func(at time.Time) bool { return at.Sub(then).Abs() < day })
	}
	switch {
	case len(earlier) == 0:
		t.tally.hint("a row of this period is for a payment of another, and is a second payment if that period's statement has one too: " +
			"give both statements, or --resume from the state that its tie-out saved")
	case len(times) > 0 && !slices.ContainsFunc(earlier, isThisRow):
		return verdict{duplicated, "an earlier statement had a row for it, dated " + earlier[0].In(times[0].Location()).Format(time.DateOnly), p.claim, p.logged, p.rows}
	}
	return verdict{result: setAside, detail: neighbours, rows: p.rows}
}
