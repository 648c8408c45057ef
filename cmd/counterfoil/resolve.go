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
	"github.com/counterfoil/counterfoil/receipt"
)

func init() {
	register(operators, &cli.Command{
		Name:      "resolve",
		Usage:     "say what really came of an unknown or disputed action",
		UsageText: "counterfoil resolve REF --status succeeded|failed --reason TEXT [FLAGS]",
		Description: `Look in the provider's own records first. After "succeeded" a retry gets
the result. After "failed" a retry runs, so be sure that nothing took
effect and that nothing is still on its way. If the provider could still
be processing it, resolve warns, and at a terminal asks before it goes on.

The finding is signed with who decided: --by, --actor, or else your user
name. Prints the state of the action.

Example:
  counterfoil list --state unknown
  counterfoil resolve "$ref" --status succeeded --provider-id ch_3Nx \
    --reason "the charge is in the provider's dashboard"`,
		Flags: append(outcomeFlags("the `STATUS`: succeeded or failed (required)", "how you know, in free `TEXT` (required)"),
			&cli.StringFlag{Name: "by", Usage: "the `NAME` of who decided"},
			&cli.StringFlag{Name: "revision", Usage: "refuse if the action has changed since show gave this `HASH`"}),
		Action: resolveAction,
	})
}

func resolveAction(c *cli.Context) error {
	if err := cmp.Or(operands(c, "REF"), need(c, "status", "reason"), notEmpty(c, "revision", "by")); err != nil {
		return err
	}
	o, err := readOutcome(c, receipt.Succeeded, receipt.Failed)
	if err != nil {
		return err
	}
	o.Actor = cmp.Or(c.String("by"), person(c))
	var action receipt.Action
	err = withLog(c, func(log *chain.Log) (err error) {
		if action, err = findAction(c, log); err != nil {
			return err
		}
		if o.Status == receipt.Failed {
			if err := warnBeforeFreeing(c, log, &action); err != nil {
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

func warnBeforeFreeing(c *cli.Context, log *chain.Log, a *receipt.Action) error {
	if a.State != receipt.Unknown && a.State != receipt.Disputed {
		return nil // the log will refuse
	}
	risk := riskOfFreeing(c, log, a)
	if risk == "" {
		return nil
	}
	tell(c, "warning: %s; a retry could make it happen twice", risk)
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	_, _ = fmt.Fprint(c.App.ErrWriter, "Mark it failed all the same? [y/N] ")
	if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); folded(answer) != "y" && folded(answer) != "yes" {
		return errors.New("nothing was recorded")
	}
	return nil
}

// riskOfFreeing says why an action could have taken effect, or still can. It asks
// the provider if one is configured, and else goes by the clock.
func riskOfFreeing(c *cli.Context, log *chain.Log, a *receipt.Action) string {
	var seen reconcile.Result
	if r, _ := reconcilerOf(c); r != nil {
		ctx, cancel := context.WithTimeout(c.Context, 10*time.Second)
		defer cancel()
		_ = r.Preview(ctx, log, []string{a.Ref}, func(result reconcile.Result) { seen = result }) // the clock is left
	}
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
