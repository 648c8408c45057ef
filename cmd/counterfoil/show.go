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
		Action: showAction,
	}
}

func showAction(c *cli.Context) error {
	if err := operands(c, "REF"); err != nil {
		return err
	}
	return report(c, func(log *chain.Log, w io.Writer) (err error) {
		s := &story{w: w}
		if s.action, err = findAction(c, log); err != nil {
			return err
		}
		if s.receipts, err = log.Receipts(c.Context, s.action.Ref); err != nil {
			return err
		}
		s.read = func(digest string) ([]byte, error) { return log.Body(c.Context, s.action.Ref, digest) }
		if c.Bool("envelope") {
			return shell.JSON(w, envelopeOf(s.receipts))
		}
		if c.Bool("json") {
			return s.writeJSON()
		}
		return s.write()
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

func (s *story) writeJSON() error {
	out := struct {
		receipt.Action
		Args     json.RawMessage   `json:"args,omitzero"`
		Result   json.RawMessage   `json:"result,omitzero"`
		Binary   []byte            `json:"result_base64,omitzero"`
		Reasons  map[string]string `json:"reasons,omitempty"` // by reason_digest
		Receipts []receipt.Receipt `json:"receipts"`
	}{Action: s.action, Args: s.body(s.action.Intent.ArgsDigest), Reasons: map[string]string{}, Receipts: s.receipts}
	result := s.body(s.action.ResultDigest)
	if out.Result = jsonval.Body(result); out.Result == nil {
		out.Binary = result
	}
	for _, r := range s.receipts {
		if reason := s.body(r.ReasonDigest); reason != nil {
			out.Reasons[r.ReasonDigest] = string(reason)
		}
	}
	return cmp.Or(s.err, shell.JSON(s.w, out))
}

// Short names for the wording that all commands share with the console.
var (
	cause            = timeline.Cause
	when, shorten    = timeline.When, timeline.Shorten
	prefixed, joined = timeline.Prefixed, timeline.Joined
)

// A story is one action's timeline, for a terminal. Each line is made safe to show
// there, since it holds the log's text.
type story struct {
	action   receipt.Action
	receipts []receipt.Receipt
	read     func(digest string) ([]byte, error)

	w   io.Writer
	err error // the first error
}

func (s *story) write() error {
	a := &s.action
	told, err := timeline.Tell(a, s.receipts, when, s.read)
	if err != nil {
		return err
	}
	for _, line := range slices.Concat(told.Lines(a), []string{""}, strings.Split(timeline.Meaning(a, when)+nextStep(a), "\n")) {
		if _, err := fmt.Fprintln(s.w, text.Safe(line)); err != nil {
			return err
		}
	}
	return nil
}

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

func (s *story) body(digest string) []byte {
	data, err := s.read(digest)
	s.err = cmp.Or(s.err, err)
	return data
}
