package statement

import (
	"io"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/cell"
	"github.com/counterfoil/counterfoil/internal/money"
)

var listingHeader = strings.Fields("time_utc state amount currency paid fee fee_currency " +
	"provider provider_id payee agent_id action_type scope id action_ref reverses")

// A Listing writes payments as CSV.
type Listing struct{ csvFile }

// NewListing starts a listing. Flush reports any error in writing it.
func NewListing(w io.Writer) *Listing { return &Listing{newCSVFile(w, listingHeader)} }

// Add writes a payment.
func (l *Listing) Add(p Dated) {
	amount, currency := p.Money()
	currency = money.Canonical(currency) // so that a pivot table has one total for a token
	var feeCurrency string
	paid := money.Major(p.Moved())
	if paid != "" && p.Refund() {
		paid = "-" + paid
	}
	if p.Confirmed.Fee != "" {
		feeCurrency = p.feeCurrency()
	}
	in := &p.Intent
	record := []string{
		p.Time.Format(time.DateTime), string(p.State), cell.Number(money.Major(amount, currency)), cell.Text(currency),
		cell.Number(paid), cell.Number(money.Major(p.Confirmed.Fee, feeCurrency)),
	}
	l.write(record, texts(feeCurrency, in.Payment.Provider, p.ProviderID, in.Payment.Payee, in.Agent, in.Type, in.Scope, in.ID, p.Ref, in.Reverses))
}
