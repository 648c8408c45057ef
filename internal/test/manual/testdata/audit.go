// Audit makes a log of three months, with the export of May and a bank's statement of June.
package main

import (
	"errors"
	"os"

	"github.com/counterfoil/counterfoil/internal/test/audittest"
)

func main() {
	q := audittest.Write(os.Getenv("COUNTERFOIL_LOG"), 1, false)
	if err := errors.Join(q.Close(), os.WriteFile("may.jsonl", q.Exports[1], 0o600), os.WriteFile("bank.csv", q.Statement, 0o600)); err != nil {
		panic(err)
	}
}
