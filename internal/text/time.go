package text

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2 2006", "January 2 2006", "Jan 2,2006", "January 2,2006",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3:04:05 PM", "3:04 PM"}
	// Zone names other than UTC are left out: Go reads one that it does not know as UTC.
	zoneLayouts = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07"}

	yearLast = Pattern(`^\d{1,2}[-/.]\d{1,2}[-/.]\d{2,4}(\D|$)`)
	utcName  = Pattern(` ?(UTC|GMT)$`)
)

// longestTime keeps the cost of trying every layout small.
const longestTime = 64

// ParseTime reads a time as a person types it, and returns it in UTC: RFC 3339 in
// any case, with a space for the T or without seconds, or a date such as
// 2026-12-25, 2026/12/25, 25 Dec 2026 or Dec 25, 2026. No zone means UTC, and no
// time of day means midnight. A date in digits with the year last is refused.
func ParseTime(s string) (time.Time, error) {
	typed := strings.Join(strings.Fields(strings.ToUpper(strings.ReplaceAll(s, ", ", " "))), " ")
	if yearLast().MatchString(typed) {
		return time.Time{}, fmt.Errorf("the date %.64q is ambiguous, as day and month can come in either order: put the year first, as in 2026-12-25", s)
	}
	if len(typed) > longestTime {
		return time.Time{}, fmt.Errorf("%.64q is too long to be a time", s)
	}
	typed = utcName().ReplaceAllString(typed, "Z")
	cause := "write it like 2026-12-25 or 2026-12-25T14:30:00Z"
	for _, layout := range timeLayouts() {
		t, err := time.Parse(layout, typed)
		if err == nil && t.IsZero() { // which callers would take for no time, and so for no limit
			return time.Time{}, fmt.Errorf("%.64q is what a program writes for a time that was never set", s)
		} else if err == nil {
			return t.UTC(), nil
		}
		// Other layouts would call a good year a bad day, or 14:30 a bad hour.
		iso := strings.HasPrefix(layout, "2006-") && !strings.Contains(layout, "PM")
		if bad, ok := errors.AsType[*time.ParseError](err); ok && iso && strings.HasSuffix(bad.Message, "out of range") {
			cause = strings.TrimPrefix(bad.Message, ": ")
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time: %s", s, cause)
}

var timeLayouts = sync.OnceValue(func() (layouts []string) {
	for _, date := range dateLayouts {
		layouts = append(layouts, date)
		for _, clock := range clockLayouts {
			for _, zone := range zoneLayouts {
				layouts = append(layouts, date+"T"+clock+zone, date+" "+clock+zone)
			}
		}
	}
	return layouts
})

// ParseSpan is [time.ParseDuration], and also takes whole days, such as 7d.
func ParseSpan(s string) (time.Duration, error) {
	if digits, inDays := strings.CutSuffix(s, "d"); inDays {
		days, err := strconv.ParseUint(digits, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err
	}
	return time.ParseDuration(s)
}
