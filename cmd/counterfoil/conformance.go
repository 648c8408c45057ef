package main

import "github.com/counterfoil/counterfoil/internal/cli/auditor"

func init() { register(auditors, auditor.Conformance("counterfoil")) }
