package statement

import (
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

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
