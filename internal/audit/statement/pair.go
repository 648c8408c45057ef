package statement

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// A pair is a payment and its row. It is matched only if nothing in the row says otherwise.
type pair struct {
	claim *claim
	row   *row
	rows  []*row // that row first, and any others that name the payment
	// logged is the one of the log's amounts that the row was compared with.
	logged   sum
	problems []string
	late     bool   // the row is dated too long after the payment, and has no other problem
	hint     string // a cause of a problem that would be no fault of the payment
}

func (p *pair) problem(text string) { p.problems = append(p.problems, text) }

func (p *pair) differs(what string, log, statement any) {
	p.problem(fmt.Sprintf("%s%v in the log, %v in the statement", what, log, statement))
}

func (t *TieOut) compare(p *pair) (result, error) {
	if n := t.claimed[p.row.number]; len(p.rows) == 1 && n > 1 {
		p.problem(fmt.Sprintf("one row for %d payments", n))
		return duplicated, nil
	} else if len(p.rows) > 1 {
		return p.compareSeveral(), nil
	}
	parts, err := t.find(partKeys(p.row.cells.ids()...)...)
	if err != nil {
		return differing, err
	}
	t.checkStatus(p)
	t.checkAmount(p, parts)
	t.checkDirection(p)
	t.checkPayee(p)
	p.checkID()
	if err = cmp.Or(t.checkDate(p), t.checkLaterFailure(p)); p.problems != nil {
		p.late = p.late && len(p.problems) == 1
		return differing, err
	}
	return matched, err
}

// compareSeveral tells a payment that came back from one that was made twice.
func (p *pair) compareSeveral() result {
	var files []string
	for _, r := range p.rows {
		if r.status == undone || r.undoes(p.claim) || r.way() != p.row.way() {
			p.problem(strings.TrimSuffix(fmt.Sprintf("line %d undoes it: %s", r.line, strings.TrimSpace(r.cells[colType]+" "+r.cells[colStatus])), ": "))
			return differing
		}
		files = slices.Compact(append(files, r.from.name))
	}
	if p.problem(fmt.Sprintf("%d rows for one payment", len(p.rows))); len(files) > 1 {
		p.problem("they are in " + strings.Join(files, " and "))
		p.hint = "if two statements of one account overlap, download them for days that do not"
	}
	return duplicated
}

// undoes reports whether the row's type says that money came back, other than by this refund.
func (r *row) undoes(c *claim) bool {
	return failureType().MatchString(r.kind) || !c.Refund && returnType().MatchString(r.kind)
}

func (t *TieOut) checkStatus(p *pair) {
	c, r := p.claim, p.row
	status, word := r.status, cmp.Or(r.cells[colStatus], "paid")
	// A payment that is marked as refunded was paid, if the log has the refunds.
	if refunds := t.refunded[c.Ref]; status == refunded || status == partRefunded {
		if c.Refund || refundTypes[r.kind] || r.refunded.Value != "" || refunds != nil && (refunds.String() == c.Amount.Minor) == (status == refunded) {
			status = moved
		}
	}
	switch underWay := c.State == receipt.Pending || c.State == receipt.Unknown; {
	case status == unfamiliar:
		p.differs("", c.State, fmt.Sprintf("the unknown status %.40q", word))
		p.hint = "a status that is not known is never read as paid: if it means that, give --paid STATUS"
	case status == moved && c.State == receipt.Succeeded, status == open && underWay:
	default:
		p.differs("", c.State, word)
	}
	if r.undoes(c) || !c.ForFee && (r.beside() || mentionsFee(r.cells[colType])) {
		p.problem(fmt.Sprintf("the row is of the type %.60s", r.cells[colType]))
	}
	for word := range strings.FieldsFuncSeq(r.cells[colID]+" "+r.cells[colText], separates) {
		if statuses[fold(word)] == undone && !c.Refund && !r.from.leftOut(colStatus) {
			p.problem("its description says " + word)
			break
		}
	}
	if doubt := r.cells[colDoubt]; doubt != "" {
		p.problem(doubt)
	}
}

// checkLaterFailure looks for a row that cancels the one that was paid. An earlier
// failure was only an attempt.
func (t *TieOut) checkLaterFailure(p *pair) error {
	void, err := t.load(p.claim.Void...)
	for _, r := range void {
		paid, _ := p.row.times() // checkDate reports the error
		failed, err := r.times()
		if err != nil {
			return err
		}
		if r.cells[colStatus] != memo && len(paid) > 0 && len(failed) > 0 && failed[0].After(paid[0]) {
			p.problem(fmt.Sprintf("line %d later shows it as %.40s", r.line, r.cells[colStatus]))
		}
	}
	return err
}

// checkAmount compares the amount, the fee and the refunded total. Parts are the rows
// that name this one as their payment.
func (t *TieOut) checkAmount(p *pair, parts []*row) {
	c, r := p.claim, p.row
	t.chooseAmount(p)
	net, fee := rational(r.amount), t.major(r, r.fee, c.Fee.Currency)
	for _, part := range parts {
		if t.price(part, r.amount.Unit); part.kind == partialCapture && t.claimed[part.number] == 0 && part.amount.Unit == r.amount.Unit {
			t.claimed[part.number]++
			p.rows = append(p.rows, part)
			net.Add(net, rational(part.amount))
			if fee.Value != "" {
				fee = numberOf(new(big.Rat).Add(rational(fee), rational(t.major(part, part.fee, fee.Unit))), fee.Unit)
			}
		}
	}
	amount := numberOf(net, r.amount.Unit)
	if !p.logged.equals(amount) && !p.includesFee(parts, fee) {
		p.differs("", p.logged, show(amount))
	}
	if c.Fee.Minor != "" && fee.Value != "" && fee.Unit == strings.ToUpper(c.Fee.Currency) && !c.Fee.equals(fee) {
		p.differs("a fee of ", c.Fee, show(fee))
	}
	ours, theirs := sum{cmp.Or(t.refunded[c.Ref], new(big.Int)).String(), c.Amount.Currency}, t.major(r, r.refunded, c.Amount.Currency)
	if theirs.Value != "" && theirs.Unit == strings.ToUpper(ours.Currency) && !ours.equals(theirs) {
		p.differs("refunds of ", ours, show(theirs))
	}
}

// chooseAmount picks the amounts to compare, where an exchange gave either side two.
func (t *TieOut) chooseAmount(p *pair) {
	c, r := p.claim, p.row
	logged := []sum{c.Amount, c.Converted}
	// A log of release 0.1 may hold Stripe's own units, if Stripe has confirmed that number.
	if minor, ok := money.FromStripe(c.Amount.Minor, c.Amount.Currency); ok && c.Reconciled && t.atStripe(r) {
		logged = append(logged, sum{minor, c.Amount.Currency})
	}
	r.other.Negative = r.amount.Negative
	for _, theirs := range []money.Number{r.amount, r.other} {
		for _, ours := range logged {
			if n := t.major(r, theirs, ours.Currency); ours.equals(n) {
				p.logged, r.amount, r.priced = ours, n, true
				return
			}
		}
	}
	t.price(r, c.Amount.Currency)
}

// includesFee reports whether a row of Wise's is the payment and its fee together, as
// it is when the fee has no row of its own.
func (p *pair) includesFee(parts []*row, fee money.Number) bool {
	r := p.row
	fee.Negative = false
	return r.from.provider == "wise" && r.from.flow == signed && len(parts) == 0 && r.amount.Negative && fee.Unit == r.amount.Unit &&
		p.logged.equals(numberOf(new(big.Rat).Add(rational(r.amount), rational(fee)), fee.Unit))
}

// checkID is for a row that was found by its action_ref, and may have another id than the log.
func (p *pair) checkID() {
	c, r := p.claim, p.row
	if c.ProviderID == "" || r.cells[colRef] == "" || slices.Contains(r.from.keys(r.cells), key(c.ProviderID)) {
		return
	}
	// Stripe knows one payment by several kinds of id.
	kind, _, _ := strings.Cut(c.ProviderID, "_")
	for _, id := range r.cells.ids() {
		if (r.from.provider != "stripe" || strings.HasPrefix(id, kind+"_")) && !strings.HasPrefix(id, "0x") {
			p.differs("the id ", c.ProviderID, id)
			return
		}
	}
}
