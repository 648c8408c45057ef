// Counterfoil-verify checks an exported Counterfoil log, offline. It is the
// "verify" command of counterfoil with nothing else: no store and no writer.
package main

import (
	"os"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/shell"
)

func main() {
	app := audit.Verifier()
	app.Commands = append(app.Commands, audit.Conformance(app.Name))
	os.Exit(shell.Run(app, os.Args))
}
