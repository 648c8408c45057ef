package statement

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// Finish compares, once every payment has been offered.
func (t *TieOut) Finish() (*Tally, error) {
	if t.err != nil {
		return nil, t.err
	}
	for _, name := range t.opts.Providers {
		if !t.providers[strings.ToLower(name)] {
			known := slices.Sorted(maps.Keys(t.providers))
			return nil, fmt.Errorf("--provider: no payment in the log names %.64q; they name %.40q", name, known[:min(len(known), 20)])
		}
	}
	err := t.claims.Each(func(kept string) error {
		var c claim
		if err := json.Unmarshal([]byte(kept), &c); err != nil {
			return err
		}
		return t.judge(&c)
	})
	for n := 0; n < t.table.size && err == nil; n++ {
		if t.claimed[n] == 0 {
			err = t.judgeUnclaimed(n)
		}
	}
	if err != nil {
		return nil, err
	}
	t.conclude()
	return t.tally, nil
}

const (
	outside     = "rows outside the period"
	openRowless = "open payments with no row"
)

func (t *TieOut) judge(c *claim) error {
	rows, err := t.load(c.Rows...)
	if len(rows) == 0 && err == nil && c.Refund {
		rows, err = t.tieRefund(c)
	}
	if err != nil {
		return err
	} else if len(rows) == 0 {
		return t.judgeRowless(c)
	}
	p := &pair{claim: c, row: rows[0], rows: rows, logged: c.Amount}
	result, err := t.compare(p)
	ours := c.counts(t.opts.Period)
	counts := ours || c.Carried
	t.noteProvider(c, true)
	for i := 0; i < len(rows) && !counts && err == nil; i++ {
		if counts, err = rows[i].inPeriod(t.opts.Period); err != nil && result == matched {
			counts, err = true, nil // a date that may lie on either side is no reason to stop here
		}
	}
	switch {
	case !counts:
		t.record(verdict{result: setAside, detail: outside, rows: p.rows})
		return err
	case ours:
		t.opts.Ties.Tie(c.Ref, tieOf(p.row))
	case result == matched || p.late:
		v, unread := t.judgeNeighbour(p)
		t.record(v)
		return cmp.Or(err, unread)
	}
	if t.tally.hint(p.hint); !c.OddTime.IsZero() {
		t.tally.hint("some payments were confirmed for a time that the log's clock rules out: see the exceptions of the kind odd_date")
	}
	t.record(verdict{result, strings.Join(p.problems, "; "), c, p.logged, p.rows})
	return err
}

// tieRefund looks for a refund's row where that has only the id of the payment refunded.
// Of those with the right amount and date, it takes the nearest in time.
func (t *TieOut) tieRefund(c *claim) ([]*row, error) {
	rows, err := t.find(partKeys(append([]string{c.ProviderID}, t.originals[c.Reverses].ids...)...)...)
	var best *row
	var least time.Duration
	for _, r := range rows {
		p := &pair{claim: c, row: r}
		if t.claimed[r.number] > 0 || !refundTypes[r.kind] || r.status == void || !c.Amount.equals(t.major(r, r.amount, c.Amount.Currency)) {
			continue
		} else if err := t.checkDate(p); err != nil {
			return nil, err
		}
		var gap time.Duration
		if times, _ := r.times(); len(times) > 0 {
			gap = times[0].Sub(c.Time).Abs()
		}
		if p.problems == nil && (best == nil || gap < least) {
			best, least = r, gap
		}
	}
	if best == nil {
		return nil, err
	}
	t.claimed[best.number]++
	return []*row{best}, nil
}

const (
	// bookingLag is how long a bank usually takes to book a payment.
	bookingLag = 4 * day
	// zoneSpread is how far behind a statement's clock can be.
	zoneSpread = 12 * time.Hour
)

// judgeRowless judges a payment for which no statement shows money moving.
func (t *TieOut) judgeRowless(c *claim) error {
	period, v := t.opts.Period, verdict{result: setAside, claim: c, logged: c.Amount}
	covering := slices.DeleteFunc(slices.Clone(t.downloads), func(d *download) bool { return !t.covers(d, c) })
	has := func(l *layout) bool {
		return slices.ContainsFunc(covering, func(d *download) bool { return d.layout == l })
	}
	void, err := t.load(c.Void...)
	ours := c.counts(period) || c.Carried
	switch {
	case !ours && !period.Holds(c.Earliest):
		return err
	case !ours:
		v.detail = "payments authorized in the period and made after it"
	case len(void) == 0 && len(covering) == 0:
		v.result, v.detail = uncovered, fmt.Sprintf("through %.40s, %s", c.Provider, c.State)
	case c.State != receipt.Succeeded:
		v.detail = openRowless
	case len(void) > 0:
		v.result, v.rows = differing, void[len(void)-1:]
		v.detail = "succeeded in the log, " + v.rows[0].cells[colStatus] + " in the statement"
		t.claimed[v.rows[0].number]++
	case c.Refund && has(stripePayments) && !has(stripeBalance) && (len(covering) == 1 || refundID().MatchString(c.ProviderID)):
		v.detail = "refunds, which this report gives only as totals"
	case c.ProviderID == "":
		v.result, v.detail = onlyInLog, "the log has no provider id for it"
	case c.Carried:
		v.result, v.detail = t.judgeCarried(c)
	default:
		if t.noteProvider(c, false); !t.opts.Ties.Tied(c.Ref).HasRow {
			t.opts.Ties.Tie(c.Ref, Tie{Outstanding: true})
		}
		if v.result = onlyInLog; !period.Holds(c.Time.Add(bookingLag)) || !period.Holds(c.Time.Add(-zoneSpread)) {
			t.tally.hint("a payment near an end of the period has no row: use a statement that runs a few days past each end, and give its --zone")
		}
	}
	t.record(v)
	return err
}

// noteProvider keeps track of the providers for whose payments no statement has any row.
func (t *TieOut) noteProvider(c *claim, hasRow bool) {
	name := strings.ToLower(c.Provider)
	if had, known := t.hasRows[name]; name != "" && (known || len(t.hasRows) < mostProviders) {
		t.hasRows[name] = had || hasRow
	}
}

func (t *TieOut) judgeUnclaimed(number int) error {
	rows, err := t.load(number)
	if err != nil {
		return err
	}
	r, v := rows[0], verdict{result: setAside, rows: rows}
	switch {
	case r.cells[colAside] != "":
		v.detail = r.cells[colAside]
	case r.cells[colStatus] == memo:
		v.detail = "memo rows, which moved no money"
	case r.status == void:
		v.detail = "failed or cancelled rows"
	case r.own():
		v.detail = fmt.Sprintf("rows of type %.60s", strings.ToLower(r.cells[colType]))
	default:
		var counts bool
		if counts, err = r.inPeriod(t.opts.Period); !counts {
			v.detail = outside
			break
		}
		v.result = onlyInStatement
		v.detail = strings.Join(slices.Compact(lines(r.cells[colType]+"\n"+r.cells[colStatus]+"\n"+r.cells[colPayee])), " ")
	}
	t.record(v)
	return err
}

// conclude fills in what is known only at the end.
func (t *TieOut) conclude() {
	tally := t.tally
	for _, d := range t.downloads {
		s := Source{File: d.name, Layout: cmp.Or(d.layout.name, string(d.format)), Rows: d.rows}
		if d.layout == anyTable {
			s.Columns = d.reading()
		}
		if tally.Layout != "" && tally.Layout != s.Layout {
			tally.Layout = "several"
		}
		tally.Layout, tally.Rows, tally.Statements = cmp.Or(tally.Layout, s.Layout), tally.Rows+s.Rows, append(tally.Statements, s)
	}
	starts := func(list []Finding, prefix string) bool {
		return slices.ContainsFunc(list, func(f Finding) bool { return strings.HasPrefix(f.ProviderID, prefix) })
	}
	hasIntents := func(d *download) bool { return d.provider == "stripe" && slices.Contains(d.folded, "paymentintentid") }
	if starts(tally.OnlyInLog, "pi_") && starts(tally.OnlyInStatement, "ch_") && !slices.ContainsFunc(t.downloads, hasIntents) {
		tally.hint("the log has PaymentIntent ids and the statement only charge ids: download it with the PaymentIntent column")
	}
	if len(tally.OnlyInLog) > 0 && tally.Period == (Period{}) {
		tally.hint("if the statement covers less than the whole log, give its period with --from and --to")
	}
	for _, name := range slices.Sorted(maps.Keys(t.hasRows)) {
		if !t.hasRows[name] && tally.Matched > 0 {
			tally.hint(fmt.Sprintf("no payment through %.40q has a row: add its statement with another --against, or say with --provider whose statements these are", name))
		}
	}
	if len(tally.OnlyInStatement) > 0 && tally.SetAside[openRowless] > 0 {
		tally.hint("a row that is only in the statement may be that of an open payment, which --strict lists: have its outcome and provider id recorded, and get a new export")
	}
	tally.addUp()
}

// reading returns the header that each role was read from.
func (d *download) reading() map[string]string {
	headers := map[string]string{}
	for r, name := range roleNames {
		if header := d.heading(role(r)); d.has(role(r)) {
			headers[name] = header
		}
	}
	headers["id"] = cmp.Or(headers["id"], d.heading(colText))
	return headers
}
