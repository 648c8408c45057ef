package money

import (
	"slices"
	"strings"
)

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

// Shift multiplies a plain decimal number, such as "42.50", by ten to the power of
// places. It is not ok unless the result is a whole number, and not negative.
func Shift(number string, places int) (whole string, ok bool) {
	before, after, pointed := strings.Cut(number, ".")
	digits := before + after
	if before == "" || pointed && after == "" || slices.ContainsFunc([]rune(digits), func(c rune) bool { return !isDigit(c) }) {
		return "", false
	}
	if places -= len(after); places >= 0 {
		digits += strings.Repeat("0", places)
	} else if cut := max(0, len(digits)+places); strings.Trim(digits[cut:], "0") == "" {
		digits = digits[:cut]
	} else {
		return "", false
	}
	if digits = strings.TrimLeft(digits, "0"); digits == "" {
		return "0", true
	}
	return digits, true
}
