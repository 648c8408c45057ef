package main

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/release"
)

func TestPromisedCommands(t *testing.T) {
	release.Hold(t, "../../internal/release/promised/counterfoil.txt", release.Commands(newApp()))
}
