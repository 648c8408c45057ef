package statement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil/counterfoil/internal/money"
)

// A row is a line of a statement that names a sum of money.
type row struct {
	number, line          int
	ids, keys             []string
	date, kind, status    string
	amount, fee, refunded money.Number
	feeUnit               string
}

func (r *row) charge() bool { return slices.Contains(chargeTypes, fold(r.kind)) }
func (r *row) void() bool   { return slices.Contains(voidStatuses, fold(r.status)) }
func (r *row) open() bool   { return slices.Contains(openStatuses, fold(r.status)) }

// newRow reads a row except for its amounts, which wait until the whole file has shown
// which decimal mark it uses.
func (st *Statement) newRow(cells []string) *row {
	cell := st.columns.of(cells)
	r := &row{date: cell(colDate), kind: cell(colType), status: cell(colStatus)}
	if strings.EqualFold(cell(colCaptured), "false") && !r.void() && fold(r.status) != "refunded" {
		r.status = "uncaptured"
	}
	var ref string
	r.ids, ref = st.identifiers(cell, r.charge())
	for _, id := range slices.Concat(r.ids, []string{ref}, quotedIDs(cell(colID))) {
		if id != "" {
			r.keys = append(r.keys, key(id))
		}
	}
	slices.Sort(r.keys)
	r.keys = slices.Compact(r.keys)
	return r
}

// load reads a row back from the table.
func (st *Statement) load(number int) (*row, error) {
	line, cells, err := st.table.get(number)
	if err != nil {
		return nil, err
	}
	r := st.newRow(cells)
	r.number, r.line = number, line
	if err := st.readMoney(r, st.columns.of(cells)); err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return r, nil
}

func separates(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("/:;,+#()", c) }

// quotedIDs returns the words that could be ids in a bank's free text. A short
// one, or one with no digit, could as well be a year or a name.
func quotedIDs(description string) (ids []string) {
	if !strings.ContainsFunc(description, func(c rune) bool { return unicode.IsSpace(c) || c == '/' }) {
		return nil // it is an id itself
	}
	const shortest, most = 6, 16
	for word := range strings.FieldsFuncSeq(description, separates) {
		if word = strings.TrimSuffix(word, "."); len(word) >= shortest && strings.ContainsAny(word, "0123456789") && len(ids) < most {
			ids = append(ids, word)
		}
	}
	return ids
}

func (st *Statement) readMoney(r *row, cell func(role) string) (err error) {
	amount, currency := st.columns.amount(cell), cmp.Or(strings.TrimSuffix(cell(colCurrency), "."), st.columns.unit)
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
	if st.columns.has(colCredit) {
		r.amount.Negative = amount != cell(colCredit)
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
		// Even if other rows use a decimal point, 1.234 is not a valid amount of dollars.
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
