// Counterfoil-verify checks an exported Counterfoil log, offline. It is the
// "verify" command of counterfoil with nothing else: no store and no writer.
package main

import (
	"os"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/shell"
)

func main() { os.Exit(shell.Run(audit.Verifier(), os.Args)) }
