package statement

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	maxStatement = 256 << 20
	maxRows      = 2_000_000
)

// Options say how to read a statement, and what it is meant to cover.
type Options struct {
	Columns  []string // ROLE=HEADER
	Decimal  string   // "point", "comma" or ""
	Provider string
	Period   Period
}

// A Statement is a provider's record, being tied to the payments of a log.
type Statement struct {
	opts    Options
	layout  Layout
	columns columns
	rows    []*row
	byKey   map[string][]*row
	notes   int64 // rows of totals and remarks

	mark     byte // the decimal mark, if it is known
	inferred bool // from the file's other amounts

	claims   []claim
	refunded map[string]*big.Int // by the action_ref of what was refunded
	tally    Tally
}

type row struct {
	line                  int
	ids                   []string
	date, kind, status    string
	amount, fee, refunded money.Number
	feeUnit               string
	claims                int // how many payments it was matched to
}

func (r *row) charge() bool { return slices.Contains(chargeTypes, fold(r.kind)) }
func (r *row) void() bool   { return slices.Contains(voidStatuses, fold(r.status)) }
func (r *row) open() bool   { return slices.Contains(openStatuses, fold(r.status)) }

// Read reads the statement in a file.
func Read(path string, opts Options) (*Statement, error) {
	named, err := parseNamed(opts.Columns)
	if err != nil {
		return nil, err
	}
	mark, ok := map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}[strings.ToLower(opts.Decimal)]
	if !ok {
		return nil, fmt.Errorf("--decimal must be point or comma, not %.32q", opts.Decimal)
	}
	data, err := text.ReadFile(path, maxStatement)
	if err != nil {
		return nil, err
	}
	st := &Statement{opts: opts, mark: mark, byKey: map[string][]*row{}, refunded: map[string]*big.Int{}}
	st.tally.SetAside = map[string]int64{}
	if err := st.parse(data, named); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return st, nil
}

func (st *Statement) parse(data []byte, named map[role]string) error {
	s, err := openSheet(data, named)
	if err != nil {
		return err
	}
	if st.columns = s.columns; s.columns.twice != "" {
		return fmt.Errorf("line %d: two columns are named %.64q; rename one", s.skipped, s.columns.twice)
	}
	if st.layout, err = layoutOf(s); err != nil {
		return err
	}
	if st.mark == 0 {
		st.mark, st.inferred = inferMark(s), true
	}
	if err := s.each(st.addRow); err != nil {
		return err
	}
	st.dropBareTotal()
	return nil
}

// inferMark returns the decimal mark, if the amounts that show one all agree.
func inferMark(s *sheet) (mark byte) {
	seen := map[byte]bool{}
	_ = s.each(func(_ int, cells []string) error { // the next pass meets any error again
		for _, r := range []role{colAmount, colFee, colRefunded} {
			if n, err := money.Parse(s.columns.cell(cells, r), 0); err == nil && n.Mark != 0 {
				seen[n.Mark], mark = true, n.Mark
			}
		}
		return nil
	})
	if len(seen) > 1 {
		return 0
	}
	return mark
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

func (st *Statement) addRow(line int, cells []string) error {
	cell := func(r role) string { return strings.Clone(st.columns.cell(cells, r)) }
	if remark(cells, cmp.Or(cell(colID), cell(colSource)), cell(colAmount)) {
		st.notes++
		return nil
	}
	if len(st.rows) == maxRows {
		return errors.New("a statement may have at most 2,000,000 rows")
	}
	r := &row{line: line, date: cell(colDate), kind: cell(colType), status: cell(colStatus)}
	if strings.EqualFold(cell(colCaptured), "false") && !r.void() && fold(r.status) != "refunded" {
		r.status = "uncaptured"
	}
	var ref string
	r.ids, ref = st.identifiers(cell, r.charge())
	if i := slices.IndexFunc(r.ids, scientific.MatchString); i >= 0 {
		return fmt.Errorf("the id %q has lost digits to a spreadsheet: use the file as the provider gave it, or import that column as text", r.ids[i])
	}
	if err := st.readMoney(r, cell); err != nil {
		return err
	}
	st.rows = append(st.rows, r)
	for _, id := range append(slices.Clip(r.ids), ref) {
		if k := key(id); k != "" {
			st.byKey[k] = append(st.byKey[k], r)
		}
	}
	return nil
}

func (st *Statement) readMoney(r *row, cell func(role) string) (err error) {
	amount, currency := cell(colAmount), cmp.Or(strings.TrimSuffix(cell(colCurrency), "."), st.columns.unit)
	r.feeUnit = strings.ToUpper(cmp.Or(cell(colFeeCurrency), currency))
	if cell(colFacingAmount) != "" && cell(colFacingCurrency) != "" {
		amount, currency = cell(colFacingAmount), cell(colFacingCurrency)
	}
	if amount == "" && !r.void() {
		return errors.New("the amount is missing")
	}
	if r.amount, err = st.number("amount", amount, currency); err != nil {
		return err
	}
	if st.columns.has(colMinor) && strings.Contains(r.amount.Value, ".") {
		return fmt.Errorf("the amount %.64q is no whole number of minor units: name the column with --column amount=HEADER", amount)
	}
	if r.fee, err = st.number("fee", cell(colFee), r.feeUnit); err != nil {
		return err
	}
	r.refunded, err = st.number("refunded amount", cell(colRefunded), currency)
	return err
}

func (st *Statement) number(what, typed, currency string) (money.Number, error) {
	if typed == "" || typed == "-" && what != "amount" {
		return money.Number{}, nil
	}
	n, err := money.Parse(typed, 0)
	if errors.Is(err, money.ErrAmbiguous) && st.mark != 0 || !st.inferred {
		n, err = money.Parse(typed, st.mark)
		// The other rows do not make 1.234 a sum of dollars.
		if places, _ := money.Decimals(cmp.Or(currency, n.Unit)); st.inferred && places < 3 && strings.IndexByte(typed, st.mark) >= 0 {
			err = money.ErrAmbiguous
		}
	}
	switch {
	case errors.Is(err, money.ErrAmbiguous):
		return n, fmt.Errorf("the %s %.64q is ambiguous, as %w: give --decimal point or --decimal comma", what, typed, err)
	case err != nil:
		return n, fmt.Errorf("the %s %.64q cannot be read: %w", what, typed, err)
	case currency != "" && !money.Denotes(n.Unit, currency):
		return n, fmt.Errorf("the %s %.64q is not in the row's currency, %.32q", what, typed, currency)
	}
	n.Unit = strings.ToUpper(cmp.Or(currency, n.Unit))
	return n, nil
}

// dropBareTotal drops a last row that has no id or date, and is the sum of the others.
func (st *Statement) dropBareTotal() {
	last := len(st.rows) - 1
	if last < 2 || len(st.rows[last].ids) > 0 || st.rows[last].date != "" {
		return
	}
	var sum big.Rat
	for i, r := range st.rows {
		value, _ := new(big.Rat).SetString(cmp.Or(r.amount.Value, "0"))
		if r.amount.Negative != (i == last) {
			value.Neg(value)
		}
		sum.Add(&sum, value)
	}
	if sum.Sign() == 0 {
		st.rows = st.rows[:last]
		st.notes++
	}
}

// key is the form in which ids are compared. Spreadsheets drop a number's leading
// zeros and add a point to it, and hex has no case.
func key(id string) string {
	if digits := strings.TrimSuffix(id, ".0"); digits != "" && strings.Trim(digits, "0123456789") == "" {
		return money.Trim(digits)
	}
	if lower := strings.ToLower(id); len(id) >= 32 && strings.Trim(lower, "0123456789abcdefx-") == "" {
		return lower
	}
	return id
}
