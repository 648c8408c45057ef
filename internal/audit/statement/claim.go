package statement

import (
	"cmp"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A claim is what is kept of a payment, as JSON, until the whole log has been seen.
type claim struct {
	Ref, ProviderID, Provider, Agent, Scope string
	Reverses                                string
	Payees                                  []string // authorized and confirmed
	State                                   receipt.Status
	ForFee                                  bool // the payment is itself of a fee
	Carried                                 bool // from an earlier period: see TieOut.carries
	Refund, Reconciled                      bool
	Way                                     way // if its type says
	Amount, Converted, Fee                  sum
	// Earliest is when it was first allowed, and Time dates it. OddTime is a time that
	// was confirmed for it, and that cannot be right by the log's clock.
	Earliest, Time, OddTime time.Time
	// Rows and Void number the statements' rows that name the payment. Those in Rows
	// moved money, or may yet; those in Void did not.
	Rows, Void []int
}

// An original is what a refund needs to know of the payment that it reverses.
type original struct {
	way way
	ids []string
}

// These words in an action's type leave no doubt of its direction. "Charge" does: an
// agent may charge a customer, or the firm's own card.
var (
	refundAction  = text.Pattern(`(?i)(^|[^a-z])refunds?($|[^a-z])`)
	captureAction = text.Pattern(`(?i)(^|[^a-z])captures?($|[^a-z])`)
)

func newClaim(p Dated) *claim {
	c := &claim{
		Ref: p.Ref, ProviderID: p.ProviderID, Provider: p.Intent.Payment.Provider, Agent: p.Intent.Agent, Scope: p.Intent.Scope,
		Reverses: p.Intent.Reverses, State: p.State, Reconciled: p.Matched, Earliest: rules.Earliest(p.Action), Time: p.Time,
		Refund: p.Refund() || refundID().MatchString(p.ProviderID) || refundAction().MatchString(p.Intent.Type),
		ForFee: mentionsFee(p.Intent.Type + " " + p.Intent.Scope),
		Payees: slices.Compact(lines(p.Intent.Payment.Payee + "\n" + p.Confirmed.Payee)),
		Fee:    sum{p.Confirmed.Fee, p.feeCurrency()}, Converted: sum{p.Confirmed.ConvertedAmount, p.Confirmed.ConvertedCurrency},
	}
	c.Amount.Minor, c.Amount.Currency = p.Money()
	if captureAction().MatchString(p.Intent.Type) {
		c.Way = inward
	}
	if at := p.Confirmed.Time; !at.IsZero() && (c.Earliest.Sub(at) > day || at.Sub(p.Time) > day) {
		c.OddTime = at
	}
	return c
}

// counts reports whether a payment belongs to the period. One with an odd time belongs to the
// periods of both its times, so that neither overlooks it.
func (c *claim) counts(period Period) bool {
	return period.Holds(c.Time) || !c.OddTime.IsZero() && period.Holds(c.OddTime)
}

const mostProviders = 10_000

// Add offers a payment. All must be offered, in the period or not: a payment made
// a second before the period explains a row dated a second into it.
func (t *TieOut) Add(p Dated) {
	c := newClaim(p)
	c.Carried = !c.counts(t.opts.Period) && t.carries(p)
	if name := strings.ToLower(c.Provider); name != "" && len(t.opts.Providers) > 0 && (len(t.providers) < mostProviders || t.isGiven(name)) {
		t.providers[strings.Clone(name)] = true
	}
	rows, err := t.tie(c, p.ProviderID, p.Confirmed.PaymentHash, p.Ref)
	if len(p.ReversedBy) > 0 {
		ids := []string{strings.Clone(p.ProviderID)}
		for _, r := range rows {
			ids = append(ids, r.cells.ids()...)
		}
		t.originals[strings.Clone(p.Ref)] = original{c.Way, ids}
	}
	if amount, ok := new(big.Int).SetString(c.Amount.Minor, 10); ok && p.Refund() && p.State == receipt.Succeeded {
		t.refunded[strings.Clone(c.Reverses)] = amount.Add(amount, cmp.Or(t.refunded[c.Reverses], new(big.Int)))
	}
	if len(rows) > 0 || p.State != receipt.Failed && (c.Refund || c.Carried || c.counts(t.opts.Period) || t.opts.Period.Holds(p.Created)) {
		kept, _ := json.Marshal(c) // the log's times are all within JSON's years
		t.claims.Add(string(kept))
	}
	t.err = cmp.Or(t.err, err)
}

// tie claims the rows that have one of a payment's ids.
func (t *TieOut) tie(c *claim, ids ...string) ([]*row, error) {
	var keys []string
	for _, id := range ids {
		if id != "" && id[0] != 0 {
			keys = append(keys, key(id))
		}
	}
	rows, err := t.find(keys...)
	rows = slices.DeleteFunc(rows, func(r *row) bool {
		if r.status == void {
			c.Void = append(c.Void, r.number)
		}
		return r.status == void
	})
	if slices.ContainsFunc(rows, func(r *row) bool { return !r.beside() }) {
		rows = slices.DeleteFunc(rows, (*row).beside)
	}
	for _, r := range rows {
		c.Rows = append(c.Rows, r.number)
		t.claimed[r.number]++
	}
	if len(rows) == 1 {
		rows[0].from.learn(c, rows[0])
	}
	return rows, err
}

// beside reports whether the row is of a type that may quote a payment without being it.
func (r *row) beside() bool { return r.own() && besideType().MatchString(r.kind) }

// learn notes the currency and the sign in which a statement shows a payment.
func (d *download) learn(c *claim, r *row) {
	if currency := strings.ToUpper(c.Amount.Currency); len(d.currencies) < 2 && !slices.Contains(d.currencies, currency) {
		d.currencies = append(d.currencies, strings.Clone(currency))
	}
	if !c.Refund && !r.directed {
		if d.tied++; r.amount.Negative {
			d.negative++
		}
	}
}

func (t *TieOut) isGiven(provider string) bool {
	return slices.ContainsFunc(t.opts.Providers, func(name string) bool { return strings.EqualFold(name, provider) })
}

// covers reports whether a statement should have a row for a payment.
func (t *TieOut) covers(d *download, c *claim) bool {
	from := func(name string) bool { return strings.Contains(strings.ToLower(name), d.provider) }
	switch {
	case c.Provider == "":
		return true
	// Among several, a provider's own download needs no --provider.
	case len(t.opts.Providers) > 0 && (!t.several || d.provider == "" || slices.ContainsFunc(t.opts.Providers, from)):
		return t.isGiven(c.Provider)
	}
	return from(c.Provider) || d.ids != nil && d.ids().MatchString(c.ProviderID)
}
