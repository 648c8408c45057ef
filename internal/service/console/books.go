package console

import (
	"maps"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/format/packet"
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
	agents     table[figures]
	refunds    table[money.Sums] // by each mandate that they drew on
	currencies map[string]bool
	overflowed bool // there were too many currencies

	entered table[*payment]  // by the action's seq, to take back when it changes
	retried table[time.Time] // the last attempt of each action that had several
}

// figures are sums of payments that succeeded. Prevented is what their replays would have paid again.
type figures struct{ Paid, Refunded, Prevented money.Sums }

// A payment is what one action adds to the books.
type payment struct {
	Agent, Amount, Currency string
	Day, Replays            int64
	Refund                  bool
	Mandates                []string // that a refund drew on
}

func newBooks(s *scratch) books {
	return books{days: map[int64]*figures{}, agents: table[figures]{s, "a"}, refunds: table[money.Sums]{s, "b"},
		currencies: map[string]bool{}, entered: table[*payment]{s, "e"}, retried: table[time.Time]{s, "r"}}
}

func dayOf(t time.Time) int64 { return t.Unix() / (24 * 60 * 60) }

func (b *books) noteRetry(r *receipt.Receipt) {
	if r.Attempt > 1 {
		b.retried.put(r.Ref, r.Time)
	}
}

// enter replaces what an action had added with what it adds now.
func (b *books) enter(a *receipt.Action) {
	key := strconv.FormatInt(a.Seq, 36)
	if old := b.entered.get(key); old != nil {
		b.post(old, "-")
		b.entered.put(key, nil)
	}
	dated := statement.Date(a, b.retried.get(a.Ref))
	amount, currency := dated.Moved()
	if amount == "" {
		return
	}
	if !b.currencies[currency] && len(b.currencies) == maxCurrencies {
		b.overflowed = true
		return
	}
	p := &payment{a.Intent.Agent, amount, strings.Clone(currency), dayOf(dated.Time), a.Replays, dated.Refund(), nil}
	if p.Refund {
		p.Mandates = packet.Mandates(a.Grant)
	}
	b.currencies[p.Currency] = true
	b.entered.put(key, p)
	b.post(p, "")
}

// post adds a payment or, with the sign "-", takes it away.
func (b *books) post(p *payment, sign string) {
	amount, currency, agent := sign+p.Amount, p.Currency, b.agents.get(p.Agent)
	if b.days[p.Day] == nil {
		b.days[p.Day] = &figures{}
	}
	for _, f := range []*figures{&b.all, b.days[p.Day], &agent} {
		if p.Refund {
			f.Refunded = plus(f.Refunded, amount, currency)
			continue
		}
		if f.Paid = plus(f.Paid, amount, currency); p.Replays > 0 {
			f.Prevented = plus(f.Prevented, new(big.Int).Mul(money.Int(amount), big.NewInt(p.Replays)).String(), currency)
		}
	}
	b.agents.put(p.Agent, agent)
	for _, id := range p.Mandates {
		b.refunds.put(id, plus(b.refunds.get(id), amount, currency))
	}
}

// plus makes a map if there is none yet.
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
