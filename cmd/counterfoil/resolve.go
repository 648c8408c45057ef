package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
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
		if o.Status == receipt.Failed && (action.State == receipt.Unknown || action.State == receipt.Disputed) { // the log refuses others
			if err := warnBeforeFreeing(c, log, action); err != nil {
				return err
			}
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

// warnBeforeFreeing names each of the actions that could have taken effect, or
// still can, and at a terminal asks whether to go on.
func warnBeforeFreeing(c *cli.Context, log *chain.Log, actions ...receipt.Action) error {
	seen, risky := lookBeforeFreeing(c, log, actions), 0
	for _, a := range actions {
		risk := riskIn(&a, seen[a.Ref])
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
	_, _ = fmt.Fprintf(c.App.ErrWriter, "Mark %d failed all the same? [y/N] ", risky)
	if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); folded(answer) != "y" && folded(answer) != "yes" {
		return errors.New("nothing was recorded")
	}
	return nil
}

// lookBeforeFreeing asks the provider, if one is configured, and records nothing.
func lookBeforeFreeing(c *cli.Context, log *chain.Log, actions []receipt.Action) map[string]reconcile.Result {
	seen, refs := map[string]reconcile.Result{}, make([]string, len(actions))
	for i, a := range actions {
		refs[i] = a.Ref
	}
	r, err := reconcilerOf(c)
	if r != nil {
		ctx, cancel := context.WithTimeout(c.Context, 10*time.Second+time.Duration(len(refs))*time.Second)
		defer cancel()
		err = r.DryRun(ctx, log, refs, func(result reconcile.Result) { seen[result.Action.Ref] = result })
	}
	for _, ref := range refs {
		if _, looked := seen[ref]; !looked && err != nil {
			seen[ref] = reconcile.Result{Code: "lookup_failed", Reason: err.Error()}
		}
	}
	return seen
}

// riskOfFreeing says why an action could have taken effect, or still can.
func riskOfFreeing(c *cli.Context, log *chain.Log, a *receipt.Action) string {
	return riskIn(a, lookBeforeFreeing(c, log, []receipt.Action{*a})[a.Ref])
}

// riskIn goes by what the provider showed, and else by the clock.
func riskIn(a *receipt.Action, seen reconcile.Result) string {
	wait := usualTimings.FlightTime
	if a.Code == reconcile.Stored500 {
		wait = usualTimings.KeyLifetime
	}
	switch until := a.Expires.Add(wait); {
	case seen.Verdict == receipt.Missing:
		return ""
	case seen.ProviderID != "":
		return fmt.Sprintf("%s holds %s for it, with the status %q", seen.Provider, seen.ProviderID, seen.ProviderStatus)
	case seen.Code == "too_early":
		return seen.Reason
	case seen.Code == "lookup_failed" || seen.Code == "other_account":
		return "the provider's records do not rule it out: " + seen.Reason
	case time.Now().Before(until):
		return "the provider could still be processing it until " + when(until)
	case a.State == receipt.Unknown && a.ProviderID != "":
		return "the provider knows it as " + a.ProviderID + ", and could still be processing it"
	}
	return ""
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
