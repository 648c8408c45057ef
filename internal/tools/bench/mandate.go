package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

const plenty = "1000000000000000"

// mandateRow puts an agent under a mandate with every kind of limit.
func (r *run) mandateRow(ctx context.Context) error {
	bound := receipt.Mandate{Agent: "bounded", Currency: "USD", Payees: []string{"acme"}, MaxAmount: "10000",
		Budget: plenty, Period: "day", PeriodBudget: plenty, Uses: 1 << 40}
	return r.under(ctx, "under a mandate", noTarget, func(in *chain.Intent) { in.Payment.Payee = "acme" }, bound)
}

// nestedRow puts an agent three mandates deep. The top one holds look-alikes for longer
// than the run lasts, and each payment has a payee of its own, so that none is held.
func (r *run) nestedRow(ctx context.Context) error {
	return r.under(ctx, "three mandates deep, with the look-alike rule,", atMost(1.4),
		func(in *chain.Intent) { in.Payment.Payee = "acct_" + strconv.FormatInt(invoices.Add(1), 10) },
		receipt.Mandate{ID: "team", Agent: "team", Currency: "USD", Budget: plenty, HoldSimilarMS: (24 * time.Hour).Milliseconds()},
		receipt.Mandate{ID: "run", Parent: "team", Agent: "team/run", Currency: "USD", Budget: plenty},
		receipt.Mandate{ID: "step", Parent: "run", Agent: "team/run/step", Currency: "USD", Budget: plenty})
}

// under has two agents take turns on one log. One is under the last of the mandates,
// with a history that a claim must not have to add up.
func (r *run) under(ctx context.Context, what string, t target, fit func(*chain.Intent), mandates ...receipt.Mandate) error {
	bound := mandates[len(mandates)-1].Agent
	return r.scratch(func(dir string) error {
		return withNewLog(ctx, dir, nil, func(log *chain.Log) error {
			for _, m := range mandates {
				if _, err := log.Issue(ctx, m, nil); err != nil {
					return err
				}
			}
			payAs := func(agent string) func(context.Context) error {
				return func(ctx context.Context) error {
					in := payment(agent)
					fit(&in)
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
				r.compare(fmt.Sprintf("An action %s after %d others, %s", what, history.done, crowd(callers)),
					"one under none", "%.3f ms", under.millis(), free.millis(), t)
			}
			return nil
		})
	})
}
