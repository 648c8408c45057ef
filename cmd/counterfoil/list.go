package main

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"text/tabwriter"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// tableRows is how many rows are lined up together, which bounds memory.
const tableRows = 1000

func listCommand() *cli.Command {
	return &cli.Command{
		Name:      "list",
		Usage:     "list actions, newest first",
		UsageText: "counterfoil list [--state STATE]... [FLAGS]",
		Description: `The states are pending, succeeded, failed, unknown and disputed. The last
two wait for a person. A TIME is a date, a date and time (UTC unless it says
otherwise), or a span such as 24h or 7d that counts back from now.

Examples:
  counterfoil list --state unknown --state disputed
  counterfoil list --agent billing --since 24h --json
  counterfoil list --state unknown --csv > worksheet.csv
  counterfoil list --undelivered --until 3d`,
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "state", Usage: "only in this `STATE`"},
			&cli.StringFlag{Name: "agent", Usage: "only by the agent with this `NAME`"},
			&cli.StringFlag{Name: "type", Usage: "only of this `TYPE`"},
			&cli.StringFlag{Name: "scope", Usage: "only on this `THING`"},
			&cli.StringFlag{Name: "id", Usage: "only with this `ID`"},
			&cli.StringFlag{Name: "task", Usage: "only in the task with this `ID`"},
			&cli.StringFlag{Name: "payee", Usage: "only to the payee with this `ID`"},
			&cli.StringFlag{Name: "provider-id", Usage: "only with this `ID` from the provider"},
			&cli.StringFlag{Name: "since", Usage: "only if first claimed at or after `TIME`"},
			&cli.StringFlag{Name: "until", Usage: "only if first claimed before `TIME`"},
			&cli.BoolFlag{Name: "undelivered", Usage: "only what was paid and not delivered"},
			&cli.IntFlag{Name: "limit", Usage: "at most `N` actions", DefaultText: "all"},
			&cli.BoolFlag{Name: "json", Usage: "print a JSON array"},
			&cli.BoolFlag{Name: "csv", Usage: "print a worksheet, to fill in for resolve --csv"},
		},
		Action: listAction,
	}
}

func listAction(c *cli.Context) error {
	q, err := readQuery(c)
	if err = cmp.Or(operands(c), err); err != nil {
		return err
	}
	if c.IsSet("limit") && c.Int("limit") < 1 {
		return shell.Usage(c, "--limit must be at least 1")
	}
	write := writeTable
	switch {
	case c.Bool("json") && c.Bool("csv"):
		return shell.Usage(c, "give --json or --csv, not both")
	case c.Bool("json"):
		write = writeArray
	case c.Bool("csv"):
		write = statement.WriteWorksheet
	}
	var rows int
	err = report(c, func(log *chain.Log, w io.Writer) error {
		actions := func(yield func(receipt.Action, error) bool) {
			for action, err := range log.List(c.Context, q) {
				if rows++; !yield(action, err) || rows == c.Int("limit") {
					return
				}
			}
		}
		return write(w, actions)
	})
	if err == nil && rows == 0 && !c.Bool("json") {
		tell(c, "no actions found")
	}
	return err
}

func readQuery(c *cli.Context) (q chain.Query, err error) {
	if err := notEmpty(c, "agent", "type", "scope", "id", "task", "payee", "provider-id"); err != nil {
		return q, err
	}
	q = chain.Query{Agent: c.String("agent"), Type: c.String("type"), Scope: c.String("scope"), ID: c.String("id"),
		Task: c.String("task"), Payee: c.String("payee"), ProviderID: c.String("provider-id"), Undelivered: c.Bool("undelivered")}
	for _, word := range listFlag(c, "state") {
		state, err := parseStatus(c, "state", word, receipt.Pending, receipt.Succeeded, receipt.Failed, receipt.Unknown, receipt.Disputed)
		if err != nil {
			return q, err
		}
		q.States = append(q.States, state)
	}
	if q.Since, err = timeFlag(c, "since"); err == nil {
		q.Until, err = timeFlag(c, "until")
	}
	return q, err
}

// writeArray writes one action a line. After an error the array is left open, so
// that no reader takes it for the whole list.
func writeArray(w io.Writer, actions iter.Seq2[receipt.Action, error]) error {
	before, end := "[", "[]\n"
	for action, err := range actions {
		if err != nil {
			return err
		}
		_, err = io.WriteString(w, before)
		if err = cmp.Or(err, shell.JSON(w, action)); err != nil {
			return err
		}
		before, end = ",", "]\n"
	}
	_, err := io.WriteString(w, end)
	return err
}

func writeTable(w io.Writer, actions iter.Seq2[receipt.Action, error]) error {
	table := newTable(w)
	rows := 0
	for a, err := range actions {
		if err != nil {
			return err
		}
		if rows++; rows == 1 {
			_, _ = fmt.Fprintln(table, "REF\tSTATE\tFIRST CLAIMED\tAMOUNT\tAGENT\tTYPE\tSCOPE\tID")
		}
		in, amount := &a.Intent, ""
		if in.Payment != nil {
			amount = money.Format(in.Payment.Amount, in.Payment.Currency)
		}
		// The table writes, and so can fail, only when it is flushed.
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", a.Ref, a.State, when(a.Created),
			cell(amount), cell(in.Agent), cell(in.Type), cell(in.Scope), cell(in.ID))
		if rows%tableRows == 0 {
			if err := table.Flush(); err != nil {
				return err
			}
		}
	}
	return table.Flush()
}

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// cell shortens a value for a table, so that one long value does not widen every row.
func cell(s string) string { return cmp.Or(text.Safe(text.Shorten(s, 48)), "-") }
