package rules

import (
	"cmp"
	"strconv"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// Amounts are decimal strings of any length. Here "" is zero.

// shift returns total - from + to.
func shift(total, from, to string) string {
	if from == to {
		return cmp.Or(total, "0")
	}
	if max(len(total), len(from), len(to)) > 18 {
		n := money.Int(total)
		return n.Add(n.Sub(n, money.Int(from)), money.Int(to)).String()
	}
	small := func(s string) int64 {
		n, _ := strconv.ParseInt(cmp.Or(s, "0"), 10, 64)
		return n
	}
	return strconv.FormatInt(small(total)-small(from)+small(to), 10)
}

func plus(a, b string) string { return shift(a, "", b) }

func larger(a, b string) string {
	if money.Less(a, b) {
		return b
	}
	return cmp.Or(a, "0")
}

// remaining returns what is left of a limit, and never less than zero.
func remaining(limit, used string) string { return shift(larger(limit, used), used, "") }

// paid returns what a payment has cost if it succeeded: the amount confirmed in
// its own currency, or else all that was authorized.
func paid(a *receipt.Action) string { return paidIf(a, &a.Confirmed) }

func paidIf(a *receipt.Action, c *receipt.Confirmed) string {
	if pay := a.Intent.Payment; pay != nil && c.Amount != "" && (c.Currency == "" || c.Currency == pay.Currency) {
		return c.Amount
	}
	return a.Amount()
}

// Spent returns what an action has cost: nothing unless it has succeeded.
func Spent(a *receipt.Action) string {
	if a.State != receipt.Succeeded {
		return ""
	}
	return paid(a)
}

// Left returns what an account has left of a budget, but not below zero, or "" for no budget.
func Left(budget string, a *receipt.Account) string {
	if budget == "" {
		return ""
	}
	return remaining(budget, plus(a.Spent, a.Held))
}
