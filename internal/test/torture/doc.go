// Package torture is the fault suite: it kills, starves and damages real logs, and
// judges them by their answers. Its tests need Linux and the build tag "torture".
// docs/faults.md has the method and the figures.
package torture
