package main

import (
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
)

// cosignCommand is counterfoil-verify's cosign, plus --append, which needs the log.
func cosignCommand() *cli.Command {
	command := auditor.Cosign("counterfoil")
	command.UsageText += "\ncounterfoil cosign --append DRAFT"
	command.Description += "\n\nThe owner then adds the draft to the log:\n  counterfoil cosign --append draft.json"
	command.Flags = append(command.Flags, &cli.StringFlag{Name: "append", Usage: "add a cosigner's `DRAFT` to the log"})
	sign := command.Action
	command.Action = func(c *cli.Context) error {
		if c.IsSet("append") {
			return appendCosignature(c)
		}
		return sign(c)
	}
	return command
}

func appendCosignature(c *cli.Context) error {
	if c.NArg() > 0 || c.IsSet("key") || c.IsSet("log-key") || c.IsSet("role") {
		return shell.Usage(c, "--append takes a draft that is already signed, and nothing else")
	}
	draft, err := shell.Read(c.String("append"), auditor.ReadDraft)
	if err != nil {
		return err
	}
	return report(c, func(log *chain.Log, w io.Writer) error {
		signed, err := log.Append(c.Context, draft)
		if err != nil {
			return err
		}
		verb := "Recorded"
		if signed.Kind == "" {
			verb = "Already recorded"
		}
		_, err = fmt.Fprintf(w, "%s: %s %s cosigned action %s\n", verb, draft.Role, draft.Endorsement.Key, draft.Ref)
		return err
	})
}

func verifyCommand() *cli.Command {
	command := auditor.Verify("counterfoil verify")
	// --extends applies when a log is opened, and verify opens none. Refuse the flag
	// rather than ignore it.
	command.Before = func(c *cli.Context) error {
		if c.String("extends") != os.Getenv("COUNTERFOIL_EXTENDS") {
			return shell.Usage(c, "--extends is for opening a log; to compare a file with a checkpoint, give --checkpoint")
		}
		return nil
	}
	return command
}
