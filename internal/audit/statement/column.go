package statement

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A role is what a column means.
type role int

const (
	colID role = iota
	colAmount
	colMinor  // the amount, in minor units
	colCredit // money in, where the amount is only money out
	colDirection
	colCurrency
	colDate
	colPayee
	colFee
	colStatus
	colType
	colRef

	// --column cannot name the rest.
	colText     // free text, which may quote an id
	colOtherIDs // one on a line
	colParents  // the ids of the payment that the row is a refund, a fee or a part of
	colTime
	colZone
	colAccount // the payee's
	colEmail
	colOtherAmount // before or after an exchange
	colOtherCurrency
	colFeeCurrency
	colRefunded
	colBalance
	colDoubt // no column: why the row cannot be taken for a payment
	colAside // no column: why the row is not compared
	roles
)

var roleNames = [...]string{
	colID: "id", colAmount: "amount", colMinor: "minor", colCredit: "credit", colDirection: "direction", colCurrency: "currency",
	colDate: "date", colPayee: "payee", colFee: "fee", colStatus: "status", colType: "type", colRef: "action_ref",
}

// A record is a row's cells by their roles.
type record [roles]string

func (r *record) setIDs(ids ...string) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" })
	r[colID], r[colOtherIDs], _ = strings.Cut(strings.Join(ids, "\n"), "\n")
}

// money returns the credit if a row has that in place of a debit.
func (r *record) money() (amount string, credit bool) {
	if !hasValue(r[colAmount]) && fold(r[colCredit]) != "" {
		return r[colCredit], true
	}
	return r[colAmount], false
}

func hasValue(amount string) bool { return strings.ContainsAny(amount, "123456789") }

// A naming is one --column. With no header it leaves a role out.
type naming struct {
	role   role
	header string
}

// parseNamings allows a role more than once only for several files.
func parseNamings(options []string, several bool) (named []naming, err error) {
	given := map[role]bool{}
	for _, option := range options {
		name, header, ok := strings.Cut(option, "=")
		r := role(slices.Index(roleNames[:], strings.ToLower(strings.TrimSpace(name))))
		if !ok || r < 0 || given[r] && !several {
			return nil, fmt.Errorf("--column %.64q: write ROLE=HEADER, once for any of %v", option, roleNames)
		}
		named, given[r] = append(named, naming{r, header}), true
	}
	if !several && isNamed(named, colAmount) && isNamed(named, colMinor) {
		return nil, errors.New("--column: name amount or minor, not both")
	}
	return named, nil
}

func isNamed(named []naming, r role) bool {
	return slices.ContainsFunc(named, func(n naming) bool { return n.role == r && n.header != "" })
}

// columns says where each role's cells are.
type columns struct {
	header, folded []string
	at             map[role]int
	named          []naming // those that apply
	unit           string   // a currency in the amount's header
	// twice is a header that we need and that two columns share, which makes it ambiguous.
	twice string
}

func (c *columns) has(r role) bool {
	_, ok := c.at[r]
	return ok
}

func (c *columns) leftOut(r role) bool { return slices.Contains(c.named, naming{r, ""}) }

// unused reports whether a column has no role.
func (c *columns) unused(i int) bool {
	for _, at := range c.at {
		if at == i {
			return false
		}
	}
	return true
}

// heading returns the header of a role's column, or "".
func (c *columns) heading(r role) string {
	if i, ok := c.at[r]; ok {
		return c.header[i]
	}
	return ""
}

func cellAt(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

func newColumns(header []string) *columns {
	c := &columns{header: header, at: map[role]int{}}
	for _, name := range header {
		c.folded = append(c.folded, fold(name))
	}
	return c
}

// find gives columns their roles. It reports whether there are an id and an amount,
// and every column that was named.
func (c *columns) find(l *layout, named []naming) bool {
	c.named = named
	for _, n := range named {
		if n.header != "" && !c.has(n.role) && !c.place(n.role, fold(n.header)) {
			return false
		}
	}
	for r := range roles {
		if !c.has(r) && !c.leftOut(r) && (r != colText || !isNamed(named, colID)) {
			_ = slices.ContainsFunc(strings.Fields(l.columns[r]), func(name string) bool { return c.place(r, name) })
		}
	}
	if c.has(colMinor) && (isNamed(named, colMinor) || !c.has(colAmount)) {
		c.at[colAmount] = c.at[colMinor]
	} else {
		delete(c.at, colMinor)
	}
	if !c.has(colAmount) {
		return false
	}
	var bare string
	bare, c.unit = cutUnit(c.heading(colAmount))
	if !isNamed(named, colCredit) && (c.has(colMinor) || slices.Contains(strings.Fields(signedNames), bare) || c.at[colAmount] == c.at[colCredit] && c.has(colCredit)) {
		delete(c.at, colCredit) // such an amount has its own sign
	}
	if !c.has(colDate) {
		delete(c.at, colTime) // it may hold the date too
	}
	// A table of descriptions and amounts with no dates is more likely a summary above the statement.
	return c.has(colID) || c.has(colText) && (c.has(colDate) || isNamed(named, colAmount))
}

// place gives a role to the first column with a name, and reports whether there is one.
func (c *columns) place(r role, name string) bool {
	start, open := strings.CutSuffix(name, "*")
	for i, folded := range c.folded {
		fits := folded == name || open && strings.HasPrefix(folded, start)
		if (r == colAmount || r == colCredit || r == colBalance) && !fits && strings.HasPrefix(folded, name) {
			bare, _ := cutUnit(c.header[i])
			fits = bare == name
		}
		if fits && !c.has(r) {
			c.at[r] = i
		} else if fits && (r == colID || r == colAmount) {
			c.twice = c.header[i]
		}
	}
	return c.has(r)
}

var headerUnit = text.Pattern(`^(?:((?i:amount))|(.+?)(?: in)?[\s_(\[]+)([A-Za-z]{3}|[€£$¥])[)\]]?$`)

// cutUnit folds a header such as "Amount (EUR)", and returns its currency apart.
func cutUnit(header string) (folded, unit string) {
	if m := headerUnit().FindStringSubmatch(strings.TrimSpace(width.Fold.String(header))); m != nil {
		if _, known := money.Decimals(m[3]); known || fold(m[3]) == "" {
			return fold(cmp.Or(m[1], m[2])), strings.ToUpper(m[3])
		}
	}
	return fold(header), ""
}

func missingColumns(widest []string, named []naming) error {
	seen := fmt.Sprintf("the widest row has %.32q", widest[:min(len(widest), 30)])
	for _, n := range named {
		if n.header != "" && !slices.ContainsFunc(widest, func(h string) bool { return fold(h) == fold(n.header) }) {
			return fmt.Errorf("no header has the column %.64q; %s", n.header, seen)
		}
	}
	return fmt.Errorf("no header names both an id and an amount; %s: say which they are with --column id=HEADER --column amount=HEADER", seen)
}
