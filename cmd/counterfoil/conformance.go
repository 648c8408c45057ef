package main

import "github.com/counterfoil/counterfoil/internal/audit"

func init() { register(auditors, audit.Conformance("counterfoil")) }
