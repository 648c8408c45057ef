package statement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
)

var (
	yearLast  = text.Pattern(`^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b,?(.*)$`)
	shortYear = text.Pattern(`^(\d{1,2})\.?[- /]?([A-Za-z]{3})[a-z]*\.?[- /]?(\d{4}|\d{2})\b,?(.*)$`)
	weekday   = text.Pattern(`^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? `)
	zoneName  = text.Pattern(`^(.*:.*) ([A-Z]{3,4})$`)
	dateShape = text.Pattern(`^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|20\d{6}$|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9} \d{1,2},? \d{4})`)
)

// An order says which readings of a date such as 3/4/2026 are allowed.
type order struct{ dayFirst, monthFirst bool }

// A clock reads the dates of one statement.
type clock struct {
	order
	zone  *time.Location // of a date that gives none, or nil for UTC
	zones map[string]*time.Location
}

func newClock(zone *time.Location) clock {
	return clock{order{true, true}, zone, map[string]*time.Location{}}
}

// note rules out the order, if any, in which a date makes no sense.
func (o *order) note(date string) {
	if m := yearLast().FindStringSubmatch(date); m != nil {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[2])
		o.dayFirst, o.monthFirst = o.dayFirst && second <= 12, o.monthFirst && first <= 12
	}
}

// prefer settles for a layout's usual order, unless the dates have shown one.
func (o *order) prefer(usual order) {
	if o.dayFirst && o.monthFirst && usual != (order{}) {
		*o = usual
	}
}

// looksLikeDate is stricter than a date column, where a plain number may be a date.
func looksLikeDate(cell string) bool {
	return dateShape().MatchString(cell) && len(order{true, true}.times(cell, nil)) > 0
}

// readings returns each time that a row's date can mean.
func (c *clock) readings(r *record) (times []time.Time) {
	date, name := r[colDate], r[colZone]
	if m := zoneName().FindStringSubmatch(date); m != nil && m[2] != "UTC" && m[2] != "GMT" {
		date, name = m[1], m[2]
	}
	if timed := date + " " + r[colTime]; r[colTime] != "" && !strings.Contains(date, ":") && len(c.times(timed, nil)) > 0 {
		date = timed
	}
	if date == "" || name == "" || !strings.Contains(date, ":") {
		return c.times(date, c.zone)
	}
	if zone := cmp.Or(c.zoneNamed(name), c.zone); zone != nil {
		return c.times(date, zone)
	}
	// In a zone that we do not know, it is any time between these.
	return append(c.times(date, time.FixedZone("", 14*3600)), c.times(date, time.FixedZone("", -12*3600))...)
}

// quickLayouts are the commonest. [text.ParseTime] tries hundreds.
var quickLayouts = []string{"2006-1-2 15:04:05", "2006-1-2", "2006-1-2 15:04", time.RFC3339, "20060102", "2006-1-2 3:04:05 PM"}

func (o order) times(cell string, zone *time.Location) (times []time.Time) {
	if cell == "" {
		return nil
	}
	for _, s := range o.spellings(weekday().ReplaceAllString(cell, "")) {
		var t time.Time
		var err error
		if !slices.ContainsFunc(quickLayouts, func(layout string) bool { t, err = time.Parse(layout, s); return err == nil }) {
			t, err = text.ParseTime(s)
		}
		if err == nil {
			times = append(times, inZone(t, s, zone))
		}
	}
	switch n, _ := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); {
	case 36526 <= n && n < 73051: // a spreadsheet's count of days, in this century
		times = append(times, inZone(time.Unix(int64((n-25569)*86400+0.5), 0).UTC(), cell, zone))
	case 2e7 < n && n < 2.1e7 && times == nil: // 20261225, which a spreadsheet took for a number
		if t, err := time.Parse("20060102", strconv.FormatFloat(n, 'f', -1, 64)); err == nil {
			times = append(times, inZone(t, cell, zone))
		}
	case 1e9 <= n && n < 4e9:
		times = append(times, time.Unix(int64(n), 0))
	case 1e12 <= n && n < 4e12:
		times = append(times, time.UnixMilli(int64(n)))
	}
	return times
}

// spellings rewrites a date with its year in full, and first if its month is a number.
func (o order) spellings(cell string) (spellings []string) {
	if m := shortYear().FindStringSubmatch(cell); m != nil {
		return []string{m[1] + " " + m[2] + " " + "20"[:4-len(m[3])] + m[3] + m[4]}
	}
	m := yearLast().FindStringSubmatch(cell)
	if m == nil {
		return []string{cell}
	}
	year := "20"[:4-len(m[3])] + m[3]
	if o.dayFirst {
		spellings = append(spellings, year+"-"+m[2]+"-"+m[1]+m[4])
	}
	if o.monthFirst {
		spellings = append(spellings, year+"-"+m[1]+"-"+m[2]+m[4])
	}
	return spellings
}

// date is the row's date as it was written.
func (r *row) date() string {
	if r.cells[colDate] == "" {
		return ""
	}
	return strings.Join(strings.Fields(r.cells[colDate]+" "+r.cells[colTime]+" "+r.cells[colZone]), " ")
}

const dateFix = "save the dates as 2026-12-25, or leave them out with --column date="

// times returns what the row's date can mean, which is nothing if it has none. It is
// asked only where the answer matters, so a date that is hard to read seldom stops the run.
func (r *row) times() ([]time.Time, error) {
	times := r.from.clock.readings(r.cells)
	if len(times) == 0 && fold(r.cells[colDate]) != "" {
		return nil, fmt.Errorf("%s: line %d: the date %.64q cannot be read: %s", r.from.name, r.line, r.date(), dateFix)
	}
	return times, nil
}

// inPeriod reports whether a row counts. A row with no date does.
func (r *row) inPeriod(period Period) (bool, error) {
	if period == (Period{}) {
		return true, nil
	}
	times, err := r.times()
	if len(times) == 0 {
		return err == nil, err
	}
	holds := period.Holds(times[0])
	if !slices.ContainsFunc(times, func(t time.Time) bool { return period.Holds(t) != holds }) {
		return holds, nil
	}
	cause := "day and month can come in either order: " + dateFix
	if c := r.from.clock; !c.dayFirst || !c.monthFirst || !yearLast().MatchString(r.cells[colDate]) {
		cause = "its time zone is not known: give --zone"
	}
	return false, fmt.Errorf("%s: line %d: the date %.64q is ambiguous, as %s", r.from.name, r.line, r.date(), cause)
}

const (
	day = 24 * time.Hour
	// earlyDating allows for a date with no time, in another zone, or of the Friday before.
	earlyDating = 3 * day
)

// checkDate lets a row pass if any reading of its date is near the payment.
func (t *TieOut) checkDate(p *pair) error {
	times, err := p.row.times()
	first, last := p.claim.Earliest, p.claim.Time
	if odd := p.claim.OddTime; !odd.IsZero() {
		first, last = odd, odd
	}
	lag := t.lag()
	if len(times) > 0 && !slices.ContainsFunc(times, func(at time.Time) bool { return first.Sub(at) <= earlyDating && at.Sub(last) <= lag }) {
		p.differs("dated ", last.In(cmp.Or(t.opts.Zone, time.UTC)).Format(time.DateOnly), p.row.date())
		if p.late = times[0].After(last) && len(p.problems) == 1; p.late {
			p.hint = fmt.Sprintf("a row may be dated up to %d days after its payment; if this provider takes longer, give --lag DAYS", lag/day)
		}
	}
	return err
}

func (t *TieOut) lag() time.Duration { return time.Duration(cmp.Or(t.opts.Lag, DefaultLag)) * day }
