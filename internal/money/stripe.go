package money

import "strings"

// stripeDecimals are the currencies whose smallest unit at Stripe is not ISO 4217's.
var stripeDecimals = map[string]int{"ISK": 2, "UGX": 2, "MGA": 0}

// StripeDecimals returns the number of places in the unit that Stripe's API counts in.
func StripeDecimals(code string) (places int, known bool) {
	if places, differs := stripeDecimals[strings.ToUpper(code)]; differs {
		return places, true
	}
	return Decimals(code)
}

// FromStripe converts an amount of Stripe's API to ISO 4217 minor units: 500000 ISK
// at Stripe is 5000. It is not ok if the amount is no whole number of those units.
func FromStripe(amount, code string) (minor string, ok bool) {
	from, _ := StripeDecimals(code)
	to, _ := Decimals(code)
	return Shift(amount, to-from)
}
