package statement

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"github.com/counterfoil/counterfoil/internal/money"
)

// A Total adds up the rows and the payments of one currency that had one result, or
// under the result "total" all of them. Amounts are in major units, such as "-42.50".
type Total struct {
	Currency   string `json:"currency"`
	Result     string `json:"result"`
	Rows       int    `json:"rows"`
	Statement  string `json:"statement"`
	Payments   int    `json:"payments"`
	Log        string `json:"log"`
	Difference string `json:"difference"` // the statement less the log
}

// mostCurrencies bounds the memory for a file whose currency column holds anything.
const mostCurrencies = 250

// unitIn returns the key under which to add up an amount.
func unitIn[V any](sums map[string]V, n money.Number) string {
	if _, seen := sums[n.Unit]; !seen && len(sums) >= mostCurrencies {
		return "(others)"
	}
	return n.Unit
}

type sides struct {
	rows, payments int
	statement, log big.Rat
}

// totals is by currency, then by result.
type totals map[string]map[result]*sides

const all result = "total"

func (t totals) of(r result, n money.Number) []*sides {
	unit := unitIn(t, n)
	if t[unit] == nil {
		t[unit] = map[result]*sides{all: {}}
	}
	if t[unit][r] == nil {
		t[unit][r] = new(sides)
	}
	return []*sides{t[unit][r], t[unit][all]}
}

func (t totals) addRow(r result, n money.Number) {
	value := rational(n)
	for _, s := range t.of(r, n) {
		s.rows++
		s.statement.Add(&s.statement, value)
	}
}

func (t totals) addPayment(r result, n money.Number) {
	value := rational(n)
	for _, s := range t.of(r, n) {
		s.payments++
		s.log.Add(&s.log, value)
	}
}

func (t totals) list() []Total {
	list := []Total{}
	for _, unit := range slices.Sorted(maps.Keys(t)) {
		text := func(value *big.Rat) string { return plain(numberOf(value, unit)) }
		for _, r := range append(slices.Clone(results), all) {
			if s := t[unit][r]; s != nil {
				list = append(list, Total{unit, string(r), s.rows, text(&s.statement), s.payments, text(&s.log), text(new(big.Rat).Sub(&s.statement, &s.log))})
			}
		}
	}
	return list
}

// An Aside is the rows of one statement, or the payments, that were not compared for one reason.
type Aside struct {
	Reason string `json:"reason"`
	File   string `json:"file,omitzero"` // if there are several
	Count  int    `json:"count"`
	// Sums keeps positive and negative amounts apart, so that one cannot hide the other.
	Sums  []Sum    `json:"sums"`
	Lines []int    `json:"lines,omitzero"`
	Refs  []string `json:"action_refs,omitzero"`

	sums map[string]*[2]big.Rat // by currency: the positive and the negative
}

// A Sum is an amount in major units.
type Sum struct {
	Amount   string `json:"amount"`
	Currency string `json:"currency"`
	shown    string
}

// aside counts an amount as set aside.
func (t *Tally) aside(reason, file string, n money.Number) *Aside {
	t.SetAside[reason]++
	a := t.asides[[2]string{reason, file}]
	if a == nil {
		a = &Aside{Reason: reason, File: file, Sums: []Sum{}, sums: map[string]*[2]big.Rat{}}
		t.asides[[2]string{reason, file}], t.Asides = a, append(t.Asides, a)
	}
	unit, value := unitIn(a.sums, n), rational(n)
	if a.Count++; a.sums[unit] == nil {
		a.sums[unit] = new([2]big.Rat)
	}
	sum := &a.sums[unit][max(0, -value.Sign())]
	sum.Add(sum, value)
	return a
}

func (t *Tally) addUp() {
	t.Totals = t.totals.list()
	slices.SortStableFunc(t.Asides, func(a, b *Aside) int { return cmp.Compare(a.Reason, b.Reason) })
	for _, a := range t.Asides {
		slices.Sort(a.Lines)
		for _, unit := range slices.Sorted(maps.Keys(a.sums)) {
			for i := range a.sums[unit] {
				if n := numberOf(&a.sums[unit][i], unit); n.Value != "0" {
					a.Sums = append(a.Sums, Sum{plain(n), unit, show(n)})
				}
			}
		}
	}
}
