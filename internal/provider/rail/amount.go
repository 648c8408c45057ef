package rail

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

const maxDigits = 40

// shift returns the power of ten that turns the provider's amounts into ISO 4217
// minor units. It is not ok for major units of a currency that is not known.
func (r *Rail) shift(currency string) (places int, ok bool) {
	iso, known := money.Decimals(currency)
	own, differs := r.Decimals[strings.ToUpper(currency)]
	switch {
	case r.Units == "major":
		return iso, known
	case differs:
		return iso - own, true
	case r.Units == "stripe":
		own, _ = money.StripeDecimals(currency)
		return iso - own, true
	}
	return 0, true
}

// sum adds amounts as the provider writes them, and returns ISO 4217 minor units.
func (r *Rail) sum(amounts []string, currency string) (*big.Int, error) {
	total := new(big.Int)
	places, known := r.shift(currency)
	for _, amount := range amounts {
		// A server may read 010 as eight, or round 42.5 cents.
		odd := len(amount) > maxDigits || len(amount) > 1 && amount[0] == '0' && amount[1] != '.' || r.Units != "major" && strings.Contains(amount, ".")
		minor, ok := money.Shift(amount, places)
		if !known || odd || !ok {
			return nil, fmt.Errorf("%.40q is not an amount of %.20s that can be paid", amount, currency)
		}
		total.Add(total, money.Int(minor))
	}
	return total, nil
}

// Spell writes ISO 4217 minor units as the provider does.
func (r *Rail) Spell(minor, currency string) (amount string, ok bool) {
	if r.Units == "major" {
		return money.Major(minor, currency), true
	}
	places, _ := r.shift(currency)
	return money.Shift(minor, -places)
}

// price sets the request's money.
func (q *Request) price() error {
	rt := q.route
	if q.Payment, q.Unpriced = nil, false; !rt.PaysWhen.holds(&q.scope) && (q.Object == "" || q.object != nil) {
		return nil
	}
	if q.Unpriced = rt.Unpriced || rt.Priced(); rt.PaysWhen != nil && q.Object != "" && q.object == nil {
		return nil // only the object can tell
	}
	amounts, less := q.texts(rt.Amount), []string(nil)
	for _, path := range slices.Concat(rt.Amount, rt.Plus) {
		if slices.ContainsFunc(walk(q.body, path), func(v any) bool { _, isObject := v.(members); return isObject || v == "" }) {
			return fmt.Errorf("the parameter %s is empty, or is no number", path)
		}
	}
	if q.Stated = len(amounts) > 0; !q.Stated {
		amounts, less = q.texts(rt.Default), q.texts(rt.Less)
	}
	currency, err := q.currency()
	if err != nil || rt.Unpriced || len(amounts) == 0 || currency == "" || q.lacksAnAmount() {
		return err
	}
	for _, source := range rt.Plus {
		amounts = append(amounts, q.texts(List{source})...)
	}
	total, err := q.total(amounts, currency)
	if total == nil {
		return err
	}
	gone, err := q.rail.sum(less, currency)
	if err != nil {
		return err
	}
	if total.Sub(total, gone).Sign() < 0 {
		total.SetInt64(0)
	}
	q.Payment, q.Unpriced = &receipt.Payment{Amount: total.String(), Currency: currency, Provider: q.rail.Name}, false
	if prepaid := q.texts(rt.Prepaid); len(prepaid) > 0 {
		if total, err = q.rail.sum(prepaid, currency); err == nil {
			q.Prior = &Prior{ID: q.subject, Amount: total.String(), Differs: rt.SetsAmount && total.String() != q.Payment.Amount}
		}
	}
	return err
}

// total is the sum of the amounts or, if the route has a quantity, what that many
// cost. It is nil if the request does not have one price and one quantity.
func (q *Request) total(amounts []string, currency string) (*big.Int, error) {
	if len(q.route.Quantity) == 0 {
		return q.rail.sum(amounts, currency)
	}
	quantities := q.texts(q.route.Quantity)
	if len(amounts) != 1 || len(quantities) != 1 {
		return nil, nil
	}
	const finest = 12 // decimal places in either factor
	places, known := q.rail.shift(currency)
	price, isPrice := money.Shift(amounts[0], places+finest)
	quantity, isQuantity := money.Shift(quantities[0], finest)
	if !known || !isPrice || !isQuantity || len(price)+len(quantity) > maxDigits+2*finest {
		return nil, fmt.Errorf("%.40q times %.40q is not an amount of %.20s that can be paid", quantities[0], amounts[0], currency)
	}
	product, factor := money.Int(price), money.Int(quantity)
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(2*finest), nil)
	whole, rest := new(big.Int).QuoRem(product.Mul(product, factor), unit, new(big.Int))
	return whole.Add(whole, big.NewInt(int64(rest.Sign()))), nil
}

// lacksAnAmount reports whether only some items of a list have an amount. The
// provider may know a price for the others.
func (q *Request) lacksAnAmount() bool {
	for _, source := range slices.Concat(q.route.Amount, q.route.Default) {
		if amounts, end := q.all(source), strings.LastIndex(source, "[]"); len(amounts) > 0 {
			return end >= 0 && len(amounts) < len(q.all(source[:end+len("[]")]))
		}
	}
	return false
}

// currency returns the one currency that all of the route's sources agree on. A
// fixed one, such as "=USD", counts only if no other is given.
func (q *Request) currency() (currency string, _ error) {
	for _, source := range q.route.Currency {
		if strings.HasPrefix(source, "=") && currency != "" {
			continue
		}
		for _, given := range q.texts(List{source}) {
			given = strings.ToUpper(given)
			if len(given) != 3 || strings.Trim(given, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
				return "", fmt.Errorf("%.20q is not the code of a currency", given)
			} else if currency != "" && given != currency {
				return "", fmt.Errorf("the request is in both %s and %s", currency, given)
			}
			currency = given
		}
	}
	return currency, nil
}
