package statement

import (
	"cmp"
	"fmt"
)

func wayOf(word string) way {
	return cmp.Or(ways[fold(word)], map[string]way{"-": outward, "+": inward}[word])
}

// said returns the way that a row gives in a word, or by the column of its amount.
func (d *download) said(r *record) way {
	if _, credit := r.money(); credit {
		return inward
	} else if d.has(colCredit) {
		return outward
	}
	// A type of one letter could stand for anything.
	if kind := fold(r[colType]); r[colDirection] == "" && len(kind) > 1 && kind != "check" && d.flow != collected && !d.leftOut(colDirection) {
		return ways[kind]
	}
	return wayOf(r[colDirection])
}

// readDirection gives the amount the sign that a bank would.
func (r *row) readDirection() {
	d, said := r.from, r.from.said(r.cells)
	// Only a bank's statement has a running balance.
	r.directed = said != 0 || d.flow != unstated || d.has(colBalance)
	if said == 0 || r.amount.Value == "0" {
		return
	}
	usual := r.amount.Negative == (said == outward)
	alike, unlike := d.signs[signing{said, r.amount.Negative}], d.signs[signing{said, !r.amount.Negative}]
	switch {
	case hasValue(r.cells[colAmount]) && hasValue(r.cells[colCredit]):
		r.cells[colDoubt] = "the row has both a debit and a credit"
	case r.cells[colDirection] != "" && wayOf(r.cells[colDirection]) == -said,
		d.flow == signed && !usual,
		// Files differ in how they sign a debit, but each keeps to one rule.
		unlike > alike || unlike == alike && !usual:
		r.cells[colDoubt] = "the row's sign and its direction disagree"
	}
	if d.flow != signed {
		r.amount.Negative = said == outward
	}
}

func (r *row) way() way {
	if r.amount.Negative {
		return outward
	}
	return inward
}

// expected returns the way that a row for a payment should go, or 0 if either will do.
//
// The log does not say which way a payment went. At a bank it is taken to have gone
// out, so that money which came in cannot pass for it.
func (t *TieOut) expected(c *claim, r *row) way {
	d := r.from
	switch {
	case d.flow == collected && !chargeTypes[r.kind] && !refundTypes[r.kind]:
		return 0
	case d.flow == collected && (c.Refund || refundTypes[r.kind]):
		return outward
	case d.flow == collected:
		return inward
	case r.directed || t.direction != 0 && d.hasNegatives():
		return t.wayAtBank(c)
	case !d.hasNegatives() || c.Refund && (c.Reverses == "" || d.tied == 0):
		return 0
	}
	// Nothing says what the sign means, but payments must agree with each other.
	usual := inward
	if 2*d.negative >= d.tied {
		usual = outward
	}
	if c.Refund {
		return -usual
	}
	return usual
}

func (t *TieOut) wayAtBank(c *claim) way {
	switch {
	case c.Reverses != "":
		return -cmp.Or(t.direction, t.originals[c.Reverses].way, outward)
	case c.Refund:
		return outward
	}
	return cmp.Or(t.direction, c.Way, outward)
}

func (t *TieOut) checkDirection(p *pair) {
	c, r, d := p.claim, p.row, p.row.from
	switch want := t.expected(c, r); {
	case r.amount.Value == "0":
	case want == -r.way():
		p.problem("the statement shows it going the other way")
		if r.directed && d.flow != collected && want == outward && t.direction == 0 {
			by := cmp.Or(d.heading(colCredit), d.heading(colDirection), d.heading(colAmount))
			p.hint = fmt.Sprintf("%s shows money in (see %.40q), and payments are taken to go out: if the log's came in, give --direction in", d.name, by)
		}
	case !c.Refund && refundTypes[r.kind] && d.provider == "":
		p.problem("the statement shows a refund")
	case want == inward && !r.directed && !c.Refund && t.direction == 0:
		t.tally.hint(d.name + " shows the payments as positive, and other rows as negative: if they should have gone out, give --direction out")
	}
}
