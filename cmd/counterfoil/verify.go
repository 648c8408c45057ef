package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

func verifyCommand() *cli.Command {
	command := auditor.Verify()
	// Verify opens no log, so it would pass without the check that was asked for.
	command.Before = func(c *cli.Context) error {
		if c.String("extends") != os.Getenv("COUNTERFOIL_EXTENDS") {
			return shell.Usage(c, "--extends is for opening a log; to compare a file with a checkpoint, give --checkpoint")
		}
		return nil
	}
	return command
}
