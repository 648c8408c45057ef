package auditor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxFindings is how many of one kind the text report lists.
const maxFindings = 100

var booksExtension = extension{flags: booksFlags, start: startBooks, help: `--csv lists the payments, and --against compares them with a provider's
statement: Stripe's balance or payments report, or any CSV. What is unmatched
or differs is listed, and exits with 1:
  --from 2026-06-01 --to 2026-06-30 --against stripe.csv --html june.html
  --against bank.csv --column id=Referenz --column amount=Betrag`}

func booksFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "csv", Usage: "write the period's payments to `FILE`, if the log is valid"},
		&cli.StringFlag{Name: "against", Usage: "compare the period's payments with the statement in `FILE`"},
		&cli.StringSliceFlag{Name: "column", KeepSpace: true,
			Usage: "a statement's column, as `ROLE=HEADER`: id, amount, minor, credit, currency, date, fee, status, type or action_ref"},
		&cli.StringFlag{Name: "decimal", Usage: "the statement's decimal `MARK`: point or comma"},
		&cli.StringFlag{Name: "provider", Usage: "the `NAME` of the statement's provider, if the log has several"},
	}
}

// books are the accountant's outputs.
type books struct{ *run }

func startBooks(r *run) (err error) {
	if err := r.notEmpty("against", "provider"); err != nil {
		return err
	}
	if slices.ContainsFunc([]string{"column", "decimal", "provider"}, r.IsSet) && !r.IsSet("against") {
		return errors.New("--column, --decimal and --provider describe a statement: give it with --against")
	}
	b := &books{r}
	if r.IsSet("csv") {
		err = b.startCSV()
	}
	if r.IsSet("against") && err == nil {
		err = b.startAgainst()
	}
	return err
}

func (b *books) startAgainst() error {
	opts := statement.Options{Columns: b.StringSlice("column"), Decimal: b.String("decimal"), Provider: b.String("provider"), Period: b.filter.Period, Zone: b.zone}
	if !b.Bool("json") {
		opts.Listed = maxFindings
	}
	st, err := statement.Read(b.String("against"), opts)
	if err != nil {
		return err
	}
	b.onClose(func(*result) error {
		st.Close()
		return nil
	})
	b.onAction(func(a *receipt.Action) {
		if a.Intent.Payment != nil {
			st.Add(b.audit.Date(a))
		}
	})
	b.onEnd(func(res *result) error {
		if res.Packet != nil {
			return errors.New("--against needs a whole export: a packet would leave every other row unmatched")
		}
		if res.tally, err = st.Finish(); err != nil {
			return fmt.Errorf("%s: %w", b.String("against"), err)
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

func tallyLines(t *statement.Tally) []string {
	lines := []string{fmt.Sprintf("%s read as %s; period: %s", count(int64(t.Rows), "row"), t.Layout, t.Period), t.Summary()}
	for _, g := range t.Groups() {
		lines = append(lines, g.Title+":")
		for _, f := range g.Findings[:min(g.Count, maxFindings)] {
			lines = append(lines, "  "+f.String())
		}
		if left := g.Count - maxFindings; left > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more, which --json lists", left))
		}
	}
	return append(lines, t.Remarks()...)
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
