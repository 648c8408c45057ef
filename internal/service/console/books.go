package console

import (
	"maps"
	"math/big"
	"strings"
	"time"
	"unique"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxCurrencies bounds a page of totals, as it does the verifier's report.
const maxCurrencies = 200

// books add up payments by [statement.Dated.Moved], as the report and the tables do. The
// store's own totals will not serve: they count a refund as spent, on the day of its first claim.
type books struct {
	all        figures
	days       map[int64]*figures
	agents     map[string]*figures
	refunds    map[string]money.Sums // by each mandate that they drew on
	currencies map[string]bool
	overflowed bool // there were too many currencies

	entered map[int64]payment    // by the action's seq, to take back when it changes
	retried map[string]time.Time // the last attempt of each action that had several
}

// figures are sums of payments that succeeded. Prevented is what their replays would have paid again.
type figures struct{ Paid, Refunded, Prevented money.Sums }

// A payment is what one action adds to the books.
type payment struct {
	agent, amount, currency unique.Handle[string]
	day, replays            int64
	// refund, for one, lists the mandates that it drew on.
	refund *[]string
}

func newBooks() books {
	return books{days: map[int64]*figures{}, agents: map[string]*figures{}, refunds: map[string]money.Sums{},
		currencies: map[string]bool{}, entered: map[int64]payment{}, retried: map[string]time.Time{}}
}

func dayOf(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

func (b *books) noteRetry(r *receipt.Receipt) {
	if r.Attempt > 1 {
		b.retried[strings.Clone(r.Ref)] = r.Time
	}
}

// enter replaces what an action had added with what it adds now.
func (b *books) enter(a *receipt.Action) {
	if old, found := b.entered[a.Seq]; found {
		b.post(old, "-")
		delete(b.entered, a.Seq)
	}
	dated := statement.Date(a, b.retried[a.Ref])
	amount, currency := dated.Moved()
	if amount == "" {
		return
	}
	if !b.currencies[currency] && len(b.currencies) == maxCurrencies {
		b.overflowed = true
		return
	}
	p := payment{unique.Make(a.Intent.Agent), unique.Make(amount), unique.Make(currency), dayOf(dated.Time), a.Replays, nil}
	if dated.Refund() {
		p.refund = new(mandatesOf(a.Grant))
	}
	b.currencies[p.currency.Value()], b.entered[a.Seq] = true, p
	b.post(p, "")
}

// mandatesOf returns the mandate in a grant, if there is one, and then its ancestors.
func mandatesOf(g *receipt.Grant) (ids []string) {
	if g == nil {
		return nil
	}
	if ids = []string{strings.Clone(g.Mandate)}; g.Ancestors != nil {
		for _, above := range *g.Ancestors {
			ids = append(ids, strings.Clone(above.Mandate))
		}
	}
	return ids
}

// post adds a payment or, with the sign "-", takes it away.
func (b *books) post(p payment, sign string) {
	amount, currency := sign+p.amount.Value(), p.currency.Value()
	for _, f := range []*figures{&b.all, figuresIn(b.days, p.day), figuresIn(b.agents, p.agent.Value())} {
		if p.refund != nil {
			f.Refunded = plus(f.Refunded, amount, currency)
			continue
		}
		if f.Paid = plus(f.Paid, amount, currency); p.replays > 0 {
			f.Prevented = plus(f.Prevented, new(big.Int).Mul(money.Int(amount), big.NewInt(p.replays)).String(), currency)
		}
	}
	if p.refund != nil {
		for _, id := range *p.refund {
			b.refunds[id] = plus(b.refunds[id], amount, currency)
		}
	}
}

func figuresIn[K comparable](all map[K]*figures, key K) *figures {
	if all[key] == nil {
		all[key] = &figures{}
	}
	return all[key]
}

// plus makes a map only when it is needed, as most of a million agents have no refunds.
func plus(sums money.Sums, amount, currency string) money.Sums {
	if sums == nil {
		sums = money.Sums{}
	}
	sums.Add(amount, currency)
	return sums
}

// clone also takes nil, for nothing paid.
func (f *figures) clone() figures {
	if f == nil {
		return figures{}
	}
	return figures{maps.Clone(f.Paid), maps.Clone(f.Refunded), maps.Clone(f.Prevented)}
}
