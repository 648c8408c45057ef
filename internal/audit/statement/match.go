package statement

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// A claim is what is kept of a payment, as JSON, until the whole log has been seen.
type claim struct {
	Ref, ProviderID, Agent, Scope string
	Reverses                      string
	State                         receipt.Status
	Time                          time.Time
	Amount, Converted, Fee        sum
	// Rows and Void number the statement's rows that name the payment. Those in Rows
	// moved money, or may yet; those in Void did not.
	Rows, Void []int
}

// A sum is an amount of the log, in minor units.
type sum struct{ Minor, Currency string }

func (s sum) String() string { return money.Format(s.Minor, s.Currency) }

// Add offers a payment. All must be offered, in the period or not: a payment made
// a second before the period explains a row dated a second into it.
func (st *Statement) Add(p Dated) {
	c := claim{
		Ref: p.Ref, ProviderID: p.ProviderID, Agent: p.Intent.Agent, Scope: p.Intent.Scope, Reverses: p.Intent.Reverses,
		State: p.State, Time: p.Time, Fee: sum{p.Confirmed.Fee, p.feeCurrency()},
		Converted: sum{p.Confirmed.ConvertedAmount, p.Confirmed.ConvertedCurrency},
	}
	c.Amount.Minor, c.Amount.Currency = p.Money()
	st.err = cmp.Or(st.err, st.findRows(&c, p.ProviderID, p.Confirmed.PaymentHash, p.Ref))
	if p.Refund() && p.State == receipt.Succeeded {
		total := cmp.Or(st.refunded[c.Reverses], new(big.Int))
		if amount, ok := new(big.Int).SetString(c.Amount.Minor, 10); ok {
			st.refunded[strings.Clone(c.Reverses)] = total.Add(total, amount)
		}
	}
	switch {
	case len(c.Rows) > 0:
	case !st.opts.Period.Holds(p.Time) || p.State == receipt.Failed:
		return
	case c.Void == nil && st.elsewhere(p):
		st.tally.SetAside["payments through another provider"]++
		return
	case p.State != receipt.Succeeded:
		st.tally.SetAside["open payments with no row"]++
		return
	}
	kept, err := json.Marshal(c)
	st.err = cmp.Or(st.err, err)
	st.claims.Add(string(kept))
}

func (st *Statement) findRows(c *claim, ids ...string) error {
	var numbers []int
	for _, id := range ids {
		found, err := st.table.find(key(id))
		if err != nil {
			return err
		}
		numbers = append(numbers, found...)
	}
	slices.Sort(numbers)
	rows, err := st.loadAll(slices.Compact(numbers))
	var negative bool
	for _, r := range rows {
		if r.void() {
			c.Void = []int{r.number}
		} else {
			c.Rows, negative = append(c.Rows, r.number), r.amount.Negative
			st.claimed[r.number]++
		}
	}
	if telling := len(c.Rows) == 1 && c.Reverses == ""; telling && negative {
		st.outward++
	} else if telling {
		st.outward--
	}
	return err
}

func (st *Statement) loadAll(numbers []int) (rows []*row, err error) {
	rows = make([]*row, len(numbers))
	for i, n := range numbers {
		if rows[i], err = st.load(n); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// elsewhere reports whether a payment names a provider that the statement is not from.
func (st *Statement) elsewhere(p Dated) bool {
	provider := strings.ToLower(p.Intent.Payment.Provider)
	if st.opts.Provider != "" {
		return provider != "" && !strings.EqualFold(provider, st.opts.Provider)
	}
	return st.layout != anyCSV && provider != "" && !strings.Contains(provider, "stripe") && !stripeID.MatchString(p.ProviderID)
}

// Finish compares, once every payment has been offered.
func (st *Statement) Finish() (*Tally, error) {
	t := &st.tally
	t.Layout, t.Rows = st.layout, st.table.size
	if st.err != nil {
		return nil, st.err
	}
	err := st.claims.Each(func(kept string) error {
		var c claim
		if err := json.Unmarshal([]byte(kept), &c); err != nil {
			return err
		} else if len(c.Rows) == 0 {
			return st.judgeRowless(&c)
		}
		return st.judge(&c)
	})
	for n := 0; n < st.table.size && err == nil; n++ {
		if st.claimed[n] == 0 {
			err = st.judgeUnclaimed(n)
		}
	}
	if err != nil {
		return nil, err
	}
	if st.notes > 0 {
		t.SetAside["rows of totals or remarks"] = st.notes
	}
	t.Hints = st.hints()
	return t, nil
}

const outside = "rows outside the period"

func (st *Statement) judge(c *claim) error {
	rows, err := st.loadAll(c.Rows)
	if err != nil {
		return err
	}
	t := &st.tally
	list, problems := &t.Differing, st.differences(c, rows[0])
	if len(rows) > 1 {
		list, problems = &t.Duplicates, []string{fmt.Sprintf("%d rows for one payment", len(rows))}
	} else if n := st.claimed[c.Rows[0]]; n > 1 {
		list, problems = &t.Duplicates, []string{fmt.Sprintf("one row for %d payments", n)}
	}
	counts := st.opts.Period.Holds(c.Time)
	for i := 0; i < len(rows) && !counts && len(problems) > 0; i++ {
		if counts, err = st.inPeriod(rows[i]); err != nil {
			return err
		}
	}
	switch {
	case !counts:
		t.SetAside[outside] += int64(len(rows))
	case len(problems) > 0:
		st.found(list, c, rows, strings.Join(problems, "; "))
	default:
		t.Matched++
	}
	return nil
}

// judgeRowless judges a success of the period for which the statement shows no money moving.
func (st *Statement) judgeRowless(c *claim) error {
	t := &st.tally
	void, err := st.loadAll(c.Void)
	switch refund := c.Reverses != "" || strings.HasPrefix(c.ProviderID, "re_"); {
	case len(void) > 0:
		st.found(&t.Differing, c, void, "succeeded in the log, "+void[0].status+" in the statement")
		st.claimed[c.Void[0]]++
	case refund && st.layout == stripePayments:
		t.SetAside["refunds, which this report gives only as totals"]++
	case c.ProviderID == "":
		st.found(&t.OnlyInLog, c, nil, "the log has no provider id for it")
	default:
		st.found(&t.OnlyInLog, c, nil, "")
		st.nearEdge = st.nearEdge || !st.opts.Period.Holds(c.Time.Add(bookingLag)) || !st.opts.Period.Holds(c.Time.Add(-zoneSpread))
	}
	return err
}

func (st *Statement) judgeUnclaimed(number int) error {
	t := &st.tally
	r, err := st.load(number)
	switch {
	case err != nil:
		return err
	case r.void():
		t.SetAside["failed or cancelled rows"]++
	case slices.Contains(ownTypes, fold(r.kind)):
		t.SetAside["rows of type "+strings.ToLower(r.kind)]++
	default:
		var counts bool
		if counts, err = st.inPeriod(r); counts {
			st.found(&t.OnlyInStatement, nil, []*row{r}, strings.TrimSpace(r.kind+" "+r.status))
		} else {
			t.SetAside[outside]++
		}
	}
	return err
}

func (st *Statement) differences(c *claim, r *row) (problems []string) {
	outward := st.layout == anyCSV && st.outward > 0 // as a bank shows payments
	differs := func(what string, log, statement any) {
		problems = append(problems, fmt.Sprintf("%s%v in the log, %v in the statement", what, log, statement))
	}
	if settled := c.State == receipt.Succeeded; settled == r.open() || c.State == receipt.Failed {
		differs("", c.State, cmp.Or(r.status, "paid"))
	}
	if !st.equal(c.Amount, r.amount) && (c.Converted.Minor == "" || !st.equal(c.Converted, r.amount)) {
		differs("", c.Amount, st.show(r.amount))
	} else if c.Reverses == "" && (r.charge() || st.layout == anyCSV) && r.amount.Negative != outward && r.amount.Value != "0" {
		problems = append(problems, "the statement shows it going the other way")
	}
	if c.Fee.Minor != "" && r.fee.Value != "" && money.Denotes(r.feeUnit, c.Fee.Currency) && !st.equal(c.Fee, r.fee) {
		differs("a fee of ", c.Fee, st.show(r.fee))
	}
	if refunded := (sum{cmp.Or(st.refunded[c.Ref], new(big.Int)).String(), c.Amount.Currency}); r.refunded.Value != "" && !st.equal(refunded, r.refunded) &&
		money.Denotes(r.refunded.Unit, refunded.Currency) {
		differs("refunds of ", refunded, st.show(r.refunded))
	}
	// A row found by its action_ref may know the payment by another kind of id.
	kind, _, _ := strings.Cut(c.ProviderID, "_")
	alike := func(id string) bool { return st.layout == anyCSV || strings.HasPrefix(id, kind+"_") }
	if i := slices.IndexFunc(r.ids, alike); c.ProviderID != "" && i >= 0 && !slices.Contains(r.keys, key(c.ProviderID)) && !strings.HasPrefix(r.ids[i], "0x") {
		differs("the id ", c.ProviderID, r.ids[i])
	}
	return problems
}

func (st *Statement) equal(log sum, n money.Number) bool {
	if !st.columns.has(colMinor) {
		log.Minor = money.Trim(money.Major(log.Minor, log.Currency))
	}
	if _, known := money.Decimals(log.Currency); !known && len(n.Unit) > 5 && !strings.EqualFold(n.Unit, log.Currency) {
		return false // two tokens
	}
	return log.Minor == n.Value && money.Denotes(n.Unit, log.Currency)
}

// show writes a statement's amount as the log's are written, if its currency allows.
func (st *Statement) show(n money.Number) string {
	shown := strings.TrimSpace(n.Value + " " + n.Unit)
	whole, fraction, _ := strings.Cut(n.Value, ".")
	if places, known := money.Decimals(n.Unit); st.columns.has(colMinor) {
		shown = money.Format(n.Value, n.Unit)
	} else if known && len(fraction) <= places {
		shown = money.Format(money.Trim(whole+fraction+strings.Repeat("0", places-len(fraction))), n.Unit)
	} else if len(fraction) == 1 {
		shown = strings.TrimSpace(n.Value + "0 " + n.Unit)
	}
	if n.Negative {
		return "-" + shown
	}
	return shown
}
