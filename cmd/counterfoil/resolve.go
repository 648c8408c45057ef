package main

import (
	"cmp"
	"os/user"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

func init() {
	register(operators, &cli.Command{
		Name:      "resolve",
		Usage:     "say what really came of an unknown or disputed action",
		UsageText: "counterfoil resolve REF --status succeeded|failed --reason TEXT [FLAGS]",
		Description: `Look in the provider's own records first. After "succeeded" a retry gets
the result. After "failed" a retry runs, so be sure that nothing took
effect and that nothing is still on its way.

The finding is signed with your name: --actor, or else your user name.
Prints the state of the action.

Example:
  counterfoil list --state unknown
  counterfoil resolve "$ref" --status succeeded --provider-id ch_3Nx \
    --reason "the charge is in the provider's dashboard"`,
		Flags: append(outcomeFlags("the `STATUS`: succeeded or failed (required)", "how you know, in free `TEXT` (required)"),
			&cli.StringFlag{Name: "revision", Usage: "refuse if the action has changed since show gave this `HASH`"}),
		Action: resolveAction,
	})
}

func resolveAction(c *cli.Context) error {
	if err := cmp.Or(operands(c, "REF"), need(c, "status", "reason"), notEmpty(c, "revision")); err != nil {
		return err
	}
	o, err := readOutcome(c, receipt.Succeeded, receipt.Failed)
	if err != nil {
		return err
	}
	o.Actor = person(c)
	var action receipt.Action
	err = withLog(c, func(log *chain.Log) (err error) {
		if action, err = findAction(c, log); err != nil {
			return err
		}
		action.Revision = cmp.Or(folded(c.String("revision")), action.Revision)
		action, err = log.Resolve(c.Context, action, o)
		return err
	})
	if err != nil {
		return err
	}
	return printState(c, &o, &action)
}

// person names who makes a decision: --actor, or else the system's user.
func person(c *cli.Context) string {
	if actor := c.String("actor"); actor != "" {
		return actor
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return ""
}
