package sheet

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/text"
)

// styles tells a workbook's dates from its other numbers, which only their format does.
type styles struct {
	from1904 bool            // the epoch of old Macs
	custom   map[string]bool // by a format's id, whether it shows a date
	formats  []string        // the id of each cell style's format
}

var (
	// literals are the parts of a format that are shown as they are, or name a colour.
	literals     = text.Pattern(`"[^"]*"|\[[^\]]*\]|[\\_*].`)
	builtInDates = text.Pattern(`^(1[4-9]|2[0-27-9]|3[0-6]|4[5-7]|5[0-8])$`)
)

func (s *styles) add(e *element) error {
	if e.name == "cellXfs" {
		s.formats = nil
		for _, xf := range e.all("xf") {
			s.formats = append(s.formats, xf.attr("numFmtId"))
		}
		return nil
	}
	s.custom = map[string]bool{}
	for _, f := range e.all("numFmt") {
		code := strings.ToLower(literals().ReplaceAllString(f.attr("formatCode"), ""))
		s.custom[f.attr("numFmtId")] = strings.ContainsAny(code, "ydh") && !strings.Contains(code, "#") && !strings.Contains(code, "0.0")
	}
	return nil
}

func (s *styles) isDate(style string) bool {
	i, _ := strconv.Atoi(style)
	if i < 0 || i >= len(s.formats) {
		return false
	}
	if date, custom := s.custom[s.formats[i]]; custom {
		return date
	}
	return builtInDates().MatchString(s.formats[i])
}

// number writes a numeric cell as it would be typed.
func (s *styles) number(stored, style string) string {
	// A spreadsheet keeps 15 digits. It stores 45.99 as 45.990000000000002.
	const digits, lastDay = 15, 2958465
	n, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil:
		return stored
	case s.isDate(style) && 0 <= n && n <= lastDay:
		return s.date(n)
	case math.Abs(n) >= 1e15 && !strings.HasSuffix(stored, "0") && strings.Trim(stored, "-0123456789") == "":
		return stored // a program wrote it, and no spreadsheet has rounded it
	case math.Abs(n) >= 1e15:
		return strconv.FormatFloat(n, 'E', -1, 64) // which shows that an id has lost digits
	}
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'e', digits-1, 64), 64)
	return decimal(strconv.FormatFloat(n, 'f', -1, 64))
}

func (s *styles) date(days float64) string {
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	if s.from1904 {
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	t := time.Unix(epoch.Unix()+int64(math.Round(days*86400)), 0).UTC()
	if days < 1 {
		return t.Format(time.TimeOnly)
	}
	return strings.TrimSuffix(t.Format(time.DateTime), " 00:00:00")
}
