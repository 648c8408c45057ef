package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func showCommand() *cli.Command {
	return &cli.Command{
		Name:      "show",
		Usage:     "tell one action's story",
		UsageText: "counterfoil show REF [--json | --envelope]",
		Description: `Shows what was meant, where it stands, what to do next, and each receipt in
order. REF is an action_ref, as list prints it. Long arguments and results
are cut short; --json has them whole.

Examples:
  counterfoil show "$ref"
  counterfoil show "$ref" --json | jq -r .state`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
			&cli.BoolFlag{Name: "envelope", Usage: "print the action-ref envelope that other tools read"},
		},
		Action: taking(showAction, "REF"),
	}
}

func showAction(c *cli.Context) error {
	return report(c, func(log *chain.Log, w io.Writer) error {
		a, err := findAction(c, log)
		if err != nil {
			return err
		}
		receipts, err := log.Receipts(c.Context, a.Ref)
		read := func(digest string) ([]byte, error) { return log.Body(c.Context, a.Ref, digest) }
		switch {
		case err != nil:
			return err
		case c.Bool("envelope"):
			return shell.JSON(w, envelopeOf(receipts))
		case c.Bool("json"):
			return writeStoryJSON(w, &a, receipts, read)
		}
		told, err := timeline.Tell(&a, receipts, when, read)
		for _, line := range slices.Concat(told.Lines(&a), []string{""}, strings.Split(timeline.Meaning(&a, when)+nextStep(&a), "\n")) {
			_, _ = fmt.Fprintln(w, text.Safe(line)) // report holds it back, and tells of a failed write
		}
		return err
	})
}

// findAction returns the action that the command's operand names.
func findAction(c *cli.Context, log *chain.Log) (receipt.Action, error) {
	action, err := log.Action(c.Context, c.Args().First())
	if errors.Is(err, chain.ErrNoAction) {
		err = fmt.Errorf("%w; 'counterfoil list' shows those that it has", err)
	}
	return action, err
}

func writeStoryJSON(w io.Writer, a *receipt.Action, receipts []receipt.Receipt, read func(digest string) ([]byte, error)) (err error) {
	body := func(digest string) []byte {
		data, unread := read(digest)
		err = cmp.Or(err, unread)
		return data
	}
	out := struct {
		receipt.Action
		Args     json.RawMessage   `json:"args,omitzero"`
		Result   json.RawMessage   `json:"result,omitzero"`
		Binary   []byte            `json:"result_base64,omitzero"`
		Reasons  map[string]string `json:"reasons,omitempty"` // by reason_digest
		Receipts []receipt.Receipt `json:"receipts"`
	}{Action: *a, Args: body(a.Intent.ArgsDigest), Reasons: map[string]string{}, Receipts: receipts}
	result := body(a.ResultDigest)
	if out.Result = jsonval.Body(result); out.Result == nil {
		out.Binary = result
	}
	for _, r := range receipts {
		if reason := body(r.ReasonDigest); reason != nil {
			out.Reasons[r.ReasonDigest] = string(reason)
		}
	}
	return cmp.Or(err, shell.JSON(w, out))
}

// when writes a time as the console does.
var when = timeline.When

func nextStep(a *receipt.Action) string {
	resolve := fmt.Sprintf("\n  counterfoil resolve %s \\\n    --revision %s \\\n    --reason TEXT --status succeeded    (or failed)", a.Ref, a.Revision)
	switch a.State {
	case receipt.Succeeded:
		return " Nothing ages out: to repeat\nthe action on purpose, claim it with a new --id."
	case receipt.Disputed:
		return " Compare them with the provider's,\nthen say which is true:" + resolve
	case receipt.Unknown:
		return " Look in the provider's records\nfor the key " + a.IdempotencyKey + ", then say what you found:" + resolve
	}
	return ""
}
