package statement

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// A row of this period may name a payment of the one before, which the bank booked late.
// It may as well be a second debit, whose first is on a statement that was not given. Only
// that statement, or a memory of it, tells the two apart.

// Ties remembers, from one period's run to the next, what was found for each payment.
type Ties interface {
	Tied(ref string) Tie
	Tie(ref string, found Tie)
	// Resumed is above zero if there was an earlier run.
	Resumed() int64
}

// A Tie is what a run found for a payment. It is zero if none has looked.
type Tie struct {
	HasRow bool
	// Outstanding says that it had succeeded, and that its period's statement had no row for it.
	Outstanding bool
	// Date is the row's, as written. It has several Readings if its zone or its order is not known.
	Date     string
	Readings []time.Time
}

// noTies stands in where nothing is saved or resumed.
type noTies struct{}

func (noTies) Tied(string) Tie { return Tie{} }
func (noTies) Tie(string, Tie) {}
func (noTies) Resumed() int64  { return 0 }

const neighbours = "rows of another period's payments"

func tieOf(r *row) Tie {
	times, _ := r.times() // checkDate reports the error
	return Tie{HasRow: true, Date: r.date(), Readings: times}
}

// isOther reports whether two rows have dates that show them to be two. A bare day may be
// that of another zone, and so stands for any time near it.
func (t Tie) isOther(u Tie) bool {
	if len(t.Readings) == 0 || len(u.Readings) == 0 || t.Date == u.Date {
		return false
	}
	apart := day
	if strings.Contains(t.Date, ":") && strings.Contains(u.Date, ":") {
		apart = time.Minute // a spreadsheet drops the seconds
	}
	return !slices.ContainsFunc(t.Readings, func(then time.Time) bool {
		return slices.ContainsFunc(u.Readings, func(at time.Time) bool { return at.Sub(then).Abs() < apart })
	})
}

// carries reports whether a success of an earlier period is still owed a row in this one. It is
// if it became a success only now, when its own period may be closed; or if it was outstanding
// there, and its row could be dated here. Otherwise no run would ever look for that row.
func (t *TieOut) carries(p Dated) bool {
	period := t.opts.Period
	if p.State != receipt.Succeeded || !p.Time.Before(period.From) {
		return false
	} else if !p.Settled.IsZero() && period.Holds(p.Settled) {
		return !t.opts.Ties.Tied(p.Ref).HasRow
	}
	return period.From.Sub(p.Time) <= t.lag() && t.opts.Ties.Tied(p.Ref).Outstanding
}

// judgeCarried judges a payment that [TieOut.carries], and for which there is no row.
func (t *TieOut) judgeCarried(c *claim) (result, string) {
	if t.opts.Ties.Tied(c.Ref).Outstanding {
		return onlyInLog, "it had no row in its own period, and has none in this one"
	}
	const late = "it is of an earlier period, but became a success in this one"
	t.tally.hint("a payment that is settled late has its row in an earlier statement: give one that goes back to it, " +
		"or tie out its period again, with this export")
	if t.opts.Ties.Resumed() == 0 { // its own period's run may have seen both the success and the row
		return uncovered, late
	}
	return onlyInLog, late + ", and was never tied to a row"
}

// judgeNeighbour judges a row that agrees with a payment of another period, unless by being late.
func (t *TieOut) judgeNeighbour(p *pair) (v verdict, err error) {
	earlier, now := t.opts.Ties.Tied(p.claim.Ref), tieOf(p.row)
	v = verdict{result: setAside, detail: neighbours, rows: p.rows}
	switch {
	case earlier.isOther(now):
		date := earlier.Readings[0].In(now.Readings[0].Location()).Format(time.DateOnly)
		return verdict{duplicated, "an earlier statement had a row for it, dated " + date, p.claim, p.logged, p.rows}, nil
	case p.late:
		t.tally.hint(p.hint)
		return verdict{differing, p.problems[0], p.claim, p.logged, p.rows}, nil
	case len(earlier.Readings) > 0:
		return v, nil
	case !earlier.Outstanding:
		v, err = t.judgeUnremembered(p, now.Readings)
	}
	if v.result == setAside {
		t.opts.Ties.Tie(p.claim.Ref, now)
	}
	return v, err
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
		"give a statement that goes back to the payment, or --resume from the state that its tie-out saved")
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
