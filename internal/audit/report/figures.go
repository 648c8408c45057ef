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

// Figures add up actions. The zero value is ready to use. The exported members are for the template.
type Figures struct {
	Actions, Succeeded, Failed, Open, Disputed int64
	Prevented, Replayed, Refused               int64             // replays, actions that had any, and refusals
	Repeated                                   []statement.Dated // the most replayed first
	OpenList, DisputedList                     []statement.Dated // the oldest

	currencies map[string]*spend
	uncounted  int64 // payments in currencies past the limit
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
	if f.currencies == nil {
		f.currencies = map[string]*spend{}
	}
	f.Actions++
	f.Refused += a.Refusals
	if a.Replays > 0 {
		f.Prevented, f.Replayed = f.Prevented+a.Replays, f.Replayed+1
		f.Repeated = append(f.Repeated, a)
		slices.SortStableFunc(f.Repeated, func(x, y statement.Dated) int { return cmp.Compare(y.Replays, x.Replays) })
		f.Repeated = f.Repeated[:min(len(f.Repeated), maxRepeated)]
	}
	switch a.State {
	case receipt.Succeeded:
		if f.Succeeded++; a.Intent.Payment != nil {
			f.addPayment(a)
		}
	case receipt.Failed:
		f.Failed++
	case receipt.Disputed:
		f.Disputed, f.DisputedList = f.Disputed+1, firstOf(append(f.DisputedList, a))
	case receipt.Pending, receipt.Unknown:
		f.Open, f.OpenList = f.Open+1, firstOf(append(f.OpenList, a))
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
