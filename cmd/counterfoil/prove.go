package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func proveCommand() *cli.Command {
	return &cli.Command{
		Name:      "prove",
		Usage:     "print the evidence for one action, for verify or cosign",
		UsageText: "counterfoil prove REF [--bodies] [--output FILE]",
		Description: `Prints a packet: one JSON object with the action's receipts, the keys,
mandate, approval and anchors that they rest on, and proof that the log holds
each. It holds no receipt of another action.

Examples:
  counterfoil prove "$ref" > order.json
  counterfoil verify order.json --key log.pub`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "bodies", Usage: "add the arguments and the result"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write `FILE`, whole or not at all"},
		},
		Action: proveAction,
	}
}

func proveAction(c *cli.Context) error {
	if err := cmp.Or(operands(c, "REF"), notEmpty(c, "output")); err != nil {
		return err
	}
	var action receipt.Action
	var packet []byte
	err := withLog(c, func(log *chain.Log) (err error) {
		if action, err = findAction(c, log); err == nil {
			packet, err = log.Prove(c.Context, action.Ref, &chain.ProveOptions{Bodies: c.Bool("bodies")})
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := previewPacket(c, packet, &action); err != nil {
		return err
	}
	write := func(w io.Writer) error { return shell.JSON(w, json.RawMessage(packet)) }
	if path := c.String("output"); path != "" && path != "-" {
		return writeOutput(c, path, write)
	}
	return write(c.App.Writer)
}

// previewPacket verifies a packet as its recipient will, and warns of what it does not show.
func previewPacket(c *cli.Context, packet []byte, action *receipt.Action) error {
	checked, err := verify.Read(c.Context, bytes.NewReader(packet), verify.Options{})
	shown := checked.Packet
	if shown == nil {
		return fmt.Errorf("the packet would not pass; verify an export of the log: %w", err)
	}
	if shown.Action.State != action.State {
		tell(c, "note: the action is %s, but its own receipts show it as %s", joined(": ", string(action.State), cause(action.Code)), shown.Action.State)
	}
	for _, name := range []string{"args", "result"} {
		if c.Bool("bodies") && shown.Summary[name+"_digest"] != "" && !slices.Contains(shown.Bodies, name) {
			tell(c, "note: the log holds only the digest of the %s, and so does the packet", name)
		}
	}
	return nil
}
