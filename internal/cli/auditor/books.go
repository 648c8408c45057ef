package auditor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxFindings is how many of one kind the text report lists.
const maxFindings = 100

var booksExtension = extension{flags: booksFlags, start: startBooks, help: `--csv lists the payments, and --against compares them with statements: those of
Stripe, PayPal, Wise, Adyen and Square, CAMT.053, OFX, or any CSV or .xlsx. What
is unmatched or differs is listed, and exits with 1:
  --from 2026-06 --to 2026-06 --against stripe.csv --against bank.xml
  --against bank.csv --column id=Referenz --tie-out result.csv`}

func booksFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "csv", Usage: "write the period's payments to `FILE`, if the log is valid"},
		&cli.StringSliceFlag{Name: "against", KeepSpace: true, Usage: "compare the period's payments with the statement in `FILE`"},
		&cli.StringFlag{Name: "tie-out", Usage: "write the result for each row and each payment to `FILE`, as CSV"},
		&cli.StringSliceFlag{Name: "column", KeepSpace: true,
			Usage: "a statement's column, as `ROLE=HEADER`: id, amount, minor, credit, direction, currency, date, payee, fee, status, type or action_ref"},
		&cli.StringFlag{Name: "decimal", Usage: "the statement's decimal `MARK`: point or comma"},
		&cli.StringFlag{Name: "direction", Usage: "the `WAY` that the log's payments go at a bank: out, unless you say in"},
		&cli.StringSliceFlag{Name: "paid", Usage: "a further `STATUS` in a statement that means paid"},
		&cli.IntFlag{Name: "lag", DefaultText: strconv.Itoa(statement.DefaultLag), Usage: "how many `DAYS` after a payment its row may be dated"},
		&cli.StringSliceFlag{Name: "provider", KeepSpace: true, Usage: "the `NAME` of a statement's provider, if the log has several"},
	}
}

// books are the accountant's outputs.
type books struct{ *run }

func startBooks(r *run) (err error) {
	b := &books{r}
	if err := b.checkFlags(); err != nil {
		return err
	}
	if r.IsSet("csv") {
		err = b.startCSV()
	}
	if r.IsSet("against") && err == nil {
		err = b.startAgainst()
	}
	return err
}

func (b *books) checkFlags() error {
	for _, name := range []string{"against", "provider", "paid"} {
		if slices.ContainsFunc(b.StringSlice(name), func(value string) bool { return strings.TrimSpace(value) == "" }) {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	for _, name := range []string{"column", "decimal", "provider", "direction", "paid", "lag", "tie-out"} {
		if b.IsSet(name) && !b.IsSet("against") {
			return fmt.Errorf("--%s is about a statement: give it with --against", name)
		}
	}
	if lag := b.Int("lag"); b.IsSet("lag") && (lag < 1 || lag > 366) {
		return errors.New("--lag takes a number of days from 1 to 366")
	}
	return b.notEmpty("direction")
}

func (b *books) startAgainst() (err error) {
	opts := statement.Options{
		Columns: b.StringSlice("column"), Decimal: b.String("decimal"), Direction: b.String("direction"), Paid: b.StringSlice("paid"),
		Lag: b.Int("lag"), Providers: b.StringSlice("provider"), Period: b.filter.Period,
	}
	if b.IsSet("zone") {
		opts.Zone = b.zone
	}
	if b.IsSet("save") || b.IsSet("resume") {
		opts.Ties = b.audit
	}
	if !b.Bool("json") {
		opts.Listed = maxFindings
	}
	if b.IsSet("tie-out") {
		if opts.Results, err = b.startResults(); err != nil {
			return err
		}
	}
	tieOut, err := statement.Read(b.StringSlice("against"), opts)
	if err != nil {
		return err
	}
	b.onClose(func(*result) error {
		tieOut.Close()
		return nil
	})
	b.onAction(func(a *receipt.Action) {
		if a.Intent.Payment != nil {
			tieOut.Add(b.audit.Date(a))
		}
	})
	b.onEnd(func(res *result) error {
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

func (b *books) startResults() (*statement.Results, error) {
	out, err := newOutput(b.run, "tie-out")
	if err != nil {
		return nil, err
	}
	results := statement.NewResults(out)
	b.onClose(func(res *result) error {
		if !b.mayWrite("tie-out", res) || res.tally == nil {
			out.Discard()
			return nil
		}
		res.add("tie_out", map[string]any{"file": b.String("tie-out"), "lines": results.Rows}, "Tie-out",
			fmt.Sprintf("%s written to %s", count(results.Rows, "line"), b.String("tie-out")))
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

func (b *books) startCSV() error {
	out, err := newOutput(b.run, "csv")
	if err != nil {
		return err
	}
	listing := statement.NewListing(out)
	b.onAction(func(a *receipt.Action) {
		if p := b.audit.Date(a); a.Intent.Payment != nil && b.filter.Chooses(p) {
			listing.Add(p)
		}
	})
	b.onClose(func(res *result) error {
		if !b.mayWrite("csv", res) {
			out.Discard()
			return nil
		}
		if err := out.Commit(listing.Flush()); err != nil {
			return err
		}
		res.add("csv", map[string]any{"file": b.String("csv"), "payments": listing.Rows, "period": b.filter.Period}, "Payments",
			fmt.Sprintf("%d written to %s; period: %s", listing.Rows, b.String("csv"), b.filter))
		return nil
	})
	return nil
}
