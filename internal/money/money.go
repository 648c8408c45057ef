// Package money shows amounts as people read them.
package money

import (
	"slices"
	"strings"

	"golang.org/x/text/currency"
)

// symbols has only those that few readers would take for another currency.
var symbols = map[string]string{"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}

// hundredths are the currencies that ISO 4217 divides by 100, but which the
// currency package (from CLDR) shows whole or does not know.
var hundredths = strings.Fields(`AFN ALL AMD COP GYD IDR IRR KPW LAK LBP MGA MMK MNT MRU MUR
	PKR RSD SLE SLL SOS SYP TZS UZS VED VES XCG YER ZWG`)

// Format returns an amount in minor units as "$42.00", "¥500" or "1,250.00 CHF".
// Where the size of a unit is not known, as with a token, the amount is left in
// its units. No amount gives "". The currency is not made safe for a terminal.
func Format(amount, code string) string {
	if amount == "" {
		return ""
	}
	places, known := decimals(code)
	if !known || strings.Trim(amount, "0123456789") != "" {
		return strings.TrimSuffix(amount+" units of "+code, " of ")
	}
	amount = strings.Repeat("0", max(0, places+1-len(amount))) + amount
	point := len(amount) - places
	number := grouped(amount[:point])
	if places > 0 {
		number += "." + amount[point:]
	}
	code = strings.ToUpper(code)
	if symbol, ok := symbols[code]; ok {
		return symbol + number
	}
	return number + " " + code
}

// decimals returns the number of places in a currency's ISO 4217 minor unit.
func decimals(code string) (places int, known bool) {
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

func grouped(digits string) string {
	var b strings.Builder
	for i := range len(digits) {
		if i > 0 && (len(digits)-i)%3 == 0 {
			b.WriteByte(',')
		}
		b.WriteByte(digits[i])
	}
	return b.String()
}
