package auditor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxFindings is how many of one kind the text report lists.
const maxFindings = 100

func checkBooks(r *run) error {
	for _, name := range []string{"against", "provider", "paid"} {
		if slices.ContainsFunc(r.StringSlice(name), func(value string) bool { return strings.TrimSpace(value) == "" }) {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for _, name := range []string{"column", "decimal", "provider", "direction", "paid", "lag", "tie-out"} {
		if r.IsSet(name) && !r.IsSet("against") {
			return fmt.Errorf("--%s is about a statement: give it with --against", name)
		}
	}
	if lag := r.Int("lag"); r.IsSet("lag") && (lag < 1 || lag > 366) {
		return errors.New("--lag takes a number of days from 1 to 366")
	}
	return shell.NotEmpty(r.Context, "direction")
}

func startAgainst(r *run) (err error) {
	if !r.IsSet("against") {
		return nil
	}
	opts := statement.Options{
		Columns: r.StringSlice("column"), Decimal: r.String("decimal"), Direction: r.String("direction"), Paid: r.StringSlice("paid"),
		Lag: r.Int("lag"), Providers: r.StringSlice("provider"), Period: r.filter.Period,
	}
	if r.IsSet("zone") {
		opts.Zone = r.zone
	}
	if r.IsSet("save") || r.IsSet("resume") {
		opts.Ties = r.audit
	}
	if !r.Bool("json") {
		opts.Listed = maxFindings
	}
	if r.IsSet("tie-out") {
		if opts.Results, err = r.startResults(); err != nil {
			return err
		}
	}
	tieOut, err := statement.Read(r.StringSlice("against"), opts)
	if err != nil {
		return err
	}
	r.onClose(func(*result) error {
		tieOut.Close()
		return nil
	})
	r.onAction(func(a *receipt.Action) {
		if a.Intent.Payment != nil {
			tieOut.Add(r.audit.Date(a))
		}
	})
	r.onEnd(func(res *result) error {
		if res.Packet != nil {
			return errors.New("--against needs a whole export: a packet would leave every other row unmatched")
		}
		if res.tally, err = tieOut.Finish(); err != nil {
			return err
		}
		res.add("statement", res.tally, "Statement", tallyLines(res.tally)...)
		res.checked("around the guard")
		res.NotChecked = append(res.NotChecked, "that the statement is true and whole, and actions taken around the guard that it does not cover")
		if len(res.tally.Groups()) > 0 {
			res.fail("statement_differs", "the log and the statement disagree: %s", res.tally.Summary())
		}
		return nil
	})
	return nil
}

func (r *run) startResults() (*statement.Results, error) {
	out, err := newOutput(r, "tie-out")
	if err != nil {
		return nil, err
	}
	results := statement.NewResults(out)
	r.onClose(func(res *result) error {
		if !r.mayWrite("tie-out", res) || res.tally == nil {
			out.Discard()
			return nil
		}
		res.add("tie_out", map[string]any{"file": r.String("tie-out"), "lines": results.Rows}, "Tie-out",
			fmt.Sprintf("%s written to %s", count(results.Rows, "line"), r.String("tie-out")))
		return out.Commit(results.Flush())
	})
	return results, nil
}

func tallyLines(t *statement.Tally) (lines []string) {
	for _, s := range t.Statements {
		line := fmt.Sprintf("%s read as %s; period: %s", count(int64(s.Rows), "row"), s.Layout, t.Period)
		if len(t.Statements) > 1 {
			line = s.File + ": " + line
		}
		if lines = append(lines, line); s.Columns != nil {
			lines = append(lines, "  columns: "+s.Reading())
		}
	}
	lines = append(lines, t.Summary())
	for _, g := range t.Lists() {
		lines = append(lines, g.Title+":")
		for _, f := range g.Findings[:min(g.Count, maxFindings)] {
			lines = append(lines, "  "+f.String())
		}
		if left := g.Count - maxFindings; left > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which --json and --tie-out list", left))
		}
	}
	return slices.Concat(lines, t.Remarks(), totalLines(t.Totals))
}

// totalLines lays out a table for each currency.
func totalLines(totals []statement.Total) (lines []string) {
	width := len("difference")
	for _, t := range totals {
		width = max(width, len(t.Statement), len(t.Log), len(t.Difference))
	}
	line := func(title string, rows, statement, payments, log, difference any) {
		lines = append(lines, fmt.Sprintf("%-23s %7v  %*v %9v  %*v  %*v", title, rows, width, statement, payments, width, log, width, difference))
	}
	for i, t := range totals {
		if i == 0 || t.Currency != totals[i-1].Currency {
			line(fmt.Sprintf("in %.60s:", cmp.Or(t.Currency, "no stated currency")), "rows", "statement", "payments", "log", "difference")
		}
		line("  "+t.Result, t.Rows, t.Statement, t.Payments, t.Log, t.Difference)
	}
	return lines
}

func startCSV(r *run) error {
	if !r.IsSet("csv") {
		return nil
	}
	out, err := newOutput(r, "csv")
	if err != nil {
		return err
	}
	listing := statement.NewListing(out)
	r.onAction(func(a *receipt.Action) {
		if p := r.audit.Date(a); a.Intent.Payment != nil && r.filter.Chooses(p) {
			listing.Add(p)
		}
	})
	r.onClose(func(res *result) error {
		if !r.mayWrite("csv", res) {
			out.Discard()
			return nil
		}
		if err := out.Commit(listing.Flush()); err != nil {
			return err
		}
		res.add("csv", map[string]any{"file": r.String("csv"), "payments": listing.Rows, "period": r.filter.Period}, "Payments",
			fmt.Sprintf("%d written to %s; period: %s", listing.Rows, r.String("csv"), r.filter))
		return nil
	})
	return nil
}
