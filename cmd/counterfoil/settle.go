package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

func settleCommand() *cli.Command {
	return &cli.Command{
		Name:      "settle",
		Usage:     "record what came of a claim",
		UsageText: "counterfoil settle CLAIM --status STATUS [FLAGS]",
		Description: `CLAIM is the "claim" of a PROCEED. Prints the state of the action.
Settling twice alike is harmless, and a late outcome is still recorded.

  succeeded  it took effect; a retry gets the result
  failed     you are sure that no request took effect; a retry may proceed
  declined   it failed, and the provider stored that under the key, as with
             a card decline; a retry may proceed, with a new key
  unknown    anything else, such as a timeout or a 5xx; a retry is refused

Example:
  counterfoil settle "$claim" --status succeeded --result charge.json \
    --provider-id ch_3Nx --amount 4200 --currency USD --fee 152`,
		Flags:  append(outcomeFlags("the `STATUS`, as above (required)", "what happened, in free `TEXT`"), agentKeyFlag("")),
		Action: taking(settleAction, "CLAIM"),
	}
}

func settleAction(c *cli.Context) error {
	o, err := readOutcome(c, receipt.Succeeded, receipt.Failed, receipt.Declined, receipt.Unknown)
	if err != nil {
		return err
	}
	action, err := settle(c, c.Args().First(), o)
	if errors.Is(err, &receipt.Error{Code: "no_authorization"}) {
		return fmt.Errorf(`%w; give the "claim" that came with PROCEED, not the action_ref, and check --log`, err)
	} else if err != nil {
		return err
	}
	return printState(c, &o, &action)
}

func settle(c *cli.Context, claim string, o chain.Outcome) (action receipt.Action, err error) {
	err = withLog(c, func(log *chain.Log) (err error) {
		action, err = log.Settle(c.Context, claim, o)
		return err
	})
	return action, err
}

// outcomeFlags returns the flags that readOutcome reads.
func outcomeFlags(statusUsage, reasonUsage string) []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "status", Usage: statusUsage},
		&cli.StringFlag{Name: "reason", Usage: reasonUsage},
		&cli.StringFlag{Name: "code", Usage: "a short cause for programs, as a `WORD` signed in clear"},
		&cli.StringFlag{Name: "result", Usage: "a `FILE` with what a retry should get; - is stdin"},
		&cli.StringFlag{Name: "provider-id", Usage: "the provider's `ID` for the effect"},
		&cli.StringFlag{Name: "amount", Usage: "the `N` minor units that the provider confirmed"},
		&cli.StringFlag{Name: "currency", Usage: "the currency `CODE` that it confirmed"},
		&cli.StringFlag{Name: "fee", Usage: "its fee of `N` minor units"},
	}
}

func readOutcome(c *cli.Context, allowed ...receipt.Status) (o chain.Outcome, err error) {
	if err := need(c, "status"); err != nil {
		return o, err
	}
	o = chain.Outcome{ProviderID: c.String("provider-id"), Reason: c.String("reason"), Code: c.String("code"),
		Confirmed: receipt.Confirmed{Amount: c.String("amount"), Currency: c.String("currency"), Fee: c.String("fee")}}
	if o.Status, err = parseStatus(c, "status", c.String("status"), allowed...); err != nil || !c.IsSet("result") {
		return o, err
	}
	if err := notEmpty(c, "result"); err != nil {
		return o, err
	}
	var r result
	if _, err := shell.Read(c.String("result"), func(f io.Reader) (int64, error) { return io.Copy(&r, f) }); err != nil {
		return o, fmt.Errorf("--result: %w", err)
	}
	r.addTo(&o)
	return o, nil
}

// warnOutcome warns if the result was too large to keep, or the action is now disputed.
func warnOutcome(c *cli.Context, o *chain.Outcome, action *receipt.Action) {
	if o.ResultDigest != "" {
		tell(c, "the result is past the limit of 16 MiB, so only its digest is kept")
	}
	if action.State == receipt.Disputed {
		tell(c, "this is recorded, but action %s is disputed: %s; ask a person", action.Ref, timeline.Cause(action.Code))
	}
}

func printState(c *cli.Context, o *chain.Outcome, action *receipt.Action) error {
	warnOutcome(c, o, action)
	_, err := fmt.Fprintln(c.App.Writer, action.State)
	return err
}

// A result collects the bytes written to it. Past the limit on a body it keeps
// only their digest, so its memory is bounded.
type result struct {
	data   []byte
	digest hash.Hash // nil within the limit
}

func (r *result) Write(p []byte) (int, error) {
	if r.digest == nil && len(r.data)+len(p) <= syntax.MaxBody {
		r.data = append(r.data, p...)
		return len(p), nil
	}
	if r.digest == nil {
		r.digest = sha256.New()
		r.digest.Write(r.data)
		r.data = nil
	}
	return r.digest.Write(p)
}

func (r *result) addTo(o *chain.Outcome) {
	o.Result = r.data
	if r.digest != nil {
		o.ResultDigest = hex.EncodeToString(r.digest.Sum(nil))
	}
}
