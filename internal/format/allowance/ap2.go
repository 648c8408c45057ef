package allowance

import (
	"encoding/json"
	"math/big"
	"time"

	"golang.org/x/text/currency"

	"github.com/counterfoil/counterfoil/receipt"
)

// jwtClaims say who issued a token, and limit nothing but its time.
var jwtClaims = []string{"vct", "iss", "sub", "aud", "jti", "iat", "nbf", "exp", "cnf", "_sd_alg", "risk_data"}

var periods = map[string]string{
	"ON_DEMAND": "", "DAILY": "day", "WEEKLY": "week", "BIWEEKLY": "fortnight", "MONTHLY": "month", "QUARTERLY": "quarter", "ANNUALLY": "year",
}

func readAP2(r *reader, m *receipt.Mandate) {
	m.Uses = 1 // unless it recurs
	if r.has("nbf") {
		m.Starts = time.Unix(r.count("nbf"), 0)
	}
	if r.has("exp") {
		m.Expires = time.Unix(r.count("exp"), 0)
	}
	switch vct := r.text("vct"); vct {
	case "mandate.payment.open.1":
		readOpen(r, m)
	case "mandate.payment.1":
		readClosed(r, m)
	default:
		r.failf("%.64q is not an AP2 payment mandate", vct)
	}
}

func readClosed(r *reader, m *receipt.Mandate) {
	r.only(append([]string{"transaction_id", "payee", "payment_amount", "payment_instrument", "pisp", "execution_date"}, jwtClaims...)...)
	m.Scopes, m.Payees = []string{r.text("transaction_id")}, []string{r.object("payee").text("id")}
	m.Payers = []string{r.object("payment_instrument").text("id")}
	amount := r.object("payment_amount")
	amount.currency(m)
	m.MinAmount, m.MaxAmount = amount.whole("amount"), amount.whole("amount")
	if r.has("pisp") {
		m.Providers = []string{name(r.object("pisp"))}
	}
	if r.has("execution_date") {
		narrow(m, r.time("execution_date"), time.Time{})
	}
}

func readOpen(r *reader, m *receipt.Mandate) {
	r.only(append([]string{"constraints"}, jwtClaims...)...)
	seen := map[string]bool{}
	for _, c := range r.objects("constraints") {
		if c.has("...") {
			r.failf("a constraint is not disclosed, so it cannot be kept")
		}
		kind := c.text("type")
		if seen[kind] {
			r.failf("the constraint %.64q is given twice", kind)
		}
		seen[kind] = true
		readConstraint(kind, c, m)
	}
	if m.Currency == "" {
		r.failf("the mandate has neither payment.amount_range nor payment.budget, so it names no currency")
	}
}

func readConstraint(kind string, c *reader, m *receipt.Mandate) {
	switch kind {
	case "payment.amount_range":
		c.only("type", "currency", "max", "min")
		c.currency(m)
		if m.MaxAmount = c.whole("max"); c.has("min") {
			m.MinAmount = c.whole("min")
		}
	case "payment.budget":
		c.only("type", "currency", "max")
		c.currency(m)
		m.Budget = budget(c, m.Currency)
	case "payment.allowed_payees":
		m.Payees = allowed(kind, c)
	case "payment.allowed_payment_instruments":
		m.Payers = allowed(kind, c)
	case "payment.allowed_pisps":
		m.Providers = allowed(kind, c)
	case "payment.reference":
		c.only("type", "conditional_transaction_id")
		m.Scopes = []string{c.text("conditional_transaction_id")}
	case "payment.execution_date":
		readDates(c, m)
	case "payment.agent_recurrence":
		c.only("type", "frequency", "max_occurrences")
		period, known := periods[c.text("frequency")]
		if !known {
			c.failf("the frequency %.40q is not known", c.text("frequency"))
		}
		if m.Uses, m.Period = 0, period; period != "" {
			m.PeriodUses = 1
		}
		if c.has("max_occurrences") {
			m.Uses = c.count("max_occurrences")
		}
	default:
		c.failf("the constraint %.64q is not known", kind)
	}
}

// budget reads major units, as AP2's own SDK does by multiplying by 100. That is
// right only for a currency of two decimals, and for any other we cannot tell.
func budget(c *reader, code string) string {
	number, _ := c.members["max"].(json.Number)
	unit, err := currency.ParseISO(code)
	if digits, _ := currency.Standard.Rounding(unit); err != nil || digits != 2 {
		c.failf("AP2 leaves the unit of a budget in %s in doubt; issue the mandate with flags instead", code)
	}
	n, ok := new(big.Rat).SetString(string(number))
	if !ok || n.Sign() < 0 || !n.Mul(n, big.NewRat(100, 1)).IsInt() {
		c.failf("the budget's max must be a number with at most two decimals")
		return ""
	}
	return n.Num().String()
}

// allowed passes over items that are not disclosed, which only narrows the list.
func allowed(kind string, c *reader) (names []string) {
	c.only("type", "allowed")
	for _, item := range c.objects("allowed") {
		if !item.has("...") {
			names = append(names, name(item))
		}
	}
	if len(names) == 0 { // for us an empty list would allow anyone
		c.failf("%s allows nobody", kind)
	}
	return names
}

func name(party *reader) string {
	if !party.has("id") && party.has("domain_name") {
		return party.text("domain_name")
	}
	return party.text("id")
}

// readDates turns AP2's last instant, or last day, into the first that is too late.
func readDates(c *reader, m *receipt.Mandate) {
	c.only("type", "not_before", "not_after")
	var starts, expires time.Time
	if c.has("not_before") {
		starts = c.time("not_before")
	}
	if c.has("not_after") {
		expires = c.time("not_after").Add(time.Millisecond)
		if day, err := time.Parse(time.DateOnly, c.text("not_after")); err == nil {
			expires = day.AddDate(0, 0, 1)
		}
	}
	narrow(m, starts, expires)
}

func narrow(m *receipt.Mandate, starts, expires time.Time) {
	if starts.After(m.Starts) {
		m.Starts = starts
	}
	if !expires.IsZero() && (m.Expires.IsZero() || expires.Before(m.Expires)) {
		m.Expires = expires
	}
}
