package statement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A Tally is what a comparison found.
type Tally struct {
	Layout  Layout `json:"layout"`
	Period  Period `json:"period,omitzero"`
	Rows    int    `json:"rows"`
	Matched int    `json:"matched"`

	// The lists may be cut short; Groups has their counts.
	OnlyInStatement []Finding `json:"only_in_statement"`
	OnlyInLog       []Finding `json:"only_in_log"`
	Differing       []Finding `json:"differing"`
	Duplicates      []Finding `json:"duplicates"`

	// SetAside counts what was not compared, by the reason in plain words.
	SetAside map[string]int64 `json:"set_aside"`
	Hints    []string         `json:"hints,omitzero"`

	counts map[*[]Finding]int
}

func newTally(opts Options) Tally {
	return Tally{Period: opts.Period, OnlyInStatement: []Finding{}, OnlyInLog: []Finding{}, Differing: []Finding{}, Duplicates: []Finding{},
		SetAside: map[string]int64{}, counts: map[*[]Finding]int{}}
}

// A Finding is a payment or a row that does not agree with the other side.
type Finding struct {
	ProviderID string `json:"provider_id,omitzero"`
	Ref        string `json:"action_ref,omitzero"`
	Agent      string `json:"agent_id,omitzero"`
	Scope      string `json:"scope,omitzero"`
	Lines      []int  `json:"lines,omitzero"` // of the statement
	// The rest is for people.
	Date   string `json:"date,omitzero"`
	Amount string `json:"amount"`
	Detail string `json:"detail,omitzero"`
}

// found adds a finding to one of the tally's lists.
func (st *Statement) found(list *[]Finding, c *claim, rows []*row, detail string) {
	if st.tally.counts[list]++; st.opts.Listed > 0 && len(*list) == st.opts.Listed {
		return
	}
	f := Finding{Detail: detail}
	if c != nil {
		f = Finding{c.ProviderID, c.Ref, c.Agent, c.Scope, nil, c.Time.In(cmp.Or(st.opts.Zone, time.UTC)).Format(time.DateTime), c.Amount.String(), detail}
	} else {
		f.Date, f.Amount = rows[0].date, st.show(rows[0].amount)
	}
	for _, r := range rows {
		if f.Lines = append(f.Lines, r.line); f.ProviderID == "" && len(r.ids) > 0 {
			f.ProviderID = r.ids[0]
		}
	}
	*list = append(*list, f)
}

func (f Finding) String() string {
	parts := []string{fmt.Sprintf("%.80s", cmp.Or(f.ProviderID, "(no id)")), f.Amount, fmt.Sprintf("%.40s", f.Date)}
	if f.Ref != "" {
		parts = append(parts, fmt.Sprintf("action %.12s (%.40s, %.40s)", f.Ref, f.Agent, f.Scope))
	}
	if len(f.Lines) > 0 {
		parts = append(parts, "line "+strings.ReplaceAll(strings.Trim(fmt.Sprint(f.Lines[:min(len(f.Lines), 10)]), "[]"), " ", ", "))
	}
	return strings.Join(slices.DeleteFunc(append(parts, fmt.Sprintf("%.300s", f.Detail)), func(s string) bool { return s == "" }), "  ")
}

const (
	// bookingLag is how long a bank may take to book a payment.
	bookingLag = 4 * 24 * time.Hour
	// zoneSpread is how far behind a statement's clock can be.
	zoneSpread = 12 * time.Hour
)

// hints names the likely causes that are no fault of the payments.
func (st *Statement) hints() (hints []string) {
	t := &st.tally
	starts := func(list []Finding, prefix string) bool {
		return slices.ContainsFunc(list, func(f Finding) bool { return strings.HasPrefix(f.ProviderID, prefix) })
	}
	if starts(t.OnlyInLog, "pi_") && starts(t.OnlyInStatement, "ch_") && (!st.columns.has(colIntent) || st.layout == anyCSV) {
		hints = append(hints, "the log has PaymentIntent ids and the statement only charge ids: download it with the PaymentIntent column")
	}
	if len(t.OnlyInLog) > 0 && t.Period == (Period{}) {
		hints = append(hints, "if the statement covers less than the whole log, give its period with --from and --to")
	}
	if st.nearEdge {
		hints = append(hints, "a payment near an end of the period has no row: use a statement that runs a few days past each end, and give its --zone")
	}
	return hints
}

// A Group is the findings of one kind.
type Group struct {
	Title    string
	Count    int
	Findings []Finding // the first of them
}

// Groups returns the kinds of which there are findings, the gravest first.
func (t *Tally) Groups() []Group {
	group := func(title string, list *[]Finding) Group { return Group{title, t.counts[list], *list} }
	return slices.DeleteFunc([]Group{
		group("only in the statement", &t.OnlyInStatement), group("duplicated", &t.Duplicates),
		group("differing", &t.Differing), group("only in the log", &t.OnlyInLog),
	}, func(g Group) bool { return g.Count == 0 })
}

// Summary counts the matches and the findings.
func (t *Tally) Summary() string {
	parts := []string{fmt.Sprintf("%d matched", t.Matched)}
	for _, g := range t.Groups() {
		parts = append(parts, fmt.Sprintf("%d %s", g.Count, g.Title))
	}
	return strings.Join(parts, ", ")
}

// Remarks says what was set aside, and gives the hints.
func (t *Tally) Remarks() (lines []string) {
	for _, reason := range slices.Sorted(maps.Keys(t.SetAside)) {
		lines = append(lines, fmt.Sprintf("set aside: %s (%d)", reason, t.SetAside[reason]))
	}
	for _, hint := range t.Hints {
		lines = append(lines, "hint: "+hint)
	}
	return lines
}
