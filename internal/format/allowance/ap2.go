package allowance

import (
	"encoding/json"
	"math/big"
	"slices"
	"time"

	"golang.org/x/text/currency"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

// jwtClaims say who issued a token, and limit nothing but its time.
var jwtClaims = []string{"vct", "iss", "sub", "aud", "jti", "iat", "nbf", "exp", "cnf", "_sd_alg", "risk_data"}

var periods = map[string]string{
	"ON_DEMAND": "", "DAILY": "day", "WEEKLY": "week", "BIWEEKLY": "fortnight", "MONTHLY": "month", "QUARTERLY": "quarter", "ANNUALLY": "year",
}

const (
	openType   = "mandate.payment.open.1"
	closedType = "mandate.payment.1"
)

// paymentMembers describe a closed mandate's payment. An open one may fix any in advance.
var paymentMembers = []string{"payee", "payment_amount", "payment_instrument", "pisp", "execution_date"}

func readAP2(r *reader, m *receipt.Mandate) {
	m.Uses = 1 // unless it recurs
	readTimes(r, m)
	switch vct := r.text("vct"); vct {
	case openType:
		readOpen(r, m)
	case closedType:
		readClosed(r, m)
	default:
		r.failf("%.64q is not an AP2 payment mandate", vct)
	}
}

// markAP2 returns a digest that every spelling of a mandate shares. A closed one is
// its payment, whoever presents it and when. An open one may be issued twice with
// the same terms, so who issued it, to whom and when count too.
func markAP2(doc map[string]any, m *receipt.Mandate) string {
	if doc["vct"] == closedType {
		return canon.Sum(terms(*m, "starts", "expires", "providers"))
	}
	return digest([]any{string(terms(*m)), doc["iss"], doc["sub"], doc["jti"], doc["iat"], doc["cnf"]})
}

func readTimes(r *reader, m *receipt.Mandate) {
	if r.has("nbf") {
		narrow(m, time.Unix(r.count("nbf"), 0), time.Time{})
	}
	if r.has("exp") {
		narrow(m, time.Time{}, time.Unix(r.count("exp"), 0))
	}
}

func readClosed(r *reader, m *receipt.Mandate) {
	r.only(slices.Concat([]string{"transaction_id"}, paymentMembers, jwtClaims)...)
	m.Scopes = []string{r.text("transaction_id")}
	for _, name := range []string{"payee", "payment_amount", "payment_instrument"} {
		r.object(name) // which must be there
	}
	readPayment(r, m)
}

// readPayment reads those of the paymentMembers that are there.
func readPayment(r *reader, m *receipt.Mandate) {
	if r.has("payee") {
		m.Payees = []string{r.object("payee").text("id")}
	}
	if r.has("payment_instrument") {
		m.Payers = []string{r.object("payment_instrument").text("id")}
	}
	if r.has("payment_amount") {
		amount := r.object("payment_amount")
		amount.currency(m)
		m.MinAmount, m.MaxAmount = amount.whole("amount"), amount.whole("amount")
	}
	if r.has("pisp") {
		m.Providers = []string{name(r.object("pisp"))}
	}
	if r.has("execution_date") {
		narrow(m, r.time("execution_date"), time.Time{})
	}
}

func readOpen(r *reader, m *receipt.Mandate) {
	r.only(slices.Concat([]string{"constraints"}, paymentMembers, jwtClaims)...)
	if _, ok := r.members["constraints"].([]any); !ok {
		r.failf("constraints is missing, or is not an array")
	}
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
	if seen["payment.agent_recurrence"] && (!seen["payment.amount_range"] || !seen["payment.budget"]) {
		r.failf("AP2 allows payment.agent_recurrence only with both payment.amount_range and payment.budget")
	}
	fixed := receipt.Mandate{Uses: m.Uses}
	readPayment(r, &fixed)
	if err := restrict(m, &fixed); err != nil {
		r.failf("the mandate contradicts itself: %w", err)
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
	major, _ := c.members["max"].(json.Number)
	unit, err := currency.ParseISO(code)
	if digits, _ := currency.Standard.Rounding(unit); err != nil || digits != 2 {
		c.failf("AP2 leaves the unit of a budget in %s in doubt; issue the mandate with flags instead", code)
	}
	n, ok := new(big.Rat).SetString(string(major))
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
