package main

import (
	"cmp"
	"errors"
	"os"
	"os/user"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/provider/resolve"
	"github.com/counterfoil/counterfoil/receipt"
)

func resolveCommand() *cli.Command {
	return &cli.Command{
		Name:      "resolve",
		Usage:     "say what really came of an unknown or disputed action",
		UsageText: "counterfoil resolve REF --status succeeded|failed --reason TEXT [FLAGS]\ncounterfoil resolve --csv FILE [--reason TEXT] [--dry-run]",
		Description: `Look in the provider's own records first. After "succeeded" a retry gets
the result. After "failed" a retry runs, so be sure that nothing took
effect and that nothing is still on its way. If the provider could still
be processing it, resolve warns, and at a terminal asks before it goes on.

The finding is signed with who decided: --actor, or else your user name.
Prints the state of the action.

--csv takes what 'counterfoil list --csv' wrote, with status, provider_id and
reason filled in. A row with no status is left. Exits 1 if a row is refused.

Examples:
  counterfoil resolve "$ref" --status succeeded --provider-id ch_3Nx \
    --reason "the charge is in the provider's dashboard"
  counterfoil resolve --csv checked.csv --reason "checked with the bank"`,
		Flags: append(outcomeFlags("the `STATUS`: succeeded or failed (required)", "how you know, in free `TEXT` (required)"),
			&cli.StringFlag{Name: "revision", Usage: "refuse if the action has changed since show gave this `HASH`"},
			&cli.StringFlag{Name: "csv", Usage: "resolve each action in the worksheet `FILE`"},
			&cli.BoolFlag{Name: "dry-run", Usage: "with --csv: check and warn, but record nothing"}),
		Action: resolveAction,
	}
}

func resolveAction(c *cli.Context) error {
	if c.IsSet("csv") {
		return resolveSheet(c)
	} else if c.IsSet("dry-run") {
		return shell.Usage(c, "--dry-run goes with --csv")
	}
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
		if o.Status == receipt.Failed && resolve.Needed(&action) { // in any other state, the log will refuse
			if err := confirmFailing(c, log, action); err != nil {
				return err
			}
		}
		action.Revision = cmp.Or(folded(c.String("revision")), action.Revision)
		action, err = (*engine.Log)(log).Resolve(c.Context, action, engine.Outcome(o))
		if err == nil && o.Status == receipt.Succeeded { // it is recorded, whatever comes of this
			if warning, _, _ := (*engine.Log)(log).SharedID(c.Context, &action, action.ProviderID); warning != "" {
				tell(c, "warning: %s", warning)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return printState(c, &o, &action)
}

// confirmFailing warns of each action that could have taken effect, or still can.
// At a terminal it then asks whether to mark them as failed all the same.
func confirmFailing(c *cli.Context, log *chain.Log, actions ...receipt.Action) error {
	r, badSettings := reconcilerOf(c)
	risks, risky := resolve.Risks(c.Context, log, r, actions...), 0
	for _, a := range actions {
		risk := risks[a.Ref]
		if badSettings != nil {
			risk = resolve.Unchecked(badSettings.Error())
		}
		if risk == "" {
			continue
		}
		if risky++; c.IsSet("csv") {
			risk = a.Ref + ": " + risk
		}
		tell(c, "warning: %s; a retry could make it happen twice", risk)
	}
	if risky == 0 || c.Bool("dry-run") || !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	if !agrees(c, "Mark %d failed all the same?", risky) {
		return errors.New("nothing was recorded")
	}
	return nil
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
