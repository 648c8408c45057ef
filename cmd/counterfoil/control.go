package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func freezeCommand() *cli.Command {
	freeze := controlCommand("freeze", "AGENT", "stop an agent at once", "unfreeze")
	freeze.UsageText = "counterfoil freeze AGENT [--undo] [--reason TEXT]"
	freeze.Description = `Each new action of the agent is DENIED. What it has done is still replayed,
and what is under way can still be settled.

Example:
  counterfoil freeze billing --reason "paying the wrong vendors"`
	return freeze
}

func mandateTrustCommand() *cli.Command {
	trust := controlCommand("trust", "KEY", "trust the key of an owner, a cosigner or an agent", "distrust")
	trust.Description = `An owner's key can endorse mandates, and a cosigner's vouches for outcomes. Once
an agent has had a key, each of its claims and outcomes must be signed by one.
After --undo, what the key has already signed stands.

Example:
  counterfoil mandate trust billing.pub --role agent --agent billing`
	trust.Flags = append(trust.Flags, &cli.StringFlag{Name: "role", Value: "owner", Usage: "the key's `ROLE`: owner, cosigner or agent"},
		&cli.StringFlag{Name: "agent", Usage: "with --role agent, that agent's `NAME`"})
	return trust
}

// controlCommand appends the control receipt of its own name or, with --undo, its opposite.
func controlCommand(name, operand, usage, opposite string) *cli.Command {
	flags := []cli.Flag{&cli.StringFlag{Name: "reason", Usage: "why, in free `TEXT`"}}
	if opposite != "" {
		flags = append(flags, &cli.BoolFlag{Name: "undo", Usage: "take it back"})
	}
	return &cli.Command{
		Name: name, Usage: usage, Flags: flags,
		UsageText: strings.TrimSpace("counterfoil mandate "+name+" "+operand) + " [FLAGS]",
		Action: func(c *cli.Context) error {
			if err := operands(c, strings.Fields(operand)...); err != nil {
				return err
			}
			draft := receipt.Receipt{Kind: receipt.KindControl, Control: name, Target: c.Args().First(), Actor: person(c)}
			if c.Bool("undo") {
				draft.Control = opposite
			}
			if operand == "KEY" {
				found, err := hexKeys(keys.LoadPublic(draft.Target))
				if err != nil || len(found) != 1 {
					return cmp.Or(err, shell.Usage(c, "give one key at a time, not %d", len(found)))
				}
				draft.Target, draft.Role, draft.Agent = found[0], folded(c.String("role")), c.String("agent")
				if (draft.Role == "agent") != (draft.Agent != "") {
					return shell.Usage(c, "--role agent and --agent NAME go together")
				}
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
	draft.ReasonDigest = canon.SumText(c.String("reason"))
	signed, err := log.Append(c.Context, draft, []byte(c.String("reason")))
	if err == nil && signed.Kind == "" {
		tell(c, "nothing to do: that is how it stands")
	} else if err == nil {
		tell(c, "receipt %d: %s", signed.Seq, strings.TrimSpace(draft.Control+" "+draft.Target))
	}
	return err
}
