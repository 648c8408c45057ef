package main

import (
	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/cli/otlp"
)

// traced runs a command that serves, with its spans exported if the environment asks.
// Settings that cannot be used only warn: they may be meant for the agent beside it.
func traced(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		warn := func(err error) { tell(c, "warning: tracing: %v", err) }
		stop, err := otlp.Start(c.Context, "counterfoil-"+c.Command.Name, warn)
		if err != nil {
			warn(err)
		}
		defer stop()
		return action(c)
	}
}
