package sheet

import "strings"

// An entry is a transaction of CAMT or OFX. Its amount is negative for money out.
type entry struct {
	ids                                []string // the best first
	date, amount, currency             string
	status, kind, payee, account, text string
	// otherAmount is the amount before or after an exchange.
	otherAmount, otherCurrency string
}

var entryHeader = []string{"id", "other ids", "date", "amount", "currency", "status", "type", "payee", "account", "text", "other amount", "other currency"}

func (e *entry) cells() []string {
	var id, others string
	if len(e.ids) > 0 {
		id, others = e.ids[0], strings.Join(e.ids[1:], "\n")
	}
	return []string{id, others, e.date, decimal(e.amount), e.currency, e.status, e.kind, e.payee, e.account, e.text, decimal(e.otherAmount), e.otherCurrency}
}

// decimal spells a number whose point is known to be a decimal point so that it cannot
// be taken for one that sets off thousands: 1.234 becomes 1.2340.
func decimal(number string) string {
	if _, fraction, _ := strings.Cut(number, "."); len(fraction) == 3 {
		return number + "0"
	}
	return number
}
