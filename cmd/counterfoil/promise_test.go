package main

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/release"
)

func TestPromisedCommands(t *testing.T) {
	release.Hold(t, "../../internal/test/release/promised/counterfoil.txt", release.Commands(newApp()))
}
