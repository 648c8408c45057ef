package money

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// Sums are amounts in minor units, by the [Canonical] spelling of their currency.
type Sums map[string]string

// Add adds an amount, which may be below zero. A sum of zero has no entry.
func (s Sums) Add(amount, currency string) {
	n, ok := new(big.Int).SetString(amount, 10)
	if !ok {
		return
	}
	currency = Canonical(currency)
	sum, _ := new(big.Int).SetString(cmp.Or(s[currency], "0"), 10)
	if s[currency] = sum.Add(sum, n).String(); sum.Sign() == 0 {
		delete(s, currency)
	}
}

// Money returns each sum as people read it, in order of currency. Where one symbol
// is there on two networks, each sum names its own.
func (s Sums) Money() (amounts []string) {
	networks := map[string]int{}
	for currency := range s {
		if t, known := tokenOf(currency); known {
			networks[t.unit()]++
		}
	}
	for _, currency := range slices.Sorted(maps.Keys(s)) {
		amount := Format(s[currency], currency)
		if t, _ := tokenOf(currency); networks[t.unit()] > 1 {
			amount += " on " + t.network
		}
		amounts = append(amounts, amount)
	}
	return amounts
}

func (s Sums) String() string { return strings.Join(s.Money(), " + ") }
