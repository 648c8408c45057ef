package main

import "github.com/counterfoil/counterfoil/internal/audit"

// These commands need no log, and counterfoil-verify shares them.
func init() {
	register(auditors, audit.Verify())
	register(auditors, audit.Ref())
}
