package statement

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement/sheet"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A download is one statement: a file, or a sheet of a workbook. Much of how to read a
// row is known only once all its rows have been seen.
type download struct {
	name   string
	format sheet.Format
	*layout
	*columns
	number, first, end int // its place among the downloads, and its rows' in the table
	rows               int // that are no remark
	sumRow             int // a last row that is only the sum of the others, or -1

	clock    clock
	mark     byte // the decimal mark, if it is known
	inferred bool // from the file's other amounts
	marks    map[byte]bool
	// guessed are the roles that were found by their cells; wrong, those that a later row ruled out.
	guessed, wrong map[role]bool
	signs          map[signing]int

	// What the rows that are tied to payments show.
	currencies     []string // of the payments: none, one, or two of several
	negative, tied int

	earliest *time.Time // the date of its first row, once that has been wanted
}

// A signing is how a row shows direction: by a word or a column, if any, and by its sign.
type signing struct {
	said     way
	negative bool
}

// choose returns the layout and the columns for a header, if it is one.
func (t *TieOut) choose(format sheet.Format, header []string) (l *layout, c *columns, ok bool) {
	c = newColumns(header)
	l, named := layoutOf(format, c.folded), t.named
	if t.several { // each --column is for the files that need it and have it
		named = slices.DeleteFunc(slices.Clone(named), func(n naming) bool {
			return n.header != "" && (l != anyTable || !slices.Contains(c.folded, fold(n.header)))
		})
	}
	return l, c, c.find(l, named)
}

func (t *TieOut) readSheet(path string, s *sheet.Sheet) error {
	l, c, ok := t.choose(s.Format, s.Header)
	switch {
	case !ok:
		return fmt.Errorf("--column cannot name a column of %s, which has none", s.Format)
	case c.twice != "":
		return fmt.Errorf("line %d: two columns are named %.64q; rename one", s.Line, c.twice)
	case l == stripeBalance && fold(c.heading(colID)) == "balancetransactionid" && !c.has(colRef) && !slices.ContainsFunc(c.folded, namesPayment().MatchString):
		return errors.New("this Stripe report does not say which payment a row is: download it again with the columns source_id and payment_intent_id")
	}
	d := &download{
		name: path, format: s.Format, layout: l, columns: c, number: len(t.downloads), first: t.table.size, sumRow: -1,
		clock: newClock(t.opts.Zone), marks: map[byte]bool{}, guessed: map[role]bool{}, wrong: map[role]bool{}, signs: map[signing]int{},
	}
	if s.Name != "" {
		d.name += "#" + s.Name
	}
	t.downloads = append(t.downloads, d)
	if err := s.Each(func(line int, cells []string) error { return t.addRow(d, line, cells) }); err != nil {
		return err
	}
	d.end = t.table.size
	d.settle(t.mark, t.several)
	return t.checkAmounts(d)
}

var namesPayment = text.Pattern(`^(source|paymentintent)(id)?$|^chargeid$`)

// settle draws the conclusions that need every row. Among several files, --decimal is
// only for those that do not show their mark.
func (d *download) settle(given byte, several bool) {
	if d.mark = given; given == 0 || several && len(d.marks) == 1 {
		d.inferred = true
		for mark := range d.marks {
			if len(d.marks) == 1 {
				d.mark = mark
			}
		}
	}
	if d.guessed[colDirection] && d.hasNegatives() {
		d.wrong[colDirection] = true // the signs say more than a column that we only guess at
	}
	for r := range d.wrong {
		delete(d.at, r)
	}
	if strings.HasSuffix(fold(d.heading(colDate)), "utc") {
		d.clock.zone = time.UTC
	}
	d.clock.prefer(d.dates)
}

func (d *download) hasNegatives() bool {
	return d.signs[signing{0, true}]+d.signs[signing{outward, true}]+d.signs[signing{inward, true}] > 0
}

func (d *download) record(cells []string) *record {
	r := new(record)
	for role, i := range d.at {
		r[role] = cellAt(cells, i)
	}
	if d.adjust != nil {
		d.adjust(r, func(header string) string { return cellAt(cells, slices.Index(d.folded, header)) })
	}
	for _, n := range d.named {
		if n.header == "" {
			r[n.role] = ""
		}
	}
	if d.leftOut(colPayee) {
		r[colAccount], r[colEmail] = "", ""
	}
	return r
}

func (t *TieOut) addRow(d *download, line int, cells []string) error {
	if t.table.size == maxRows {
		return errors.New("the statements may have at most 2,000,000 rows")
	}
	r := d.record(cells)
	if d.isRemark(r, cells) {
		r[colAside] = remarks
		return t.table.add(line, r, nil)
	}
	if d.rows++; d.layout == anyTable {
		d.readUnused(r, cells)
	}
	if err := cmp.Or(intactID(r[colID]), d.note(r)); err != nil {
		return err
	}
	// A provider's ids are unique, so the same row in two downloads is one movement.
	// In a bank's it could be two.
	if d.provider != "" && (t.several || d.format == sheet.XLSX) {
		if first, err := t.table.firstWith(r, d.number); err != nil {
			return err
		} else if first != d.number {
			r[colAside] = "rows that an earlier statement has too"
			return t.table.add(line, r, nil)
		}
	}
	return t.table.add(line, r, d.keys(r))
}

// note learns from a row how the file writes amounts, directions and dates.
func (d *download) note(r *record) error {
	amount, _ := r.money()
	for _, typed := range []string{r[colFee], r[colRefunded], amount} {
		if n, err := money.Parse(typed, 0); err == nil && n.Mark != 0 {
			d.marks[n.Mark] = true
		}
	}
	if word := r[colDirection]; word != "" && wayOf(word) == 0 && !d.guessed[colDirection] {
		return fmt.Errorf("the column %.40q has %.40q, which is neither debit nor credit: if it is no direction, give --column direction=", d.heading(colDirection), word)
	}
	n, err := money.Parse(amount, '.')
	if err != nil {
		n, _ = money.Parse(amount, ',') // checkAmounts reports an error
	}
	if hasValue(amount) {
		d.signs[signing{d.said(r), n.Negative}]++
	}
	d.clock.note(r[colDate])
	return nil
}

// guesses know a column by its cells, where its header means nothing to us.
var guesses = []struct {
	role role
	fits func(cell string) bool
}{
	{colDirection, func(cell string) bool { return ways[fold(cell)] != 0 }},
	{colCurrency, func(cell string) bool {
		_, known := money.Decimals(cell)
		return known && len(cell) == 3
	}},
	{colDate, looksLikeDate},
}

// notGuessed are the headers of cells that only look the part: a debit card, the country IN, a due date.
var notGuessed = text.Pattern(`card|funding|method|country|due|expir|birth`)

// readUnused looks for what the columns with no role say about a row. A role that is
// guessed from the first row holds only if every row bears it out.
func (d *download) readUnused(r *record, cells []string) {
	for _, g := range guesses {
		if d.rows == 1 && !d.has(g.role) && !d.leftOut(g.role) && (g.role != colCurrency || d.unit == "") && (g.role != colDirection || !d.has(colCredit)) {
			for i, cell := range cells {
				if !d.has(g.role) && i < len(d.header) && d.unused(i) && g.fits(cell) && !notGuessed().MatchString(d.folded[i]) {
					d.at[g.role], d.guessed[g.role], r[g.role] = i, true, cell
				}
			}
		}
		if d.guessed[g.role] && r[g.role] != "" && !g.fits(r[g.role]) {
			d.wrong[g.role] = true
		}
	}
	if d.leftOut(colStatus) {
		return
	}
	const longestStatus = 24
	for i, cell := range cells {
		if len(cell) > longestStatus || !d.unused(i) {
			continue
		}
		// The word may be in the cell, or in the header of a column of yes and no.
		word, header := fold(cell), cellAt(d.folded, i)
		if yes, isAnswer := answers[word]; unpaid(word) || yes && unpaid(header) || isAnswer && !yes && paidHeaders[header] {
			r[colDoubt] = fmt.Sprintf("the column %.40q says %s", cellAt(d.header, i), cell)
		}
	}
}

const remarks = "rows of totals or remarks"

var (
	totalLabel   = text.Pattern(`(?i)^(grand |sub-? ?)?(totals?|totaal|totale|totaux|sum|summe|gesamt(summe)?|suma|summa|合計)( ?\(.*\)| (?-i:[A-Z]{3}))? ?:?$`)
	balanceLabel = text.Pattern(`(?i)balance|saldo|solde|kontostand`)
	scientific   = text.Pattern(`^\d([.,]\d+)?[eE]\+\d+$`)
)

// isRemark reports whether a row is a total, or a line of text with no amount. A row
// with a date is no total: it may be a payment to a firm of that name.
func (d *download) isRemark(r *record, cells []string) bool {
	id, first := cmp.Or(r[colID], r[colText], r[colParents]), cmp.Or(cells...)
	dated := func() bool { return len(d.clock.readings(r)) > 0 || slices.ContainsFunc(cells, looksLikeDate) }
	switch amount, _ := r.money(); {
	// A spreadsheet's total row may add up the ids too, if they are numbers.
	case totalLabel().MatchString(first) && (id == "" || id == first || r[colType] == "" && d.provider != "") || totalLabel().MatchString(id):
		return !dated()
	case amount == "" && strings.ContainsAny(id, " :#"):
		// If it could be a payment's row, its amount may be in a column that we did not find.
		return len(quotedIDs(id)) == 0 || balanceLabel().MatchString(id) || r[colDate] == "" || !dated()
	default:
		return fold(amount) == "" && fold(id) == "" && !strings.Contains(amount, "#")
	}
}

// intactID refuses an id that a spreadsheet has rounded.
func intactID(id string) error {
	if scientific().MatchString(id) {
		return fmt.Errorf("the id %q has lost digits to a spreadsheet: use the file as the provider gave it, or import that column as text", id)
	}
	return nil
}

// checkAmounts finds a bad amount before the log is read. It takes for a total a last
// row that has no id or date, and is the sum of the others.
func (t *TieOut) checkAmounts(d *download) error {
	var sum big.Rat
	for n, seen := d.first, 0; n < d.end; n++ {
		r, err := t.table.row(d, n)
		if err != nil {
			return err
		} else if r.cells[colAside] == remarks {
			continue
		}
		value := rational(r.amount)
		if seen++; seen > 2 && seen == d.rows && len(d.keys(r.cells)) == 0 && r.cells[colDate] == "" && value.Cmp(&sum) == 0 {
			d.sumRow = n
			d.rows--
		}
		sum.Add(&sum, value)
	}
	return nil
}
