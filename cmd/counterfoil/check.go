package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/inside"
	"github.com/counterfoil/counterfoil/internal/shell"
	"github.com/counterfoil/counterfoil/internal/store"
)

func init() {
	register(operators, &cli.Command{
		Name:      "check",
		Usage:     "compare the store with its receipts; --repair rebuilds it",
		UsageText: "counterfoil check [--repair] [--json]",
		Description: `Verifies every receipt, replays them, and compares each record and body that
they imply with the store. Claims go on meanwhile. Exits 1 on damage.

--repair rebuilds the records and indexes, if the receipts verify and reach
the head. It changes no receipt, and works on a log that will not open. Stop
other processes and copy the folder first; it needs room for a second copy.

With --extends FILE or COUNTERFOIL_EXTENDS, this and every other command
refuses a log that is behind the checkpoint in FILE.

Example:
  counterfoil check || echo "see the runbook"`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "repair", Usage: "rebuild all that the receipts imply", DisableDefaultText: true},
			&cli.BoolFlag{Name: "json", Usage: "print the counts as JSON", DisableDefaultText: true},
			&cli.StringSliceFlag{Name: "witness", KeepSpace: true, EnvVars: []string{"COUNTERFOIL_WITNESS"}, Usage: "also ask the witness at `URL`"},
		},
		Action: checkAction,
	})
}

func checkAction(c *cli.Context) error {
	if err := operands(c); err != nil {
		return err
	}
	if c.Bool("repair") {
		if err := repair(c); err != nil {
			return err
		}
	}
	var found inside.Checked
	err := withLog(c, func(log *chain.Log) (err error) {
		found, err = inside.Upkeep.Check(c.Context, log)
		return err
	})
	switch {
	case errors.Is(err, chain.ErrDamaged):
		tell(c, "%v; copy the folder, then try 'counterfoil check --repair', or else restore a backup", err)
		return shell.Exit(1, nil)
	case err != nil:
		return err
	case c.Bool("json"):
		return shell.JSON(c.App.Writer, found)
	}
	_, err = fmt.Fprintf(c.App.Writer, "sound: %d receipts, %d records, %d bodies\n", found.Receipts, found.Records, found.Bodies)
	return err
}

func repair(c *cli.Context) error {
	place, opts, err := logOptions(c)
	if err != nil {
		return err
	}
	made, err := inside.Upkeep.Repair(c.Context, place, opts)
	switch {
	case err == nil:
		tellRebuilt(c, "rebuilt", made)
	case errors.Is(err, store.ErrLocked):
		return fmt.Errorf("%w; stop it first", err)
	case errors.Is(err, chain.ErrDamaged):
		tell(c, "it cannot be repaired: %v; restore a backup", err)
		return shell.Exit(1, nil)
	}
	return err
}
