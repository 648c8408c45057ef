package main

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/release"
)

func TestPromisedCommands(t *testing.T) {
	var lines []string
	for _, first := range []string{"FILE", "conformance", "cosign"} {
		lines = append(lines, release.Commands(newApp([]string{first}))...)
	}
	release.Hold(t, "../../internal/release/promised/counterfoil-verify.txt", lines)
}
