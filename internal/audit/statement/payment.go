// Package statement lists a log's payments for a spreadsheet, and ties them to the
// statements of banks and providers. docs/auditors/statements.md is its manual.
package statement

import (
	"cmp"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Dated action has the time by which it belongs to a period.
type Dated struct {
	*receipt.Action
	Time time.Time
	// Settled is when the log learned of its success, if that was not at once.
	Settled time.Time
}

// Date takes the time that the provider confirmed, or else that of the last attempt:
// retried, which is zero for a first one. The time of the last receipt will not do,
// because a finding may come months later.
//
// The confirmed time is only the agent's word. It counts if it lies between the first
// authorization and the last receipt, so that it cannot move a payment into a period
// that is closed, or that never comes.
func Date(a *receipt.Action, retried time.Time) Dated {
	if at := a.Confirmed.Time; !at.IsZero() && !at.Before(rules.Earliest(a)) && !at.After(a.Updated.Add(ClockSkew)) {
		return Dated{Action: a, Time: at.UTC()}
	}
	return Dated{Action: a, Time: cmp.Or(retried, a.Created).UTC()}
}

// ClockSkew lets a provider's clock run a little ahead of the log's.
const ClockSkew = time.Minute

// Money returns the amount that the provider confirmed, or else the one authorized.
func (d Dated) Money() (amount, currency string) {
	return cmp.Or(d.Confirmed.Amount, d.Amount()), cmp.Or(d.Confirmed.Currency, cmp.Or(d.Intent.Payment, new(receipt.Payment)).Currency)
}

// Refund reports whether the payment returns the money of another.
func (d Dated) Refund() bool { return d.Intent.Reverses != "" }

func (d Dated) feeCurrency() string {
	_, currency := d.Money()
	return cmp.Or(d.Confirmed.ConvertedCurrency, currency)
}

// Moved returns the money that an action moved: none unless it is a payment that
// succeeded. That money is refunded if the action is a [Dated.Refund], and else paid,
// on the day of its Time. Every page, report and table adds up by this.
func (d Dated) Moved() (amount, currency string) {
	if d.State != receipt.Succeeded || d.Intent.Payment == nil {
		return "", ""
	}
	amount, currency = d.Money()
	return amount, money.Canonical(currency)
}
