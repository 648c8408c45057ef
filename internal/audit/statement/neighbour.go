package statement

import (
	"cmp"
	"slices"
	"time"
)

// A row of this period may name a payment of the one before, which the bank booked late.
// It may as well be a second debit, whose first is on a statement that was not given. Only
// that statement, or a memory of it, tells the two apart.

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
func (t *TieOut) judgeNeighbour(p *pair) (verdict, error) {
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
		return t.judgeUnremembered(p, times)
	case len(times) > 0 && !slices.ContainsFunc(earlier, isThisRow):
		return verdict{duplicated, "an earlier statement had a row for it, dated " + earlier[0].In(times[0].Location()).Format(time.DateOnly), p.claim, p.logged, p.rows}, nil
	}
	return verdict{result: setAside, detail: neighbours, rows: p.rows}, nil
}

// judgeUnremembered accepts the row if a statement goes back to the payment, and so would
// show an earlier row, or if a bank could hardly have booked it sooner. An undated row may be of any period.
func (t *TieOut) judgeUnremembered(p *pair, times []time.Time) (verdict, error) {
	aside := verdict{result: setAside, detail: neighbours, rows: p.rows}
	for _, d := range t.downloads {
		if d.layout != p.row.from.layout {
			continue
		}
		if first, err := t.firstDate(d); err != nil || !first.IsZero() && !first.After(p.claim.Time) {
			return aside, err
		}
	}
	t.tally.hint("a row of this period is for a payment of another, and is a second payment if that period's statement has one too: " +
		"give both statements, or --resume from the state that its tie-out saved")
	if due := nextWorkingDay(p.claim.Time.In(t.opts.Period.From.Location())).AddDate(0, 0, 1); len(times) == 0 || slices.ContainsFunc(times, due.After) {
		return aside, nil
	}
	return verdict{differing, "it was paid before these statements begin, so this row may be its second", p.claim, p.logged, p.rows}, nil
}

// nextWorkingDay returns the start of the first weekday after t.
func nextWorkingDay(t time.Time) time.Time {
	days := cmp.Or(map[time.Weekday]int{time.Friday: 3, time.Saturday: 2}[t.Weekday()], 1)
	return time.Date(t.Year(), t.Month(), t.Day()+days, 0, 0, 0, 0, t.Location())
}

// firstDate returns the earliest date of a statement's rows, each at its latest reading. It is zero if none has one.
func (t *TieOut) firstDate(d *download) (time.Time, error) {
	if d.earliest != nil {
		return *d.earliest, nil
	}
	var first time.Time
	for n := d.first; n < d.end; n++ {
		rows, err := t.load(n)
		if err != nil {
			return first, err
		}
		if times, _ := rows[0].times(); len(times) > 0 { // a date that cannot be read shows nothing
			if at := slices.MaxFunc(times, time.Time.Compare); first.IsZero() || at.Before(first) {
				first = at
			}
		}
	}
	d.earliest = &first
	return first, nil
}
