// Counterfoil-verify checks an exported Counterfoil log, offline. It is the
// auditor's commands of counterfoil with nothing else: no store and no writer.
package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

func main() { os.Exit(shell.Run(newApp(os.Args[1:]), os.Args)) }

func newApp(args []string) *cli.App {
	app := auditor.Verifier()
	// A command runs only as the first word and without the verifier's flags, so that
	// a FILE named "conformance" or "help", given with --key, is never a pass.
	for _, command := range auditor.VerifierCommands() {
		if len(args) > 0 && args[0] == command.Name {
			return &cli.App{Name: app.Name, Commands: []*cli.Command{command}}
		}
	}
	app.UsageText += "\ncounterfoil-verify cosign --help       (to cosign a packet)"
	app.UsageText += "\ncounterfoil-verify conformance --help  (to test another verifier)"
	return app
}
