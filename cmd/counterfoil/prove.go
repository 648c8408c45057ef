package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/outfile"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func proveCommand() *cli.Command {
	return &cli.Command{
		Name:      "prove",
		Usage:     "print the evidence for one action, for verify or cosign",
		UsageText: "counterfoil prove REF [--bodies | --format tlog-proof] [--output FILE]",
		Description: `Prints a packet: one JSON object with the action's receipts, the keys,
mandate, approval and anchors that they rest on, and proof that the log holds
each. It holds no receipt of another action.
--format tlog-proof prints C2SP's proof of one receipt instead, for other tools:
the one that decided the action's state, unless --receipt names another.

Examples:
  counterfoil prove "$ref" > order.json
  counterfoil verify order.json --key log.pub`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "bodies", Usage: "add the arguments and the result"},
			&cli.StringFlag{Name: "format", Value: "packet", Usage: "the `FORMAT`: packet or tlog-proof"},
			&cli.Int64Flag{Name: "receipt", DefaultText: "the deciding one", Usage: "the `SEQ` of the receipt for a tlog-proof"},
			&cli.StringFlag{Name: "output", Aliases: []string{"o"}, Usage: "write `FILE`, whole or not at all"},
		},
		Action: proveAction,
	}
}

func proveAction(c *cli.Context) error {
	if err := cmp.Or(operands(c, "REF"), notEmpty(c, "output")); err != nil {
		return err
	}
	format := strings.ToLower(c.String("format"))
	switch {
	case format != "packet" && format != "tlog-proof":
		return shell.Usage(c, "--format must be packet or tlog-proof, not %.32q", format)
	case format == "packet" && c.IsSet("receipt"), format == "tlog-proof" && c.Bool("bodies"):
		return shell.Usage(c, "--bodies goes with a packet, and --receipt with --format tlog-proof")
	}
	var action receipt.Action
	var encoded []byte
	err := withLog(c, func(log *chain.Log) (err error) {
		if action, err = findAction(c, log); err == nil {
			encoded, err = log.Prove(c.Context, action.Ref, &chain.ProveOptions{Bodies: c.Bool("bodies")})
		}
		return err
	})
	if err != nil {
		return err
	}
	write := func(w io.Writer) error { return shell.JSON(w, json.RawMessage(encoded)) }
	if format == "tlog-proof" {
		write = func(w io.Writer) error { return writeTLogProof(c, w, encoded, &action) }
	} else if err := previewPacket(c, encoded, &action); err != nil {
		return err
	}
	if path := c.String("output"); path != "" && path != "-" {
		return writeOutput(c, path, outfile.New, write)
	}
	return write(c.App.Writer)
}

func writeTLogProof(c *cli.Context, w io.Writer, encoded []byte, action *receipt.Action) error {
	p, err := packet.Parse(encoded)
	if err != nil {
		return err
	}
	var seqs []int64
	for _, it := range p.Items {
		if c.IsSet("receipt") && it.Receipt.Seq == c.Int64("receipt") || !c.IsSet("receipt") && it.ID == action.Revision {
			_, err := w.Write(p.TLogProof(it))
			return err
		}
		seqs = append(seqs, it.Receipt.Seq)
	}
	return fmt.Errorf("give --receipt one of the receipts in this action's packet: %v", seqs)
}

// previewPacket verifies a packet as its recipient will, and warns of what it does not show.
func previewPacket(c *cli.Context, encoded []byte, action *receipt.Action) error {
	checked, err := verify.Read(c.Context, bytes.NewReader(encoded), verify.Options{})
	shown := checked.Packet
	if shown == nil {
		return fmt.Errorf("the packet would not pass; verify an export of the log: %w", err)
	}
	if shown.Action.State != action.State {
		tell(c, "note: the action is %s, but its own receipts show it as %s", text.Joined(": ", string(action.State), timeline.Cause(action.Code)), shown.Action.State)
	}
	for _, name := range []string{"args", "result"} {
		if c.Bool("bodies") && shown.Summary[name+"_digest"] != "" && !slices.Contains(shown.Bodies, name) {
			tell(c, "note: the log holds only the digest of the %s, and so does the packet", name)
		}
	}
	return nil
}
