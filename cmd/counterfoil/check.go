package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
)

func checkCommand() *cli.Command {
	return &cli.Command{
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
			&cli.BoolFlag{Name: "repair", Usage: "rebuild all that the receipts imply"},
			&cli.BoolFlag{Name: "json", Usage: "print the verdict and counts as JSON"},
			&cli.StringSliceFlag{Name: "witness", KeepSpace: true, EnvVars: []string{"COUNTERFOIL_WITNESS"}, Usage: "also ask the witness at `URL`"},
		},
		Action: taking(checkAction),
	}
}

func checkAction(c *cli.Context) error {
	var found struct {
		Sound  bool   `json:"sound"`
		Damage string `json:"damage,omitzero"`
		engine.Checked
	}
	var err error
	if c.Bool("repair") {
		err = repair(c)
	}
	if err == nil {
		err = withLog(c, func(log *chain.Log) (err error) {
			found.Checked, err = (*engine.Log)(log).Check(c.Context)
			return err
		})
	}
	var exit error
	if found.Sound = err == nil; errors.Is(err, chain.ErrDamaged) {
		tell(c, "%v; %s", err, remedy(c, err))
		found.Damage, exit = err.Error(), shell.Exit(1, nil)
	} else if err != nil {
		return err
	}
	switch {
	case c.Bool("json"):
		return cmp.Or(shell.JSON(c.App.Writer, found), exit)
	case found.Sound:
		_, exit = fmt.Fprintf(c.App.Writer, "sound: %d receipts, %d records, %d bodies\n", found.Receipts, found.Records, found.Bodies)
	}
	return exit
}

func remedy(c *cli.Context, damage error) string {
	switch {
	case errors.Is(damage, engine.ErrBehind):
		return "no repair brings receipts back, so see 'counterfoil restore --help' for --catch-up and --lost"
	case c.Bool("repair"):
		return "it cannot be repaired, so restore a backup"
	}
	return "copy the folder, then try 'counterfoil check --repair', or else restore a backup"
}

func repair(c *cli.Context) error {
	place, opts, err := logOptions(c)
	if err != nil {
		return err
	}
	made, err := engine.Repair(c.Context, place, opts)
	if err == nil {
		tellRebuilt(c, "rebuilt", made)
	} else if errors.Is(err, store.ErrLocked) {
		return fmt.Errorf("%w; stop it first", err)
	}
	return err
}
