package main

import (
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
)

func keyCommand() *cli.Command {
	return &cli.Command{
		Name:      "key",
		Usage:     "print the log's public key",
		UsageText: "counterfoil key\ncounterfoil key rotate [FLAGS]",
		Description: `Prints the log's first public key as one C2SP verifier-key line. It is all
that an auditor needs. Hand it over by another route than the export.

Example:
  counterfoil key > log.pub`,
		Action:      keyAction,
		Subcommands: []*cli.Command{keyRotateCommand()},
	}
}

func keyAction(c *cli.Context) error {
	if err := operands(c); err != nil {
		return err
	}
	return report(c, func(log *chain.Log, w io.Writer) error {
		key, err := log.Key(c.Context)
		if err == nil {
			_, err = fmt.Fprintln(w, key)
		}
		return err
	})
}
