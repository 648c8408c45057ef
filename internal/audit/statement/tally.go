package statement

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/text"
)

// A Tally is what a comparison found.
type Tally struct {
	Layout  string `json:"layout"`
	Period  Period `json:"period,omitzero"`
	Rows    int    `json:"rows"`
	Matched int    `json:"matched"`

	// The lists may be cut short; Lists has their counts.
	OnlyInStatement []Finding `json:"only_in_statement"`
	OnlyInLog       []Finding `json:"only_in_log"`
	Differing       []Finding `json:"differing"`
	Duplicates      []Finding `json:"duplicates"`
	// Uncovered are the payments through providers whose statement was not given.
	Uncovered []Finding `json:"uncovered"`

	// SetAside counts what was not compared, by the reason in plain words. Asides says what it was.
	SetAside   map[string]int64 `json:"set_aside"`
	Asides     []*Aside         `json:"set_aside_details"`
	Totals     []Total          `json:"totals"`
	Statements []Source         `json:"statements"`
	Hints      []string         `json:"hints,omitzero"`

	listed int
	counts map[result]int
	totals totals
	asides map[[2]string]*Aside // by reason and file
}

// A Source is a statement that was read.
type Source struct {
	File   string `json:"file"`
	Layout string `json:"layout"`
	Rows   int    `json:"rows"`
	// Columns gives the header of each role, for a file of no known layout.
	Columns map[string]string `json:"columns,omitzero"`
}

// Reading says which columns were compared, or returns "" for a known layout.
func (s Source) Reading() string {
	var found []string
	for _, name := range roleNames {
		if header, ok := s.Columns[name]; ok {
			found = append(found, fmt.Sprintf("%s=%.40s", name, strings.TrimSpace(header)))
		}
	}
	return strings.Join(found, ", ")
}

func newTally(opts Options) *Tally {
	return &Tally{
		Period: opts.Period, OnlyInStatement: []Finding{}, OnlyInLog: []Finding{}, Differing: []Finding{}, Duplicates: []Finding{},
		Uncovered: []Finding{}, SetAside: map[string]int64{}, Asides: []*Aside{},
		listed: opts.Listed, counts: map[result]int{}, totals: totals{}, asides: map[[2]string]*Aside{},
	}
}

// A Finding is a payment or a row that does not agree with the other side.
type Finding struct {
	ProviderID string `json:"provider_id,omitzero"`
	Ref        string `json:"action_ref,omitzero"`
	Agent      string `json:"agent_id,omitzero"`
	Scope      string `json:"scope,omitzero"`
	File       string `json:"file,omitzero"`  // of the first line, if there are several statements
	Lines      []int  `json:"lines,omitzero"` // of the statement
	// The rest is for people.
	Date   string `json:"date,omitzero"`
	Amount string `json:"amount"`
	Detail string `json:"detail,omitzero"`
}

func (f Finding) String() string {
	parts := []string{fmt.Sprintf("%.80s", cmp.Or(f.ProviderID, "(no id)")), f.Amount, fmt.Sprintf("%.60s", f.Date)}
	if f.Ref != "" {
		parts = append(parts, fmt.Sprintf("action %.12s (%.40s, %.40s)", f.Ref, f.Agent, f.Scope))
	}
	parts = append(parts, place(f.File, f.Lines, len(f.Lines)), fmt.Sprintf("%.300s", f.Detail))
	return text.Joined("  ", parts...)
}

// place names the first few of count lines.
func place(file string, lines []int, count int) string {
	const most = 10
	if len(lines) == 0 {
		return ""
	}
	var numbers []string
	for _, line := range lines[:min(len(lines), most)] {
		numbers = append(numbers, strconv.Itoa(line))
	}
	if count > len(numbers) {
		numbers = append(numbers, "…")
	}
	return strings.TrimSpace(file + " line " + strings.Join(numbers, ", "))
}

func (t *Tally) list(r result) *[]Finding {
	return map[result]*[]Finding{
		onlyInStatement: &t.OnlyInStatement, duplicated: &t.Duplicates, differing: &t.Differing, onlyInLog: &t.OnlyInLog, uncovered: &t.Uncovered,
	}[r]
}

func (t *Tally) add(r result, finding func() Finding) {
	if t.counts[r]++; t.listed <= 0 || t.counts[r] <= t.listed {
		*t.list(r) = append(*t.list(r), finding())
	}
}

// hint names a likely cause that is no fault of the payments, once.
func (t *Tally) hint(text string) {
	const most = 100
	if text != "" && len(t.Hints) < most && !slices.Contains(t.Hints, text) {
		t.Hints = append(t.Hints, text)
	}
}

// A Group is the findings of one kind.
type Group struct {
	Title    string
	Count    int
	Findings []Finding // the first of them
}

// Groups returns the kinds of disagreement that were found, the gravest first.
func (t *Tally) Groups() []Group { return t.groups(onlyInStatement, duplicated, differing, onlyInLog) }

// Lists returns the Groups, and then the payments that no statement covered.
func (t *Tally) Lists() []Group { return append(t.Groups(), t.groups(uncovered)...) }

func (t *Tally) groups(kinds ...result) (groups []Group) {
	for _, r := range kinds {
		if t.counts[r] > 0 {
			groups = append(groups, Group{string(r), t.counts[r], *t.list(r)})
		}
	}
	return groups
}

// Summary counts the matches and the disagreements.
func (t *Tally) Summary() string {
	parts := []string{fmt.Sprintf("%d matched", t.Matched)}
	for _, g := range t.Groups() {
		parts = append(parts, fmt.Sprintf("%d %s", g.Count, g.Title))
	}
	return strings.Join(parts, ", ")
}

// Gap says what a comparison with no disagreement still left out, or returns "".
// It stands beside the verdict, which would otherwise read as "all is on the statement".
func (t *Tally) Gap() string {
	switch n := t.counts[uncovered]; {
	case n == 1:
		return "1 payment is on no statement that was given"
	case n > 1:
		return fmt.Sprintf("%d payments are on no statement that was given", n)
	case t.Matched == 0:
		return "no payment was compared with the statement"
	}
	return ""
}

// Remarks says what was set aside, and gives the hints.
func (t *Tally) Remarks() (lines []string) {
	for _, a := range t.Asides {
		var sums []string
		for _, s := range a.Sums {
			sums = append(sums, s.shown)
		}
		title := fmt.Sprintf("set aside: %s (%d)", a.Reason, a.Count)
		lines = append(lines, text.Joined("  ", title, strings.Join(sums, " and "), place(a.File, a.Lines, a.Count)))
	}
	for _, hint := range t.Hints {
		lines = append(lines, "hint: "+hint)
	}
	return lines
}
