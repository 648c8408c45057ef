package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor"
	"github.com/counterfoil/counterfoil/internal/engine"
)

const witnessPatience = 10 * time.Second

// refuseIfWitnessIsAhead asks each --witness of a command as it opens the log. One
// that cannot answer only warns, or its outage would be ours.
func refuseIfWitnessIsAhead(c *cli.Context, log *chain.Log) error {
	if c.Command.Name == "anchor" { // which asks them itself
		return nil
	}
	for _, url := range c.StringSlice("witness") {
		witness, err := anchor.NewWitness(url, nil)
		if err != nil {
			return fmt.Errorf("--witness: %w", err)
		}
		signed, err := log.Checkpoint(c.Context)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(c.Context, witnessPatience)
		held, asked := witness.Holds(ctx, signed)
		cancel()
		head, err := (*engine.Log)(log).Head(c.Context) // only now, as another node may have anchored meanwhile
		switch {
		case err != nil:
			return err
		case errors.Is(asked, anchor.ErrDiverged):
			return fmt.Errorf("%w: %s: %w", engine.ErrBehind, witness.Name(), asked)
		case asked != nil:
			tell(c, "warning: cannot ask %s whether the log is behind: %v", witness.Name(), asked)
		case held > head.Size:
			return fmt.Errorf("%w: it is behind its witness %s, with %d receipts of %d", engine.ErrBehind, witness.Name(), head.Size, held)
		}
	}
	return nil
}
