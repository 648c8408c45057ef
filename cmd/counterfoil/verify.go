package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

func verifyCommand() *cli.Command {
	command := auditor.Verify()
	// --extends applies when a log is opened, and verify opens none. Refuse the flag
	// rather than ignore it.
	command.Before = func(c *cli.Context) error {
		if c.String("extends") != os.Getenv("COUNTERFOIL_EXTENDS") {
			return shell.Usage(c, "--extends is for opening a log; to compare a file with a checkpoint, give --checkpoint")
		}
		return nil
	}
	return command
}
