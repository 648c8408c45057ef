package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/anchor"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/cli/auditor"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/verify"
)

func anchorCheckCommand() *cli.Command {
	return &cli.Command{
		Name:      "check",
		Usage:     "compare an export with its anchors on a blockchain",
		UsageText: "counterfoil anchor check FILE --key KEY --evm URL [--account ADDRESS...]",
		Description: `Verifies FILE, then asks the node that you choose for every transaction of
the log's account, also those that the export leaves out. Get the account
from the log's owner, apart from the export: a rewritten log could name a
new one. Only an archive node can find an old transaction that is left out.

Exit codes: 0 valid, 1 invalid, 2 could not check, 3 no key was given.

Example:
  counterfoil anchor check log.jsonl --key log.pub \
    --evm https://node.example \
    --account 0x5f2d8c1e0b7a49c3d6e8f0a1b2c3d4e5f6a7b8c9`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "key", KeepSpace: true, Usage: "the log's public `KEY`"},
			evmFlag(),
			&cli.StringSliceFlag{Name: "account", Usage: "the `ADDRESS` that the log sends from"},
			&cli.StringFlag{Name: "until", Usage: "the export's `TIME`, if it is old"},
			&cli.BoolFlag{Name: "json", Usage: "print the report as JSON"},
		},
		Action: anchorCheckAction,
	}
}

func anchorCheckAction(c *cli.Context) error {
	if err := cmp.Or(operands(c, "FILE"), need(c, "evm")); err != nil {
		return err
	}
	report, err := checkOnChain(c)
	if err != nil {
		report = &anchor.Report{Verdict: verify.Unchecked, Error: &verify.Error{Code: "unreadable", Cause: err.Error()}}
	}
	if c.Bool("json") {
		err = shell.JSON(c.App.Writer, report)
	} else if report.Verdict != verify.Unchecked {
		_, err = io.WriteString(c.App.Writer, describeChainReport(report))
	}
	return cmp.Or(err, auditor.Exit(report.Verdict, report.Error))
}

func checkOnChain(c *cli.Context) (_ *anchor.Report, err error) {
	var check anchor.Check
	var opts verify.Options
	if check.Node, err = evm.NewClient(c.String("evm")); err != nil {
		return nil, fmt.Errorf("--evm: %w", err)
	}
	for _, arg := range listFlag(c, "account") {
		var account evm.Address
		if err := account.UnmarshalText([]byte(arg)); err != nil {
			return nil, fmt.Errorf("--account: %w", err)
		}
		check.Accounts = append(check.Accounts, account)
	}
	if opts.Keys, err = shell.PublicKeys(c, "key"); err != nil {
		return nil, err
	}
	if check.Until, err = timeFlag(c, "until"); err != nil {
		return nil, err
	}
	return shell.Read(c.Args().First(), func(r io.Reader) (*anchor.Report, error) { return check.Verify(c.Context, r, opts) })
}

func describeChainReport(r *anchor.Report) string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(text.Safe(fmt.Sprintf(format, args...)) + "\n") }
	if r.Verdict == verify.Invalid {
		line("INVALID (%s): %s", r.Error.Code, r.Error)
	} else {
		line("%s: chain %d anchors receipts 0 to %d; %d beyond", strings.ToUpper(string(r.Verdict)), r.ChainID, r.Reach-1, r.Beyond)
	}
	if r.Comparison == nil {
		return b.String()
	}
	line("")
	for _, account := range r.Accounts {
		line("  account %s", account)
	}
	for _, f := range r.Anchors {
		where := "left out of the export"
		if f.Seq > 0 {
			where = fmt.Sprintf("in receipt %d", f.Seq)
		}
		if !f.Time.IsZero() {
			where = fmt.Sprintf("block %d, %s, %s", f.Block, f.Time.Format(time.RFC3339), where)
		}
		line("  %.66s", f.TxHash)
		line("    the first %d; %s", f.Reach, where)
		if f.Status != attest.Checked {
			line("    %s: %s", strings.ReplaceAll(f.Status, "_", " "), f.Cause)
		}
	}
	line("")
	line("Not checked:")
	for _, gap := range r.NotChecked {
		line("  - %s", gap)
	}
	return b.String()
}
