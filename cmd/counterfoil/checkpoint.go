package main

import (
	"io"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
)

func checkpointCommand() *cli.Command {
	return &cli.Command{
		Name:      "checkpoint",
		Usage:     "print the log's size and root, signed",
		UsageText: "counterfoil checkpoint",
		Description: `Prints a C2SP signed note. Whoever keeps one can later tell if anything
before it was dropped or rewritten, even by the holder of the key.

Example:
  counterfoil checkpoint > monday.note
  counterfoil verify friday.jsonl --key log.pub --checkpoint monday.note`,
		Action: taking(checkpointAction),
	}
}

func checkpointAction(c *cli.Context) error {
	return report(c, func(log *chain.Log, w io.Writer) error {
		note, err := log.Checkpoint(c.Context)
		if err == nil {
			_, err = w.Write(note)
		}
		return err
	})
}
