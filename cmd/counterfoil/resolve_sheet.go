package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/provider/resolve"
	"github.com/counterfoil/counterfoil/receipt"
)

func resolveSheet(c *cli.Context) error {
	for _, name := range []string{"status", "result", "provider-id", "amount", "currency", "fee", "revision"} {
		if c.IsSet(name) {
			return shell.Usage(c, "--%s is for one action, and does not go with --csv", name)
		}
	}
	if err := cmp.Or(operands(c), notEmpty(c, "csv", "reason")); err != nil {
		return err
	}
	decisions, empty, err := readSheet(c)
	if err != nil {
		return fmt.Errorf("nothing was recorded: %s: %w", c.String("csv"), err)
	}
	var totals resolve.Totals
	err = withLog(c, func(log *chain.Log) (err error) {
		sheet := resolve.Worksheet{Decisions: decisions, Reason: c.String("reason"), Code: c.String("code"), Actor: person(c), DryRun: c.Bool("dry-run"),
			Confirm: func(failing ...receipt.Action) error { return confirmFailing(c, log, failing...) },
			Warn:    func(row statement.Decision, warning string) { tell(c, "warning: line %d: %s", row.Line, warning) },
			Refused: func(d statement.Decision, why error) {
				tell(c, "line %d is refused: %v; see 'counterfoil show %s'", d.Line, why, d.Ref)
			}}
		totals, err = sheet.Apply(c.Context, log)
		return err
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(c.App.Writer, "%d succeeded, %d failed, %d already so, %d left empty, %d refused\n",
		totals.Succeeded, totals.Failed, totals.Already, empty, totals.Refused)
	if c.Bool("dry-run") {
		tell(c, "this was a dry run: nothing was recorded")
	}
	if err == nil && totals.Refused > 0 {
		return shell.Exit(1, nil)
	}
	return err
}

// readSheet reads the --csv file. A mistake in any row refuses the whole file.
func readSheet(c *cli.Context) (decisions []statement.Decision, empty int, err error) {
	file, err := shell.Open(c.String("csv"))
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	if decisions, empty, err = statement.ReadWorksheet(file); err != nil {
		return nil, 0, err
	}
	for _, d := range decisions {
		if d.Reason == "" && !c.IsSet("reason") {
			return nil, 0, fmt.Errorf("line %d: the reason is empty; fill it in, or give --reason for all such rows", d.Line)
		}
	}
	if len(decisions) == 0 {
		return nil, 0, errors.New("no row has a status; fill that column with succeeded or failed")
	}
	return decisions, empty, nil
}
