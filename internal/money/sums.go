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
	currency = Canonical(currency)
	if s[currency] = new(big.Int).Add(Int(s[currency]), Int(amount)).String(); s[currency] == "0" {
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

// Int reads an amount in minor units. One that is absent is zero.
func Int(amount string) *big.Int {
	if n, ok := new(big.Int).SetString(amount, 10); ok {
		return n
	}
	return new(big.Int)
}

// Less compares amounts that are not below zero, and have no leading zeros.
func Less(a, b string) bool {
	a, b = cmp.Or(a, "0"), cmp.Or(b, "0")
	return len(a) < len(b) || len(a) == len(b) && a < b
}

// Minus returns a - b.
func Minus(a, b string) string { return new(big.Int).Sub(Int(a), Int(b)).String() }
