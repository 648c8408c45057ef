package statement

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
)

var yearLast = regexp.MustCompile(`^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d{2})\b,?(.*)$`)

// An order says which readings of a date such as 3/4/2026 the file allows.
type order struct{ dayFirst, monthFirst bool }

// note rules out the order, if any, in which a date makes no sense.
func (o *order) note(date string) {
	if m := yearLast.FindStringSubmatch(date); m != nil {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[2])
		o.dayFirst, o.monthFirst = o.dayFirst && second <= 12, o.monthFirst && first <= 12
	}
}

// readings returns each time that a cell can mean.
func (o *order) readings(cell string, zone *time.Location) (times []time.Time) {
	spellings := []string{cell}
	if m := yearLast.FindStringSubmatch(cell); m != nil {
		year := "20"[:4-len(m[3])] + m[3]
		if spellings = nil; o.dayFirst {
			spellings = append(spellings, year+"-"+m[2]+"-"+m[1]+m[4])
		}
		if o.monthFirst {
			spellings = append(spellings, year+"-"+m[1]+"-"+m[2]+m[4])
		}
	}
	for _, s := range spellings {
		t, err := time.Parse(time.DateTime, s) // Stripe's, and far quicker
		if err != nil {
			t, err = text.ParseTime(s)
		}
		if err == nil {
			times = append(times, inZone(t, s, zone))
		}
	}
	switch n, _ := strconv.ParseFloat(cell, 64); {
	case 36526 <= n && n < 73051: // a spreadsheet's count of days, in this century
		times = append(times, inZone(time.Unix(int64((n-25569)*86400+0.5), 0).UTC(), cell, zone))
	case 1e9 <= n && n < 4e9:
		times = append(times, time.Unix(int64(n), 0))
	}
	return times
}

// inPeriod reports whether a row counts. It is asked only where the answer matters,
// so a date that is hard to read seldom stops the run. A row with no date counts.
func (st *Statement) inPeriod(r *row) (bool, error) {
	period := st.opts.Period
	if period == (Period{}) || r.date == "" {
		return true, nil
	}
	const fix = "save the dates as 2026-12-25, or count every row with --column date="
	times := st.dates.readings(r.date, st.opts.Zone)
	switch {
	case len(times) == 0:
		return false, fmt.Errorf("line %d: the date %.64q cannot be read: %s", r.line, r.date, fix)
	case period.Holds(times[0]) != period.Holds(times[len(times)-1]):
		return false, fmt.Errorf("line %d: the date %.64q is ambiguous, as day and month can come in either order: %s", r.line, r.date, fix)
	}
	return period.Holds(times[0]), nil
}
