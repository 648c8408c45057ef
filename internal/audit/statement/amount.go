package statement

import (
	"cmp"
	"math/big"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/money"
)

// A sum is an amount of the log, in minor units.
type sum struct{ Minor, Currency string }

func (s sum) String() string { return money.Format(s.Minor, s.Currency) }

func (s sum) number() money.Number {
	return money.Number{Value: money.Trim(money.Major(s.Minor, s.Currency)), Unit: strings.ToUpper(s.Currency)}
}

// equals ignores the sign.
func (s sum) equals(n money.Number) bool {
	ours := s.number()
	return s.Minor != "" && ours.Value == n.Value && ours.Unit == n.Unit
}

func rational(n money.Number) *big.Rat {
	value, _ := new(big.Rat).SetString(cmp.Or(n.Value, "0"))
	if n.Negative {
		value.Neg(value)
	}
	return value
}

func numberOf(value *big.Rat, unit string) money.Number {
	places, _ := value.FloatPrec()
	return money.Number{Value: new(big.Rat).Abs(value).FloatString(places), Negative: value.Sign() < 0, Unit: unit}
}

// standsFor reports whether a statement's unit, which may be a sign or nothing, can mean a currency.
func standsFor(unit, currency string) bool {
	const longestSign = 5
	_, known := money.Decimals(currency)
	otherToken := !known && len(currency) <= longestSign && len(unit) >= 3
	return strings.EqualFold(unit, currency) || len(unit) <= longestSign && !otherToken && money.Denotes(unit, currency)
}

// major returns one of a row's amounts in major units, and in a currency if its own unit allows.
func (t *TieOut) major(r *row, n money.Number, currency string) money.Number {
	if currency != "" && standsFor(n.Unit, currency) {
		n.Unit = strings.ToUpper(currency)
	}
	if !r.from.has(colMinor) || n.Value == "" {
		return n
	}
	places, _ := money.Decimals(n.Unit)
	if t.atStripe(r) {
		places, _ = money.StripeDecimals(n.Unit)
	}
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil)
	value := rational(n)
	return numberOf(value.Quo(value, new(big.Rat).SetInt(unit)), n.Unit)
}

func (t *TieOut) atStripe(r *row) bool {
	names := t.opts.Providers
	return r.from.provider == "stripe" || stripeID().MatchString(r.cells[colID]) && len(names) == 0 ||
		len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !strings.Contains(strings.ToLower(name), "stripe") })
}

// price settles a row's amount. One with no currency gets that of its payment, or else
// the one that all the statement's payments have.
func (t *TieOut) price(r *row, currency string) {
	if currency == "" && len(r.from.currencies) == 1 {
		currency = r.from.currencies[0]
	}
	if !r.priced {
		r.amount, r.priced = t.major(r, r.amount, currency), true
	}
}

// plain writes an amount for a program or a spreadsheet: -1200.50.
func plain(n money.Number) string {
	if n.Value == "" {
		return ""
	}
	places, known := money.Decimals(n.Unit)
	whole, fraction, _ := strings.Cut(n.Value, ".")
	if !known && fraction != "" {
		places = 2
	}
	if n.Negative && n.Value != "0" {
		whole = "-" + whole
	}
	return strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(0, places-len(fraction))), ".")
}

// show writes a statement's amount as the log's are written, if its currency allows.
func show(n money.Number) string {
	places, known := money.Decimals(n.Unit)
	minor, whole := money.Shift(n.Value, places)
	switch {
	case !known || !whole:
		return strings.TrimSpace(plain(n) + " " + n.Unit)
	case n.Negative && minor != "0":
		minor = "-" + minor
	}
	return money.Format(minor, n.Unit)
}
