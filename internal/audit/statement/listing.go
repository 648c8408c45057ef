package statement

import (
	"encoding/csv"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// The byte order mark makes Excel read the file as UTF-8.
var listingHeader = strings.Fields("\ufefftime_utc state amount currency paid fee fee_currency " +
	"provider provider_id payee agent_id action_type scope id action_ref reverses")

// A Listing writes payments as CSV.
type Listing struct {
	csv  *csv.Writer
	Rows int64
}

// NewListing starts a listing. Flush reports any error in writing it.
func NewListing(w io.Writer) *Listing {
	l := &Listing{csv: csv.NewWriter(w)}
	_ = l.csv.Write(listingHeader)
	return l
}

// Add writes a payment.
func (l *Listing) Add(p Dated) {
	amount, currency := p.Money()
	var paid, feeCurrency string
	if p.State == receipt.Succeeded {
		if paid = money.Major(amount, currency); p.Refund() {
			paid = "-" + paid
		}
	}
	if p.Confirmed.Fee != "" {
		feeCurrency = p.feeCurrency()
	}
	in := &p.Intent
	record := []string{
		p.Time.Format(time.DateTime), string(p.State), numberCell(money.Major(amount, currency)), textCell(currency),
		numberCell(paid), numberCell(money.Major(p.Confirmed.Fee, feeCurrency)),
	}
	for _, s := range []string{feeCurrency, in.Payment.Provider, p.ProviderID, in.Payment.Payee, in.Agent, in.Type, in.Scope, in.ID, p.Ref, in.Reverses} {
		record = append(record, textCell(s))
	}
	_ = l.csv.Write(record)
	l.Rows++
}

// Flush ends the listing.
func (l *Listing) Flush() error {
	l.csv.Flush()
	return l.csv.Error()
}

// numberCell marks as text what a spreadsheet, which keeps 15 digits, would round.
func numberCell(s string) string {
	if len(s)-strings.Count(s, ".")-strings.Count(s, "-") > 15 {
		return "'" + s
	}
	return s
}

var (
	// A formula may also start after a semicolon, where that is the reader's separator.
	formula = regexp.MustCompile(`(^|;)([\s\pZ"]*[=+\-@＝＋－＠])`)
	// reworded is what a spreadsheet would take for a number or a date, and show otherwise.
	reworded = regexp.MustCompile(`^\s*(\d{12,}|0\d+|[\d.]+[eE][+-]?\d+|\d+([-/.,:]\d+)+)\s*$|^'`)
)

func textCell(s string) string {
	if s = text.Safe(s); s != "" && s[0] <= '9' && reworded.MatchString(s) {
		return "'" + s
	}
	if !strings.ContainsAny(s, "=+-@＝＋－＠") {
		return s
	}
	return formula.ReplaceAllString(s, "$1'$2")
}
