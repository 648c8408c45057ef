package main

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/release"
)

func TestPromisedCommands(t *testing.T) {
	var lines []string
	for _, first := range []string{"FILE", "conformance", "cosign"} {
		lines = append(lines, release.Commands(newApp([]string{first}))...)
	}
	release.Hold(t, "../../internal/test/release/promised/counterfoil-verify.txt", lines)
}
