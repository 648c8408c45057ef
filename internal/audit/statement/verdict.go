package statement

import (
	"cmp"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
)

// A result is what came of a row or a payment. Each has just one.
type result string

const (
	matched         result = "matched"
	onlyInStatement result = "only in the statement"
	duplicated      result = "duplicated"
	differing       result = "differing"
	onlyInLog       result = "only in the log"
	uncovered       result = "on no statement"
	setAside        result = "set aside"
)

var results = []result{matched, onlyInStatement, duplicated, differing, onlyInLog, uncovered, setAside}

// A verdict is the result for a payment, some rows, or both.
type verdict struct {
	result result
	detail string
	claim  *claim
	logged sum
	rows   []*row
}

// record is the one way into the tally, so that the lists, the totals and the CSV agree.
func (t *TieOut) record(v verdict) {
	var fresh []*row // a row that several payments claim counts once
	for _, r := range v.rows {
		if t.price(r, v.logged.Currency); !t.counted[r.number] {
			t.counted[r.number], fresh = true, append(fresh, r)
		}
	}
	tally := t.tally
	for _, r := range fresh {
		if r.cells[colAside] != remarks {
			tally.totals.addRow(v.result, r.amount)
		}
	}
	var logged money.Number
	if v.claim != nil {
		logged = t.signed(v)
		tally.totals.addPayment(v.result, logged)
	}
	switch v.result {
	case matched:
		tally.Matched++
	case setAside:
		t.setAside(v.detail, v.claim, logged, fresh)
	case uncovered:
		if !v.claim.Carried {
			t.setAside("payments through another provider", v.claim, logged, nil)
		}
		fallthrough
	default:
		tally.add(v.result, func() Finding { return t.finding(v) })
	}
	if t.opts.Results != nil {
		t.opts.Results.add(v, logged, fresh)
	}
}

// signed returns the log's amount with the sign that its statement would give it.
func (t *TieOut) signed(v verdict) money.Number {
	n, c := v.logged.number(), v.claim
	if len(v.rows) > 0 {
		n.Negative = cmp.Or(t.expected(c, v.rows[0]), v.rows[0].way()) == outward
		return n
	}
	n.Negative = c.Refund // as --csv has it
	for _, d := range t.downloads {
		if t.covers(d, c) {
			directed := d.flow != unstated || d.has(colBalance) || d.has(colCredit) || d.has(colDirection)
			if way := t.expected(c, &row{from: d, directed: directed}); way != 0 {
				n.Negative = way == outward
			}
			break
		}
	}
	return n
}

// fileOf names a row's statement, if there are several.
func (t *TieOut) fileOf(r *row) string {
	if len(t.downloads) > 1 {
		return r.from.name
	}
	return ""
}

func (t *TieOut) finding(v verdict) Finding {
	f := Finding{Detail: v.detail}
	if c := v.claim; c != nil {
		f.ProviderID, f.Ref, f.Agent, f.Scope = c.ProviderID, c.Ref, c.Agent, c.Scope
		f.Date, f.Amount = c.Time.In(cmp.Or(t.opts.Zone, time.UTC)).Format(time.DateTime), c.Amount.String()
	} else {
		f.Date, f.Amount = v.rows[0].date(), show(v.rows[0].amount)
	}
	for _, r := range v.rows {
		f.ProviderID, f.File, f.Lines = cmp.Or(f.ProviderID, r.label()), cmp.Or(f.File, t.fileOf(r)), append(f.Lines, r.line)
	}
	return f
}

func (t *TieOut) setAside(reason string, c *claim, logged money.Number, rows []*row) {
	room := func(listed int) bool { return t.opts.Listed <= 0 || listed < t.opts.Listed }
	if c != nil {
		if a := t.tally.aside(reason, "", logged); room(len(a.Refs)) {
			a.Refs = append(a.Refs, c.Ref)
		}
	}
	for _, r := range rows {
		if a := t.tally.aside(reason, t.fileOf(r), r.amount); room(len(a.Lines)) {
			a.Lines = append(a.Lines, r.line)
		}
	}
}
