package main

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/service/alert"
	"github.com/counterfoil/counterfoil/internal/text"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:      "status",
		Usage:     "say what waits for a person, and fail if it has waited long",
		UsageText: "counterfoil status [--max-wait TIME] [--json]",
		Description: `Lists unknown and disputed actions and waiting approvals, oldest first,
with the money at stake. Exits 0 if none has waited for --max-wait, 1 if
one has, and 2 if it cannot tell.

Example:
  counterfoil status --max-wait 30m > status.txt || mail ops < status.txt`,
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "max-wait", Value: time.Hour, Usage: "the `TIME` that is too long to wait"},
			&cli.BoolFlag{Name: "json", Usage: "print JSON"},
		},
		Action: taking(statusAction),
	}
}

func statusAction(c *cli.Context) error {
	limit, overdue := c.Duration("max-wait"), 0
	if limit < 0 {
		return shell.Usage(c, "--max-wait must not be below zero")
	}
	err := report(c, func(log *chain.Log, w io.Writer) error {
		s, err := alert.Read(c.Context, log)
		if err != nil {
			return err
		}
		for _, item := range s.Items {
			if max(s.Time.Sub(item.Since), 0) >= limit {
				overdue++
			}
		}
		if c.Bool("json") {
			return shell.JSON(w, struct {
				*alert.Summary
				Overdue int `json:"overdue"`
			}{s, overdue})
		}
		table := newTable(w) // a line with no tab ends its columns, so each part lines up by itself
		writeTrial(table, s)
		writeSummary(table, s)
		writeIdentical(table, s)
		return table.Flush()
	})
	if err == nil && overdue > 0 {
		return shell.Exit(1, fmt.Errorf("%d waiting for %s or more; see 'counterfoil show' and 'counterfoil approve'", overdue, timeline.Span(limit)))
	}
	return err
}

func writeSummary(table io.Writer, s *alert.Summary) {
	if len(s.Items) == 0 {
		_, _ = fmt.Fprintf(table, "Nothing needs a person; %d under way.\n", s.Pending)
		return
	}
	_, _ = fmt.Fprintf(table, "%d unknown, %d disputed, %d to approve%s.\n\n", s.Count("unknown"), s.Count("disputed"),
		s.Count(alert.Approval), text.Prefixed("; at stake: ", text.Safe(s.AtStake.String())))
	_, _ = fmt.Fprintln(table, "WAITED\tKIND\tAMOUNT\tAGENT\tSCOPE\tACTION OR REQUEST")
	for _, i := range s.Items {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", timeline.Span(s.Time.Sub(i.Since)), i.Kind,
			cell(money.Format(i.Amount, i.Currency)), cell(i.Agent), cell(i.Scope), cmp.Or(i.Ref, i.Request))
	}
}

func writeIdentical(table io.Writer, s *alert.Summary) {
	if len(s.Identical) == 0 {
		return
	}
	_, _ = fmt.Fprint(table, "\nA gateway took an identical request for a retry of these. If one was meant\nas a second payment, that was not made.\n\n")
	_, _ = fmt.Fprintln(table, "AGO\tAMOUNT\tAGENT\tSCOPE\tACTION")
	for _, i := range s.Identical {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", timeline.Span(s.Time.Sub(i.Since)),
			cell(money.Format(i.Amount, i.Currency)), cell(i.Agent), cell(i.Scope), i.Ref)
	}
}

func writeTrial(table io.Writer, s *alert.Summary) {
	if !s.Trial {
		return
	}
	if len(s.Stopped) == 0 {
		_, _ = fmt.Fprint(table, "This is a trial log, which stops nothing. A real one would have stopped nothing so far.\n\n")
		return
	}
	_, _ = fmt.Fprint(table, "This is a trial log, which stops nothing. A real one would have:\n\nDONE THIS\tCLAIMS\tWORTH\tANSWER\tBECAUSE\n")
	for _, t := range s.Stopped {
		_, _ = fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", t.Effect, t.Claims, cell(money.Format(t.Amount, t.Currency)), t.Answer, cell(t.Code))
	}
	_, _ = fmt.Fprintln(table)
}
