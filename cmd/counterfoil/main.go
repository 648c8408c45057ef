// Counterfoil guards actions that must not run twice, and keeps signed receipts
// of what was allowed and what happened. docs/agents/cli.md is its manual.
//
// Each command has a file, and a line in commands.go. This package reads flags and
// writes text; what a command decides is in the libraries that it calls.
package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/cli/version"
)

func newApp() *cli.App {
	commands, overview := layOut(commandGroups())
	return &cli.App{
		Name:        "counterfoil",
		Usage:       "take an irreversible action once, and prove it afterwards",
		Version:     version.String(),
		Flags:       logFlags(),
		Commands:    commands,
		UsageText:   "counterfoil COMMAND [FLAGS]; COMMAND --help has examples; --version",
		Description: overview,
		Metadata:    map[string]any{shell.FailureCode + "run": exitRunFault, shell.ConfigReader: readConfig},
	}
}

func main() { os.Exit(shell.Run(newApp(), os.Args)) }
