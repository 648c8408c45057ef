// Counterfoil-verify checks an exported Counterfoil log, offline. It is the
// auditor's commands of counterfoil with nothing else: no store and no writer.
package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/shell"
)

func main() { os.Exit(shell.Run(newApp(os.Args[1:]), os.Args)) }

func newApp(args []string) *cli.App {
	app := audit.Verifier()
	// The kit runs without the verifier's flags, so that a FILE named "conformance",
	// given with --key, is an error and never a pass.
	if kit := audit.Conformance(app.Name); len(args) > 0 && args[0] == kit.Name {
		return &cli.App{Name: app.Name, Commands: []*cli.Command{kit}}
	}
	app.Description += "\n\nTo test a verifier of your own, see 'counterfoil-verify conformance --help'."
	return app
}
