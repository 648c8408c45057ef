package main

import (
	"cmp"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/receipt"
)

func liftCommand() *cli.Command {
	return &cli.Command{
		Name:      "lift",
		Usage:     "end the hold that a restore set",
		UsageText: "counterfoil lift --reason TEXT [--free]",
		Description: `After this, a retry of a payment that the log has forgotten is made again.
So first have each such payment claimed and resolved, or be sure that none will
be retried. While the hold stands, 'counterfoil reconcile' asks the provider.

Actions that were claimed during the hold stay unknown. --free marks them all
as failed, so that they run: be sure that none of them took effect.

Example:
  counterfoil lift --reason "matched against the provider's statement"`,
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "reason", Usage: "how you know, in free `TEXT` (required)"},
			&cli.BoolFlag{Name: "free", Usage: "also let the held actions run"},
		},
		Action: func(c *cli.Context) error {
			if err := cmp.Or(operands(c), need(c, "reason")); err != nil {
				return err
			}
			return withLog(c, func(log *chain.Log) error { return lift(c, log) })
		},
	}
}

func lift(c *cli.Context, log *chain.Log) error {
	reason := c.String("reason")
	draft := receipt.Receipt{Kind: receipt.KindControl, Control: "lift", Actor: person(c), ReasonDigest: canon.Sum([]byte(reason))}
	signed, err := log.Append(c.Context, draft, []byte(reason))
	if err != nil {
		return err
	} else if signed.Kind == "" {
		tell(c, "there is no hold")
	} else {
		tell(c, "receipt %d: the hold is lifted", signed.Seq)
	}
	held := 0
	for a, err := range log.List(c.Context, chain.Query{States: []receipt.Status{receipt.Unknown}}) {
		if err != nil {
			return err
		} else if a.Code != "restored" {
			continue
		}
		if carried, err := carriedOver(c, log, &a); err != nil {
			return err
		} else if carried {
			tell(c, "action %s was open in the old log, and stays unknown until it is resolved", a.Ref)
		} else if held++; c.Bool("free") {
			if _, err = log.Resolve(c.Context, a, chain.Outcome{Status: receipt.Failed, Reason: reason, Actor: draft.Actor}); err != nil {
				return err
			}
		}
	}
	if c.Bool("free") {
		tell(c, "held actions freed: %d", held)
	} else if held > 0 {
		tell(c, "held actions still unknown: %d; reconcile or resolve each, or if none took effect, run this again with --free", held)
	}
	return nil
}

// carriedOver tells an attempt that an earlier log allowed from one that was only held.
func carriedOver(c *cli.Context, log *chain.Log, a *receipt.Action) (bool, error) {
	receipts, err := log.Receipts(c.Context, a.Ref)
	return slices.ContainsFunc(receipts, func(r receipt.Receipt) bool {
		return r.Attempt == a.Attempt && r.Context.Event == engine.CarriedOver
	}), err
}
