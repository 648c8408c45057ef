package main

import (
	"context"
	"fmt"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// mandateRow has two agents take turns on one log. One is under a mandate with
// every kind of limit and a history, which a claim must not have to add up.
func (r *run) mandateRow(ctx context.Context) error {
	const bound, plenty = "bounded", "1000000000000000"
	return r.scratch(func(dir string) error {
		return withNewLog(ctx, dir, nil, func(log *chain.Log) error {
			_, err := log.Issue(ctx, receipt.Mandate{Agent: bound, Currency: "USD", Payees: []string{"acme"}, MaxAmount: "10000",
				Budget: plenty, Period: "day", PeriodBudget: plenty, Uses: 1 << 40}, nil)
			if err != nil {
				return err
			}
			payAs := func(agent string) func(context.Context) error {
				return func(ctx context.Context) error {
					in := payment(agent)
					in.Payment.Payee = "acme"
					return guard(ctx, log, in)
				}
			}
			history, err := drive(ctx, 256, r.duration/4, payAs(bound))
			if err != nil {
				return err
			}
			for _, callers := range []int{1, 64} {
				var under, free tally
				for range turns {
					for agent, sum := range map[string]*tally{bound: &under, payer: &free} { // in either order
						l, err := drive(ctx, callers, r.duration/4/turns, payAs(agent))
						if err != nil {
							return err
						}
						sum.done, sum.spent = sum.done+l.done, sum.spent+l.spent
					}
				}
				r.compare(fmt.Sprintf("An action under a mandate used %d times, %s", history.done, crowd(callers)),
					"one under none", "%.3f ms", under.millis(), free.millis(), atMost(1.2))
			}
			return nil
		})
	})
}
