package statement

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/system/spill"
)

const maxRows = 2_000_000

// Options say how to read a statement, and what it is meant to cover.
type Options struct {
	Columns  []string // ROLE=HEADER
	Decimal  string   // "point", "comma" or ""
	Provider string
	Period   Period
	// Zone is that of a date that gives none, or nil for UTC.
	Zone *time.Location
	// Listed, if above zero, is how many findings of a kind are kept. All are counted.
	Listed int
}

// A Statement is a provider's record, being tied to the payments of a log. The
// rows and the payments wait in temporary files.
type Statement struct {
	opts    Options
	layout  Layout
	columns columns
	table   table
	notes   int64 // rows of totals and remarks
	dates   order

	mark     byte // the decimal mark, if it is known
	inferred bool // from the file's other amounts

	claims   spill.List
	claimed  []int32             // for each row, how many payments it was matched to
	outward  int                 // how many more payments it shows as negative than as positive
	refunded map[string]*big.Int // by the action_ref of what was refunded
	tally    Tally
	nearEdge bool  // a payment with no row is so near the period's edge that another statement may hold it
	err      error // the first of Add's
}

// Read reads the statement in a file. Close it afterwards.
func Read(path string, opts Options) (*Statement, error) {
	named, err := parseNamed(opts.Columns)
	if err != nil {
		return nil, err
	}
	mark, ok := map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}[strings.ToLower(opts.Decimal)]
	if !ok {
		return nil, fmt.Errorf("--decimal must be point or comma, not %.32q", opts.Decimal)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > 2*maxSheet { // in any encoding
		return nil, fmt.Errorf("%s: %w", path, errLongSheet)
	}
	st := &Statement{opts: opts, mark: mark, inferred: mark == 0, dates: order{true, true},
		table: table{records: spill.New()}, refunded: map[string]*big.Int{}, tally: newTally(opts)}
	if err = st.read(file, named); err == nil {
		err = st.checkAmounts()
	}
	if err != nil {
		st.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	st.claimed = make([]int32, st.table.size)
	return st, nil
}

// Close removes the temporary files.
func (st *Statement) Close() {
	st.table.records.Close()
	st.claims.Close()
}

func (st *Statement) read(file *os.File, named map[role]string) error {
	s, err := openSheet(file, func(header []string) (ok bool) {
		st.columns, ok = findColumns(header, named)
		return ok
	})
	switch {
	case errors.Is(err, errNoHeader):
		return missingColumns(s.header, named)
	case err != nil:
		return err
	case st.columns.twice != "":
		return fmt.Errorf("line %d: two columns are named %.64q; rename one", s.skipped, st.columns.twice)
	}
	if st.layout, err = layoutOf(s.header, st.columns); err != nil {
		return err
	}
	if st.columns.has(colDate) && strings.HasSuffix(fold(s.header[st.columns.at[colDate]]), "utc") {
		st.opts.Zone = nil
	}
	marks := map[byte]bool{}
	err = s.each(func(line int, cells []string) error {
		for _, r := range []role{colAmount, colCredit, colFee, colRefunded} {
			if n, err := money.Parse(st.columns.of(cells)(r), 0); err == nil && n.Mark != 0 {
				marks[n.Mark] = true
			}
		}
		return st.addRow(line, cells)
	})
	for mark := range marks {
		if st.inferred && len(marks) == 1 { // the amounts that show a mark all agree
			st.mark = mark
		}
	}
	return err
}

var (
	totalLabel = regexp.MustCompile(`(?i)^(grand |sub-? ?)?(totals?|totaal|totale|totaux|sum|summe|gesamt(summe)?|suma|summa|合計)( ?\(.*\)| (?-i:[A-Z]{3}))? ?:?$`)
	scientific = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)
)

// remark reports whether a row is a total, or a line of text with no amount.
func remark(cells []string, id, amount string) bool {
	first := cells[slices.IndexFunc(cells, filled)]
	if totalLabel.MatchString(first) && (id == "" || id == first) || totalLabel.MatchString(id) {
		return true
	}
	return fold(amount) == "" && fold(id) == "" && !strings.Contains(amount, "#") || amount == "" && strings.ContainsAny(id, " :#")
}

// intactID refuses an id that a spreadsheet has rounded.
func intactID(id string) error {
	if scientific.MatchString(id) {
		return fmt.Errorf("the id %q has lost digits to a spreadsheet: use the file as the provider gave it, or import that column as text", id)
	}
	return nil
}

func (st *Statement) addRow(line int, cells []string) error {
	if cell := st.columns.of(cells); remark(cells, cmp.Or(cell(colID), cell(colSource)), st.columns.amount(cell)) {
		st.notes++
		return nil
	}
	if st.table.size == maxRows {
		return errors.New("a statement may have at most 2,000,000 rows")
	}
	r := st.newRow(cells)
	for _, id := range r.ids {
		if err := intactID(id); err != nil {
			return err
		}
	}
	st.dates.note(r.date)
	return st.table.add(line, st.columns.inUse(cells), r.keys)
}

// checkAmounts finds a bad amount before the log is read. It drops a last row
// that has no id or date, and is the sum of the others.
func (st *Statement) checkAmounts() error {
	var sum big.Rat
	for n := range st.table.size {
		r, err := st.load(n)
		if err != nil {
			return err
		}
		value, _ := new(big.Rat).SetString(cmp.Or(r.amount.Value, "0"))
		if r.amount.Negative {
			value.Neg(value)
		}
		if n >= 2 && n == st.table.size-1 && len(r.keys) == 0 && r.date == "" && value.Cmp(&sum) == 0 {
			st.table.size--
			st.notes++
		}
		sum.Add(&sum, value)
	}
	return nil
}
