// Operator stands in for a time-stamp authority. It writes root.pem, and then prints its URL.
package main

import (
	"fmt"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/anchortest"
)

// here lets the stand-in run outside a test, with its files in the current folder.
type here struct{ testing.TB }

func (here) TempDir() string { return "." }
func (here) Cleanup(func())  {}
func (here) Helper()         {}

func main() {
	fmt.Println(anchortest.StandInAuthority(here{}).URL)
	select {}
}
