package statement

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A Period runs from From up to, and not including, End. A zero time is no bound.
type Period struct {
	From time.Time `json:"from,omitzero"`
	End  time.Time `json:"end,omitzero"`
}

// ParsePeriod reads the values of --from and --to, of which either may be empty.
// A day or a month is included whole; a time of day is where the period stops.
// A nil zone is UTC.
func ParsePeriod(from, to string, zone *time.Location) (p Period, err error) {
	if p.From, _, err = span(from, zone); err != nil {
		return p, fmt.Errorf("--from: %w", err)
	}
	if _, p.End, err = span(to, zone); err != nil {
		return p, fmt.Errorf("--to: %w", err)
	}
	if to != "" && !p.From.Before(p.End) {
		return p, errors.New("the period is empty: --to must be later than --from")
	}
	return p, nil
}

func span(typed string, zone *time.Location) (start, end time.Time, err error) {
	if typed == "" {
		return start, end, nil
	}
	for _, layout := range []string{"2006-1", "2006/1", "Jan 2006", "January 2006"} {
		if month, err := time.Parse(layout, strings.TrimSpace(typed)); err == nil {
			month = inZone(month, typed, zone)
			return month, month.AddDate(0, 1, 0), nil
		}
	}
	start, err = text.ParseTime(typed)
	if start = inZone(start, typed, zone); strings.Contains(typed, ":") {
		return start, start, err
	}
	return start, start.AddDate(0, 0, 1), err
}

var zoned = text.Pattern(`(?i):.*(z|utc|gmt|[+-]\d\d(:?\d\d)?)\s*$`)

// inZone takes t, which was read as UTC, for a time in zone, unless it was typed with its own.
func inZone(t time.Time, typed string, zone *time.Location) time.Time {
	switch {
	case zone == nil:
		return t
	case zoned().MatchString(typed):
		return t.In(zone)
	}
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

// Holds reports whether t is in the period.
func (p Period) Holds(t time.Time) bool {
	return !t.Before(p.From) && (p.End.IsZero() || t.Before(p.End))
}

func (p Period) String() string {
	var parts []string
	if !p.From.IsZero() {
		parts = append(parts, "from "+moment(p.From))
	}
	if end := moment(p.End); len(end) > len(time.DateOnly) {
		parts = append(parts, "before "+end)
	} else if !p.End.IsZero() {
		parts = append(parts, "through "+moment(p.End.AddDate(0, 0, -1)))
	}
	if parts == nil {
		return "the whole log"
	}
	return strings.Join(parts, " ") + " (" + cmp.Or(p.From, p.End).Location().String() + ")"
}

func moment(t time.Time) string {
	return strings.TrimSuffix(t.Format("2006-01-02 15:04:05.999"), " 00:00:00")
}
