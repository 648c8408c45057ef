package statement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A row is a line of a statement.
type row struct {
	from         *download
	number, line int
	cells        *record
	kind         string // its type, folded
	status       status
	// directed says that the amount is negative just if the money went out.
	directed                     bool
	amount, other, fee, refunded money.Number
	// priced says that amount is in major units, and has a currency if one can be had.
	priced bool
}

// read interprets the cells.
func (r *row) read() error {
	for role := range r.from.wrong {
		r.cells[role] = ""
	}
	if r.number == r.from.sumRow {
		r.cells[colAside] = remarks
	}
	if r.kind, r.status = fold(r.cells[colType]), statuses[fold(r.cells[colStatus])]; r.cells[colStatus] == "" {
		r.status = moved
	}
	err := r.readMoney()
	if r.cells[colAside] == remarks { // which need not have an amount
		if err != nil {
			r.amount = money.Number{}
		}
		return nil
	}
	r.readDirection()
	return err
}

func (r *row) readMoney() (err error) {
	d, cells := r.from, r.cells
	amount, _ := cells.money()
	currency := cmp.Or(strings.TrimSuffix(cells[colCurrency], "."), d.unit)
	if amount == "" && r.status != void {
		return errors.New("the amount is missing; if money in has a column of its own, name it with --column credit=HEADER")
	}
	if r.amount, err = d.parse("amount", amount, currency); err != nil {
		return err
	}
	if d.has(colMinor) && strings.Contains(r.amount.Value, ".") {
		return fmt.Errorf("the amount %.64q is no whole number of minor units: name the column with --column amount=HEADER", amount)
	}
	if cells[colOtherCurrency] != "" && !strings.EqualFold(cells[colOtherCurrency], currency) {
		if r.other, err = d.parse("exchanged amount", cells[colOtherAmount], cells[colOtherCurrency]); err != nil {
			return err
		}
	}
	if r.fee, err = d.parse("fee", cells[colFee], cmp.Or(cells[colFeeCurrency], currency)); err != nil {
		return err
	}
	r.refunded, err = d.parse("refunded amount", cells[colRefunded], currency)
	return err
}

func (d *download) parse(what, typed, currency string) (money.Number, error) {
	if typed == "" || typed == "-" && what != "amount" {
		return money.Number{}, nil
	}
	n, err := money.Parse(typed, 0)
	if errors.Is(err, money.ErrAmbiguous) && d.mark != 0 || !d.inferred {
		n, err = money.Parse(typed, d.mark)
		// Even if other rows use a decimal point, 1.234 is not a valid amount of dollars.
		if places, _ := money.Decimals(cmp.Or(currency, n.Unit)); d.inferred && places < 3 && strings.IndexByte(typed, d.mark) >= 0 {
			err = money.ErrAmbiguous
		}
	}
	_, isCode := money.Decimals(n.Unit)
	switch {
	case errors.Is(err, money.ErrAmbiguous):
		return n, fmt.Errorf("the %s %.64q is ambiguous, as %w: give --decimal point or --decimal comma", what, typed, err)
	case err != nil:
		return n, fmt.Errorf("the %s %.64q cannot be read: %w", what, typed, err)
	case isCode && fold(currency) == "" && money.Denotes(currency, n.Unit): // the header has only the sign
		return n, nil
	case currency != "" && !money.Denotes(n.Unit, currency):
		return n, fmt.Errorf("the %s %.64q is not in the row's currency, %.32q", what, typed, currency)
	}
	n.Unit = strings.ToUpper(cmp.Or(currency, n.Unit))
	return n, nil
}

// ids returns the ids in a row's own columns, the best first.
func (r *record) ids() []string { return lines(r[colID] + "\n" + r[colOtherIDs]) }

func lines(list string) []string {
	return strings.FieldsFunc(list, func(c rune) bool { return c == '\n' })
}

// keys returns the names under which a row can be found.
func (d *download) keys(r *record) (keys []string) {
	ids := append(r.ids(), r[colRef])
	if strings.ContainsFunc(r[colID], func(c rune) bool { return unicode.IsSpace(c) || c == '/' }) {
		ids = append(ids, quotedIDs(r[colID])...)
	}
	// Beside an id, a description may well quote another payment. A bank's ids are its
	// own, so there the description is often all that the log knows.
	if r[colID] == "" || d.layout != anyTable {
		ids = append(append(ids, r[colText]), quotedIDs(r[colText])...)
	}
	for _, id := range ids {
		if id != "" {
			keys = append(keys, key(id))
		}
	}
	keys = append(keys, partKeys(lines(r[colParents])...)...)
	slices.Sort(keys)
	return slices.Compact(keys)
}

// partKeys returns the keys of the rows that are refunds, fees or parts of a payment.
// No id can be taken for one, as no cell holds a zero byte.
func partKeys(ids ...string) (keys []string) {
	for _, id := range ids {
		keys = append(keys, "\x00"+key(id))
	}
	return keys
}

func separates(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune("/:;,+#()|", c) }

// quotedIDs returns the words that could be ids in a bank's free text. A short
// one, or one with no digit, could as well be a year or a name.
func quotedIDs(description string) (ids []string) {
	const shortest, most = 6, 32
	for word := range strings.FieldsFuncSeq(description, separates) {
		if word = strings.TrimSuffix(word, "."); len(word) >= shortest && strings.ContainsAny(word, "0123456789") && len(ids) < most {
			ids = append(ids, word)
		}
	}
	return ids
}

var grouped = text.Pattern(`^[1-9]\d{0,2}((,\d{3})+|(\.\d{3}){4,}|(\pZ\d{3})+)$`) // but no IP address

// key is the form in which ids are compared. Spreadsheets drop a number's leading
// zeros, add a point to it or set off its thousands, and hex has no case.
func key(id string) string {
	if len(id) >= len("1,234,567") && id[0] <= '9' && grouped().MatchString(id) {
		id = fold(id)
	}
	if digits := strings.TrimSuffix(id, ".0"); digits != "" && strings.Trim(digits, "0123456789") == "" {
		return money.Trim(digits)
	}
	if lower := strings.ToLower(id); len(id) >= 32 && strings.Trim(lower, "0123456789abcdefx-") == "" {
		return lower
	}
	return id
}

// label is what a person would know the row by.
func (r *row) label() string {
	id := r.cells[colID]
	if text := r.cells[colText]; text != "" && r.from.layout != anyTable {
		return strings.TrimSpace(id + " " + text)
	}
	parent, _, _ := strings.Cut(r.cells[colParents], "\n")
	return cmp.Or(id, r.cells[colText], parent)
}

// own reports whether a row is a dealing between the holder and the provider.
func (r *row) own() bool { return r.from.own[r.kind] }
