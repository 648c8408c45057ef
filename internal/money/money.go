// Package money shows amounts as people read them, and reads them as people write them.
package money

import (
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/currency"
)

// symbols has only those that few readers would take for another currency.
var symbols = map[string]string{"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}

// hundredths are the currencies that ISO 4217 divides by 100, but which the
// currency package (from CLDR) shows whole or does not know.
var hundredths = strings.Fields(`AFN ALL AMD COP GYD IDR IRR KPW LAK LBP MGA MMK MNT MRU MUR
	PKR RSD SLE SLL SOS SYP TZS UZS VED VES XCG YER ZWG`)

// Format returns an amount in minor units as "$42.00", "¥500", "1,250.00 CHF" or
// "56.10 USDC". Where the size of a unit is not known, the amount is left in
// its units. No amount gives "". The currency is not made safe for a terminal.
func Format(amount, code string) string {
	if amount == "" {
		return ""
	}
	if rest, below := strings.CutPrefix(amount, "-"); below && rest != "" && rest[0] != '-' { // as an overdrawn budget is
		return "-" + Format(rest, code)
	}
	if _, known := Decimals(code); !known || strings.Trim(amount, "0123456789") != "" {
		return strings.TrimSuffix(amount+" units of "+code, " of ")
	}
	whole, fraction, _ := strings.Cut(Major(amount, code), ".")
	number := strings.TrimSuffix(Grouped(whole)+"."+fraction, ".")
	if t, known := tokenOf(code); known {
		return number + " " + t.unit()
	}
	code = strings.ToUpper(code)
	if symbol, ok := symbols[code]; ok {
		return symbol + number
	}
	return number + " " + code
}

// Major returns an amount in minor units as a plain, exact number of major
// units: "42.00". Where the size of a unit is not known, it stays as it is.
func Major(amount, code string) string {
	places, _ := Decimals(code)
	major := Point(amount, places)
	if _, isToken := tokenOf(code); isToken && amount != "" { // its many places are mostly zeros
		cents := len(major) - places + 2
		return major[:cents] + strings.TrimRight(major[cents:], "0")
	}
	return major
}

// Point writes a whole number with its last digits as decimals: 5 with two places is "0.05".
func Point(amount string, places int) string {
	if places == 0 || amount == "" {
		return amount
	}
	amount = strings.Repeat("0", max(0, places+1-len(amount))) + amount
	return amount[:len(amount)-places] + "." + amount[len(amount)-places:]
}

// Decimals returns the number of places in a currency's ISO 4217 minor unit, or in
// the smallest unit of a well-known token that is named by its CAIP-19 id.
func Decimals(code string) (places int, known bool) {
	if t, known := tokenOf(code); known {
		return t.places, true
	}
	if places, ok := knownPlaces.Load(code); ok {
		return places.(int), true
	}
	if places, known = isoDecimals(code); known {
		knownPlaces.Store(strings.Clone(code), places)
	}
	return places, known
}

// knownPlaces spares a long table the search in each row. Only real codes get in, so it stays small.
var knownPlaces sync.Map

func isoDecimals(code string) (places int, known bool) {
	switch code = strings.ToUpper(code); {
	case slices.Contains(hundredths, code):
		return 2, true
	case code == "IQD":
		return 3, true
	}
	unit, err := currency.ParseISO(code)
	if err != nil || code[0] == 'X' && !slices.Contains([]string{"XAF", "XCD", "XOF", "XPF"}, code) {
		return 0, false // metals and test codes have no minor unit
	}
	places, _ = currency.Standard.Rounding(unit)
	return places, true
}

// Grouped puts a comma between thousands.
func Grouped(digits string) string {
	var b strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%3 == 0 {
			b.WriteByte(',')
		}
		b.WriteByte(digits[i])
	}
	return b.String()
}
