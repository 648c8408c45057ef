package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

func recordCommand() *cli.Command {
	return &cli.Command{
		Name:      "record",
		Usage:     "print an agent's track record and score",
		UsageText: "counterfoil record AGENT [--json]",
		Description: `In each currency the score is 100 V / (V + 10 D + 10 S), rounded down.
V is the spend that a provider's record or a trusted cosigner vouches for,
D all that was ever disputed, and S the largest amount granted (at least
10000). The agent's score is the lowest of them. verify recomputes it.

Example:
  counterfoil record billing`,
		Flags:  []cli.Flag{&cli.BoolFlag{Name: "json", Usage: "print JSON"}},
		Action: taking(recordAction, "AGENT"),
	}
}

func recordAction(c *cli.Context) error {
	return report(c, func(log *chain.Log, w io.Writer) error {
		record, err := log.TrackRecord(c.Context, c.Args().First())
		switch {
		case err != nil:
			return err
		case c.Bool("json"):
			return shell.JSON(w, record)
		}
		if err := writeRecord(w, &record); err != nil {
			return err
		}
		return writeRefunds(c, log, w, &record)
	})
}

// writeRefunds splits what the score counts as spent into payments and refunds, if there are any
// refunds.
func writeRefunds(c *cli.Context, log *chain.Log, w io.Writer, r *receipt.TrackRecord) error {
	const mostRead = 50_000 // actions, since no record holds the refunds apart
	if len(r.Totals) == 0 {
		return nil
	} else if r.Actions > mostRead {
		_, err := fmt.Fprintln(w, "\nSPENT includes any refunds. The console shows them apart.")
		return err
	}
	sums := map[bool]money.Sums{false: {}, true: {}}
	for a, err := range log.List(c.Context, chain.Query{Agent: r.Agent}) {
		if err != nil {
			return err
		}
		dated := statement.Dated{Action: &a}
		sums[dated.Refund()].Add(dated.Moved())
	}
	if len(sums[true]) == 0 {
		return nil
	}
	_, err := fmt.Fprintf(w, "\nSPENT includes refunds: it paid %s, and refunded %s.\n", text.Safe(cmp.Or(sums[false].String(), "nothing")), text.Safe(sums[true].String()))
	return err
}

func writeRecord(w io.Writer, r *receipt.TrackRecord) error {
	table := newTable(w)
	_, _ = fmt.Fprintf(table, "Agent    %s\nScore    %d of 100\nActions  %d: %d succeeded, %d failed, %d open; %d ever disputed\nReplays  %d\n",
		text.Safe(r.Agent), r.Score, r.Actions, r.Succeeded, r.Failed, r.Actions-r.Succeeded-r.Failed, r.Disputes, r.Replays)
	if r.Frozen {
		_, _ = fmt.Fprintln(table, "It is frozen.")
	}
	for i, t := range r.Totals {
		if i == 0 {
			_, _ = fmt.Fprintln(table, "\nCURRENCY\tSCORE\tSPENT\tVOUCHED\tDISPUTED\tLARGEST\tPREVENTED")
		}
		_, _ = fmt.Fprintf(table, "%s\t%d", cell(money.Name(t.Currency)), t.Score)
		for _, amount := range []string{t.Spent, t.Vouched, t.Disputed, t.Scale, t.Prevented} {
			_, _ = fmt.Fprint(table, "\t", cell(money.Format(amount, t.Currency)))
		}
		_, _ = fmt.Fprintln(table)
	}
	return table.Flush()
}
