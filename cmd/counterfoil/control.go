package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/canon"
	"github.com/counterfoil/counterfoil/internal/shell"
	"github.com/counterfoil/counterfoil/receipt"
)

func init() {
	freeze := controlCommand("freeze", "AGENT", "stop an agent at once; --undo lets it go on")
	freeze.UsageText = "counterfoil freeze AGENT [--undo] [--reason TEXT]"
	freeze.Description = `Each new action of the agent is DENIED. What it has done is still replayed,
and what is under way can still be settled.

Example:
  counterfoil freeze billing --reason "paying the wrong vendors"`
	freeze.Flags = append(freeze.Flags, &cli.BoolFlag{Name: "undo", Usage: "end the freeze", DisableDefaultText: true})
	register(operators, freeze)

	for _, c := range [][3]string{
		{"revoke", "ID", "end a mandate; its agent still needs one"},
		{"release", "AGENT", "let an agent act without a mandate again"},
		{"require", "", "demand a mandate of every agent"},
		{"waive", "", "undo require"},
		{"trust", "KEY", "accept mandates from an owner's key, or a co-signer's word"},
		{"distrust", "KEY", "undo trust; what the key has signed stands"},
	} {
		command := controlCommand(c[0], c[1], c[2])
		command.UsageText = strings.Join(strings.Fields("counterfoil mandate "+c[0]+" "+c[1]+" [FLAGS]"), " ")
		if c[1] == "KEY" {
			command.Flags = append(command.Flags, &cli.StringFlag{Name: "role", Value: "owner", Usage: "the key's `ROLE`: owner or cosigner"})
		}
		registerUnder("mandate", command)
	}
}

// controlCommand appends the control receipt of its own name.
func controlCommand(name, operand, usage string) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage,
		Flags: []cli.Flag{&cli.StringFlag{Name: "reason", Usage: "why, in free `TEXT`"}},
		Action: func(c *cli.Context) error {
			if err := operands(c, strings.Fields(operand)...); err != nil {
				return err
			}
			draft := receipt.Receipt{Kind: receipt.KindControl, Control: name, Target: c.Args().First(), Actor: person(c)}
			if c.Bool("undo") {
				draft.Control = "un" + name
			}
			if operand == "KEY" {
				found, err := publicKeys(draft.Target)
				if err != nil || len(found) != 1 {
					return cmp.Or(err, shell.Usage(c, "give one key at a time, not %d", len(found)))
				}
				draft.Target, draft.Role = found[0], folded(c.String("role"))
			}
			return withLog(c, func(log *chain.Log) error { return control(c, log, draft, operand == "AGENT") })
		},
	}
}

func control(c *cli.Context, log *chain.Log, draft receipt.Receipt, ofAgent bool) error {
	if ofAgent && draft.Target != "" {
		if _, err := log.TrackRecord(c.Context, draft.Target); errors.Is(err, chain.ErrNoAction) {
			tell(c, "warning: the log has never seen the agent %q; check its spelling", draft.Target)
		}
	}
	reason := []byte(c.String("reason"))
	if len(reason) > 0 {
		draft.ReasonDigest = canon.Sum(reason)
	}
	signed, err := log.Append(c.Context, draft, reason)
	if err == nil {
		tell(c, "receipt %d: %s", signed.Seq, strings.TrimSpace(draft.Control+" "+draft.Target))
	}
	return err
}
