package statement

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// A claim is what is kept of a payment until the whole log has been seen.
type claim struct {
	ref, providerID, agent, scope string
	reverses                      string
	state                         receipt.Status
	time                          time.Time
	amount, converted, fee        sum
	rows                          []*row // that moved money, or may yet
	void                          *row
}

// A sum is an amount of the log, in minor units.
type sum struct{ minor, currency string }

func (s sum) String() string { return money.Format(s.minor, s.currency) }

// Add offers a payment. All must be offered, in the period or not: a payment made
// a second before the period explains a row dated a second into it.
func (st *Statement) Add(p Dated) {
	c := claim{
		ref: p.Ref, providerID: p.ProviderID, agent: p.Intent.Agent, scope: p.Intent.Scope, reverses: p.Intent.Reverses,
		state: p.State, time: p.Time, fee: sum{p.Confirmed.Fee, p.feeCurrency()},
		converted: sum{p.Confirmed.ConvertedAmount, p.Confirmed.ConvertedCurrency},
	}
	c.amount.minor, c.amount.currency = p.Money()
	st.findRows(&c, p.ProviderID, p.Confirmed.PaymentHash, p.Ref)
	if p.Refund() && p.State == receipt.Succeeded {
		total := cmp.Or(st.refunded[c.reverses], new(big.Int))
		if amount, ok := new(big.Int).SetString(c.amount.minor, 10); ok {
			st.refunded[c.reverses] = total.Add(total, amount)
		}
	}
	switch {
	case len(c.rows) > 0:
	case !st.opts.Period.Holds(p.Time) || p.State == receipt.Failed:
		return
	case c.void == nil && st.elsewhere(p):
		st.tally.SetAside["payments through another provider"]++
		return
	case p.State != receipt.Succeeded:
		st.tally.SetAside["open payments with no row"]++
		return
	}
	st.claims = append(st.claims, c)
}

func (st *Statement) findRows(c *claim, ids ...string) {
	var rows []*row
	for _, id := range ids {
		rows = append(rows, st.byKey[key(id)]...)
	}
	slices.SortFunc(rows, func(a, b *row) int { return a.line - b.line })
	for _, r := range slices.Compact(rows) {
		if r.void() {
			c.void = r
		} else {
			c.rows = append(c.rows, r)
			r.claims++
		}
	}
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
	t, dates, outward := &st.tally, orderOf(st.rows), st.outward()
	t.Layout, t.Rows, t.Period = st.layout, len(st.rows), st.opts.Period
	t.OnlyInStatement, t.OnlyInLog, t.Differing, t.Duplicates = []Finding{}, []Finding{}, []Finding{}, []Finding{}
	for i := range st.claims {
		if err := st.judge(&st.claims[i], dates, outward); err != nil {
			return nil, err
		}
	}
	for _, r := range st.rows {
		if err := st.judgeUnclaimed(r, dates); err != nil {
			return nil, err
		}
	}
	if st.notes > 0 {
		t.SetAside["rows of totals or remarks"] = st.notes
	}
	t.Hints = st.hints()
	return t, nil
}

// outward reports whether the statement shows payments as negative, as a bank's does.
func (st *Statement) outward() bool {
	votes := 0
	for _, c := range st.claims {
		if len(c.rows) == 1 && c.reverses == "" && c.rows[0].amount.Negative {
			votes++
		} else if len(c.rows) == 1 && c.reverses == "" {
			votes--
		}
	}
	return st.layout == anyCSV && votes > 0
}

const outside = "rows outside the period"

func (st *Statement) judge(c *claim, dates order, outward bool) error {
	t := &st.tally
	if len(c.rows) == 0 {
		st.judgeRowless(c)
		return nil
	}
	list, problems := &t.Differing, st.differences(c, c.rows[0], outward)
	if len(c.rows) > 1 {
		list, problems = &t.Duplicates, []string{fmt.Sprintf("%d rows for one payment", len(c.rows))}
	} else if c.rows[0].claims > 1 {
		list, problems = &t.Duplicates, []string{fmt.Sprintf("one row for %d payments", c.rows[0].claims)}
	}
	counts := st.opts.Period.Holds(c.time)
	for i := 0; i < len(c.rows) && !counts && len(problems) > 0; i++ {
		var err error
		if counts, err = st.inPeriod(c.rows[i], dates); err != nil {
			return err
		}
	}
	switch {
	case !counts:
		t.SetAside[outside] += int64(len(c.rows))
	case len(problems) > 0:
		*list = append(*list, st.finding(c, c.rows, strings.Join(problems, "; ")))
	default:
		t.Matched++
	}
	return nil
}

// judgeRowless judges a success of the period for which no money moved.
func (st *Statement) judgeRowless(c *claim) {
	t := &st.tally
	switch refund := c.reverses != "" || strings.HasPrefix(c.providerID, "re_"); {
	case c.void != nil:
		t.Differing = append(t.Differing, st.finding(c, []*row{c.void}, "succeeded in the log, "+c.void.status+" in the statement"))
		c.void.claims++
	case refund && st.layout == stripePayments:
		t.SetAside["refunds, which this report gives only as totals"]++
	case c.providerID == "":
		t.OnlyInLog = append(t.OnlyInLog, st.finding(c, nil, "the log has no provider id for it"))
	default:
		t.OnlyInLog = append(t.OnlyInLog, st.finding(c, nil, ""))
	}
}

func (st *Statement) judgeUnclaimed(r *row, dates order) error {
	t := &st.tally
	switch {
	case r.claims > 0:
	case r.void():
		t.SetAside["failed or cancelled rows"]++
	case slices.Contains(ownTypes, fold(r.kind)):
		t.SetAside["rows of type "+strings.ToLower(r.kind)]++
	default:
		counts, err := st.inPeriod(r, dates)
		if err != nil {
			return err
		}
		if counts {
			t.OnlyInStatement = append(t.OnlyInStatement, st.finding(nil, []*row{r}, strings.TrimSpace(r.kind+" "+r.status)))
		} else {
			t.SetAside[outside]++
		}
	}
	return nil
}

func (st *Statement) differences(c *claim, r *row, outward bool) (problems []string) {
	differs := func(what string, log, statement any) {
		problems = append(problems, fmt.Sprintf("%s%v in the log, %v in the statement", what, log, statement))
	}
	if settled := c.state == receipt.Succeeded; settled == r.open() || c.state == receipt.Failed {
		differs("", c.state, cmp.Or(r.status, "paid"))
	}
	if !st.equal(c.amount, r.amount) && (c.converted.minor == "" || !st.equal(c.converted, r.amount)) {
		differs("", c.amount, st.show(r.amount))
	} else if c.reverses == "" && (r.charge() || st.layout == anyCSV) && r.amount.Negative != outward && r.amount.Value != "0" {
		problems = append(problems, "the statement shows it going the other way")
	}
	if c.fee.minor != "" && r.fee.Value != "" && money.Denotes(r.feeUnit, c.fee.currency) && !st.equal(c.fee, r.fee) {
		differs("a fee of ", c.fee, st.show(r.fee))
	}
	if refunded := (sum{cmp.Or(st.refunded[c.ref], new(big.Int)).String(), c.amount.currency}); r.refunded.Value != "" && !st.equal(refunded, r.refunded) &&
		money.Denotes(r.refunded.Unit, refunded.currency) {
		differs("refunds of ", refunded, st.show(r.refunded))
	}
	// A row found by its action_ref may know the payment by another kind of id.
	kind, _, _ := strings.Cut(c.providerID, "_")
	alike := func(id string) bool { return st.layout == anyCSV || strings.HasPrefix(id, kind+"_") }
	if i := slices.IndexFunc(r.ids, alike); c.providerID != "" && i >= 0 && !slices.Contains(st.byKey[key(c.providerID)], r) && !strings.HasPrefix(r.ids[i], "0x") {
		differs("the id ", c.providerID, r.ids[i])
	}
	return problems
}

func (st *Statement) equal(log sum, n money.Number) bool {
	if !st.columns.has(colMinor) {
		log.minor = money.Trim(money.Major(log.minor, log.currency))
	}
	if _, known := money.Decimals(log.currency); !known && len(n.Unit) > 5 && !strings.EqualFold(n.Unit, log.currency) {
		return false // two tokens
	}
	return log.minor == n.Value && money.Denotes(n.Unit, log.currency)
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
