package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

func settleCommand() *cli.Command {
	return &cli.Command{
		Name:      "settle",
		Usage:     "record what came of a claim",
		UsageText: "counterfoil settle CLAIM --status STATUS [FLAGS]",
		Description: `CLAIM is the "claim" of a PROCEED. Prints the state of the action.
Settling twice alike is harmless, and a late outcome is still recorded.

  succeeded  it took effect; a retry gets the result
  failed     you are sure that no request took effect; a retry may proceed
  declined   it failed, and the provider stored that under the key, as with
             a card decline; a retry may proceed, with a new key
  unknown    anything else, such as a timeout or a 5xx; a retry is refused

Example:
  counterfoil settle "$claim" --status succeeded --result charge.json \
    --provider-id ch_3Nx --amount 4200 --currency USD --fee 152`,
		Flags:  append(outcomeFlags("the `STATUS`, as above (required)", "what happened, in free `TEXT`"), agentKeyFlag("")),
		Action: settleAction,
	}
}

func settleAction(c *cli.Context) error {
	if err := operands(c, "CLAIM"); err != nil {
		return err
	}
	o, err := readOutcome(c, receipt.Succeeded, receipt.Failed, receipt.Declined, receipt.Unknown)
	if err != nil {
		return err
	}
	action, err := settle(c, c.Args().First(), o)
	if errors.Is(err, &receipt.Error{Code: "no_authorization"}) {
		return fmt.Errorf(`%w; give the "claim" that came with PROCEED, not the action_ref, and check --log`, err)
	} else if err != nil {
		return err
	}
	return printState(c, &o, &action)
}

func settle(c *cli.Context, claim string, o chain.Outcome) (action receipt.Action, err error) {
	err = withLog(c, func(log *chain.Log) (err error) {
		action, err = log.Settle(c.Context, claim, o)
		return err
	})
	return action, err
}
