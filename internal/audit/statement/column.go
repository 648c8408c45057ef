package statement

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/counterfoil/counterfoil/internal/money"
)

// A role is what a column means.
type role string

// The roles that --column can name.
const (
	colID       role = "id"
	colAmount   role = "amount"
	colMinor    role = "minor"  // the amount, in minor units
	colCredit   role = "credit" // money in, where the amount is only money out
	colCurrency role = "currency"
	colDate     role = "date"
	colFee      role = "fee"
	colStatus   role = "status"
	colType     role = "type"
	colRef      role = "action_ref"
)

// The roles that only Stripe's reports have.
const (
	colSource         role = "source"
	colIntent         role = "intent"
	colCharge         role = "charge"
	colRefundRef      role = "refund_ref"
	colFacingAmount   role = "facing_amount" // what the customer paid, before an exchange
	colFacingCurrency role = "facing_currency"
	colFeeCurrency    role = "fee_currency"
	colRefunded       role = "refunded"
	colCaptured       role = "captured"
)

var nameable = []role{colID, colAmount, colMinor, colCredit, colCurrency, colDate, colFee, colStatus, colType, colRef}

// usualNames are folded headers, the likeliest first.
var usualNames = map[role]string{
	colID:       "providerid id balancetransactionid transactionid paymentid chargeid paymentintentid reference paymentreference endtoendid",
	colAmount:   "gross amount grossamount debit debitamount paidout moneyout withdrawal withdrawals",
	colCredit:   "credit creditamount paidin moneyin deposit deposits",
	colMinor:    "amountminor amountcents",
	colCurrency: "currency currencycode",
	colDate:     "createdutc createddateutc timeutc dateutc created createddate createdat date transactiondate bookingdate postingdate posteddate timestamp",
	colFee:      "fee",
	colStatus:   "status state",
	colType:     "reportingcategory type",
	colRef:      "actionref counterfoilactionrefmetadata paymentmetadatacounterfoilactionref actionrefmetadata paymentmetadataactionref",

	colSource:         "sourceid source",
	colIntent:         "paymentintentid paymentintent",
	colCharge:         "chargeid",
	colRefundRef:      "refundmetadatacounterfoilactionref refundmetadataactionref",
	colFacingAmount:   "customerfacingamount",
	colFacingCurrency: "customerfacingcurrency",
	colFeeCurrency:    "convertedcurrency feecurrency",
	colRefunded:       "amountrefunded",
	colCaptured:       "captured",
}

// fold drops what differs between two spellings of a name.
func fold(name string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, name)
}

func parseNamed(options []string) (map[role]string, error) {
	named := map[role]string{}
	for _, option := range options {
		left, name, ok := strings.Cut(option, "=")
		r := role(strings.ToLower(strings.TrimSpace(left)))
		if _, twice := named[r]; twice || !ok || !slices.Contains(nameable, r) {
			return nil, fmt.Errorf("--column %.64q: write ROLE=HEADER, once for any of %v", option, nameable)
		}
		named[r] = name
	}
	if named[colAmount] != "" && named[colMinor] != "" {
		return nil, errors.New("--column: name amount or minor, not both")
	}
	return named, nil
}

// columns says where each role's cells are.
type columns struct {
	at   map[role]int
	unit string // a currency in the amount's header
	// twice is a header that we need and that two columns share, which makes it ambiguous.
	twice string
}

func (c columns) has(r role) bool {
	_, ok := c.at[r]
	return ok
}

// of returns the cells of a row by their roles.
func (c columns) of(cells []string) func(role) string {
	return func(r role) string {
		if i, ok := c.at[r]; ok && i < len(cells) {
			return cells[i]
		}
		return ""
	}
}

// amount returns the credit if a row has that in place of a debit.
func (c columns) amount(cell func(role) string) string {
	if c.has(colCredit) && !strings.ContainsAny(cell(colAmount), "123456789") && fold(cell(colCredit)) != "" {
		return cell(colCredit)
	}
	return cell(colAmount)
}

// inUse blanks the cells that have no role.
func (c columns) inUse(cells []string) []string {
	kept := make([]string, len(cells))
	for _, i := range c.at {
		if i < len(cells) {
			kept[i] = cells[i]
		}
	}
	return kept
}

// findColumns reports whether header has an id, an amount and every named column.
func findColumns(header []string, named map[role]string) (c columns, ok bool) {
	c.at = map[role]int{}
	folded, units := make([]string, len(header)), make([]string, len(header))
	for i, name := range header {
		folded[i] = fold(name)
		if code, ok := strings.CutPrefix(folded[i], "amount"); ok && named[colAmount] == "" {
			if _, known := money.Decimals(code); known {
				folded[i], units[i] = "amount", strings.ToUpper(code)
			}
		}
	}
	for _, r := range slices.Sorted(maps.Keys(usualNames)) {
		names := usualNames[r]
		if name, given := named[r]; given {
			names = fold(name)
		}
		for name := range strings.FieldsSeq(names) {
			if i := slices.Index(folded, name); i >= 0 {
				if c.at[r] = i; slices.Contains(folded[i+1:], name) && (r == colID || r == colAmount) {
					c.twice = header[i]
				}
				break
			}
		}
		if named[r] != "" && !c.has(r) {
			return c, false
		}
	}
	if c.has(colMinor) && (named[colMinor] != "" || !c.has(colAmount)) {
		c.at[colAmount] = c.at[colMinor]
	} else {
		delete(c.at, colMinor)
	}
	if !c.has(colAmount) {
		return c, false
	}
	if name := folded[c.at[colAmount]]; named[colCredit] == "" && (strings.HasPrefix(name, "gross") || name == "amount" || c.has(colMinor)) {
		delete(c.at, colCredit) // such an amount has its own sign
	}
	c.unit = units[c.at[colAmount]]
	return c, c.has(colID) || c.has(colSource) && c.has(colType)
}

func missingColumns(widest []string, named map[role]string) error {
	seen := fmt.Sprintf("the widest row has %.32q", widest[:min(len(widest), 30)])
	for _, r := range nameable {
		if name := named[r]; name != "" && !slices.ContainsFunc(widest, func(h string) bool { return fold(h) == fold(name) }) {
			return fmt.Errorf("no header has the column %.64q; %s", name, seen)
		}
	}
	return fmt.Errorf("no header names both an id and an amount; %s: say which they are with --column id=HEADER --column amount=HEADER", seen)
}
