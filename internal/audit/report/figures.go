// Package report writes the result of a verification as one HTML page.
package report

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/receipt"
)

// These bound the page, and the memory behind it, whatever the log holds.
const (
	maxCurrencies = 200
	maxAgents     = 2000 // told apart in one currency; later ones are counted together
	maxListed     = 50
	maxRepeated   = 10
)

// others stands for the agents that are not told apart. No agent's id is empty.
const others = ""

// Figures add up actions. The zero value is ready to use.
type Figures struct {
	states     map[receipt.Status]int64
	currencies map[string]*spend
	uncounted  int64 // payments in currencies past the limit

	replays, replayed, refusals int64
	repeated                    []statement.Dated // the most replayed first
	open, disputed              []statement.Dated // the oldest
}

// spend is the successful payments in one currency.
type spend struct {
	currency string
	total
	saved  big.Int // what the replays would have paid again
	agents map[string]*agentSpend
}

type total struct {
	payments       int64
	paid, refunded big.Int
}

type agentSpend struct {
	name string
	total
	days map[int64]*big.Int
}

func (t *total) add(amount *big.Int, refund bool) {
	if refund {
		t.refunded.Add(&t.refunded, amount)
		return
	}
	t.payments++
	t.paid.Add(&t.paid, amount)
}

// Add counts an action.
func (f *Figures) Add(a statement.Dated) {
	if f.states == nil {
		f.states, f.currencies = map[receipt.Status]int64{}, map[string]*spend{}
	}
	f.states[a.State]++
	f.refusals += a.Refusals
	if a.Replays > 0 {
		f.replays, f.replayed = f.replays+a.Replays, f.replayed+1
		f.repeated = append(f.repeated, a)
		slices.SortStableFunc(f.repeated, func(x, y statement.Dated) int { return cmp.Compare(y.Replays, x.Replays) })
		f.repeated = f.repeated[:min(len(f.repeated), maxRepeated)]
	}
	switch {
	case a.State == receipt.Succeeded && a.Intent.Payment != nil:
		f.addPayment(a)
	case a.State == receipt.Disputed && len(f.disputed) < maxListed:
		f.disputed = append(f.disputed, a)
	case (a.State == receipt.Pending || a.State == receipt.Unknown) && len(f.open) < maxListed:
		f.open = append(f.open, a)
	}
}

func (f *Figures) addPayment(a statement.Dated) {
	digits, currency := a.Moved()
	amount, ok := new(big.Int).SetString(digits, 10)
	s := f.currencies[currency]
	if !ok || s == nil && len(f.currencies) == maxCurrencies {
		f.uncounted++
		return
	}
	if s == nil {
		s = &spend{currency: currency, agents: map[string]*agentSpend{}}
		f.currencies[currency] = s
	}
	name := a.Intent.Agent
	if s.agents[name] == nil && len(s.agents) >= maxAgents {
		name = others
	}
	if s.agents[name] == nil {
		s.agents[name] = &agentSpend{name: name, days: map[int64]*big.Int{}}
	}
	agent := s.agents[name]
	s.add(amount, a.Refund())
	agent.add(amount, a.Refund())
	if !a.Refund() {
		addTo(agent.days, a.Time.Unix()/secondsPerDay, amount)
		s.saved.Add(&s.saved, amount.Mul(amount, big.NewInt(a.Replays)))
	}
}

func addTo(sums map[int64]*big.Int, key int64, amount *big.Int) {
	if sums[key] == nil {
		sums[key] = new(big.Int)
	}
	sums[key].Add(sums[key], amount)
}

// busiest returns the currencies, that with the most payments first.
func (f *Figures) busiest() []*spend {
	return slices.SortedFunc(maps.Values(f.currencies), func(a, b *spend) int {
		return cmp.Or(cmp.Compare(b.payments, a.payments), cmp.Compare(a.currency, b.currency))
	})
}

// top returns the n agents that paid most, and then one that stands for the rest.
func (s *spend) top(n int) (top []*agentSpend) {
	rest, used := &agentSpend{name: others, days: map[int64]*big.Int{}}, false
	for _, a := range slices.SortedFunc(maps.Values(s.agents), func(a, b *agentSpend) int {
		return cmp.Or(b.paid.Cmp(&a.paid), cmp.Compare(a.name, b.name))
	}) {
		if len(top) < n && a.name != others {
			top = append(top, a)
			continue
		}
		rest.payments, used = rest.payments+a.payments, true
		rest.paid.Add(&rest.paid, &a.paid)
		rest.refunded.Add(&rest.refunded, &a.refunded)
		for day, amount := range a.days {
			addTo(rest.days, day, amount)
		}
	}
	if used {
		top = append(top, rest)
	}
	return top
}
