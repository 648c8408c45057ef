package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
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
	done, err := (*engine.Log)(log).Lift(c.Context, engine.Lifting{Reason: c.String("reason"), Actor: person(c), Free: c.Bool("free")})
	if done.Seq > 0 {
		tell(c, "receipt %d: the hold is lifted", done.Seq)
	} else if err == nil {
		tell(c, "there is no hold")
	}
	for _, ref := range done.Open {
		tell(c, "action %s was open in the old log, and stays unknown until it is resolved", ref)
	}
	switch {
	case err != nil:
	case c.Bool("free"):
		tell(c, "held actions freed: %d", done.Held)
	case done.Held > 0:
		tell(c, "held actions still unknown: %d; reconcile or resolve each, or if none took effect, run this again with --free", done.Held)
	}
	return err
}
