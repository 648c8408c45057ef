package auditor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/verify"
)

// A result is a report and what extensions have added to it.
type result struct {
	*verify.Report
	// headline and facts, if set, describe a foreign format in place of our figures.
	headline string
	facts    []string
	sections []section
	// exceptions and tally are set if they were worked out. The page shows them in its own way.
	exceptions *audit.Summary
	tally      *statement.Tally
	// sound says that the input itself passed, so that its figures are evidence.
	sound bool
	// lacksStart says that the input may be the later part of an export, given with no state.
	lacksStart bool
}

type section struct {
	member string
	value  any
	title  string
	lines  []string
	first  bool // it is what the reader came for, so the text begins with it
}

// add puts value in the JSON report as member, and the lines under a title in
// the text. Lines are made safe for a terminal. Either part may be empty.
func (r *result) add(member string, value any, title string, lines ...string) {
	r.sections = append(r.sections, section{member, value, title, lines, false})
}

// addFirst is add for a section that stands before the exceptions in the text.
func (r *result) addFirst(member string, value any, title string, lines ...string) {
	r.sections = append(r.sections, section{member, value, title, lines, true})
}

// checked drops each line under "Not checked" that holds phrase.
func (r *result) checked(phrase string) {
	r.NotChecked = slices.DeleteFunc(r.NotChecked, func(gap string) bool { return strings.Contains(gap, phrase) })
}

// fail makes the verdict Invalid. The first failure is the one reported.
func (r *result) fail(code, format string, args ...any) {
	if r.Verdict != verify.Invalid {
		r.Valid, r.Verdict = false, verify.Invalid
		r.Error = &verify.Error{Code: code, Cause: fmt.Sprintf(format, args...)}
	}
}

func couldNot(err error) *result {
	return &result{Report: &verify.Report{Verdict: verify.Unchecked, Error: &verify.Error{Code: "unreadable", Cause: err.Error()}}}
}

// MarshalJSON returns the report, with a further member for each section.
func (r *result) MarshalJSON() ([]byte, error) {
	out, err := jsonval.Marshal(struct { // these members come first
		Valid      bool           `json:"valid"`
		Verdict    verify.Verdict `json:"verdict"`
		Error      *verify.Error  `json:"error,omitzero"`
		Exceptions *audit.Summary `json:"exceptions,omitzero"`
		*verify.Report
	}{r.Valid, r.Verdict, r.Error, r.exceptions, r.Report})
	if err != nil {
		return nil, err
	}
	out = out[:strings.LastIndexByte(string(out), '}')]
	for _, s := range r.sections {
		if s.member == "" {
			continue
		}
		value, err := jsonval.Marshal(s.value)
		if err != nil {
			return nil, err
		}
		out = fmt.Appendf(out, ",%q:%s", s.member, value)
	}
	return append(out, '}'), nil
}

// A list in a report has this many items at most, however long the log.
const (
	listedInJSON = 100
	listedInText = 10
)

// A list counts things, and keeps the first of them.
type list[T any] struct {
	Count int64 `json:"count"`
	First []T   `json:"first"`
}

func (l *list[T]) add(item T) {
	if l.Count++; len(l.First) < listedInJSON {
		l.First = append(l.First, item)
	}
}

func (l *list[T]) lines(describe func(T) string) (lines []string) {
	for _, item := range l.First[:min(len(l.First), listedInText)] {
		lines = append(lines, describe(item))
	}
	if more := l.Count - int64(len(lines)); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// report adds the list to a result, unless it is empty.
func (l *list[T]) report(res *result, member, title string, describe func(T) string) {
	if l.Count > 0 {
		res.add(member, l, title, l.lines(describe)...)
	}
}
