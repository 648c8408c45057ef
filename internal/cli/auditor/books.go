package auditor

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"
	_ "time/tzdata" // for --zone, on a system that has none

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/internal/audit/report"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxFindings is how many of one kind the text report lists.
const maxFindings = 100

var booksExtension = extension{flags: booksFlags, start: startBooks, help: `--csv lists the payments, --html writes a report to read or print, and --against
compares the payments with a provider's statement: Stripe's balance or payments
report, or any CSV. What is unmatched or differs is listed, and exits with 1:
  --from 2026-06-01 --to 2026-06-30 --against stripe.csv --html june.html
  --against bank.csv --column id=Referenz --column amount=Betrag`}

func booksFlags() []cli.Flag {
	return []cli.Flag{
		&cli.StringFlag{Name: "from", Usage: "the period's first month, day or `TIME`, in UTC or --zone unless it says"},
		&cli.StringFlag{Name: "to", Usage: "its last month or day, included; or the `TIME` at which it stops"},
		&cli.StringFlag{Name: "zone", Usage: "the time zone of the period and the statement: a `NAME` such as Europe/Berlin"},
		&cli.StringFlag{Name: "csv", Usage: "write the period's payments to `FILE`, if the log is valid"},
		&cli.StringFlag{Name: "html", Usage: "write a self-contained report to `FILE`"},
		&cli.StringFlag{Name: "against", Usage: "compare the period's payments with the statement in `FILE`"},
		&cli.StringSliceFlag{Name: "column", KeepSpace: true,
			Usage: "a statement's column, as `ROLE=HEADER`: id, amount, minor, credit, currency, date, fee, status, type or action_ref"},
		&cli.StringFlag{Name: "decimal", Usage: "the statement's decimal `MARK`: point or comma"},
		&cli.StringFlag{Name: "provider", Usage: "the `NAME` of the statement's provider, if the log has several"},
	}
}

// books are the accountant's outputs, which share a period.
type books struct {
	*run
	period   statement.Period
	zone     *time.Location
	calendar statement.Calendar
	tally    *statement.Tally
}

func startBooks(r *run) (err error) {
	if err := checkBooksFlags(r); err != nil {
		return err
	}
	b := &books{run: r, calendar: statement.Calendar{}}
	if b.zone, err = time.LoadLocation(r.String("zone")); err != nil {
		return fmt.Errorf("--zone takes a name such as Europe/Berlin or America/New_York, not %.40q", r.String("zone"))
	}
	if b.period, err = statement.ParsePeriod(r.String("from"), r.String("to"), b.zone); err != nil {
		return err
	}
	if !slices.ContainsFunc([]string{"csv", "html", "against"}, r.IsSet) {
		if slices.ContainsFunc([]string{"from", "to", "zone"}, r.IsSet) {
			return errors.New("--from, --to and --zone need --csv, --against or --html: the whole log is always verified")
		}
		return nil
	}
	r.onReceipt(b.calendar.Note)
	if r.IsSet("csv") {
		err = b.startCSV()
	}
	if r.IsSet("html") && err == nil { // after --csv, whose failure it reports
		err = b.startHTML()
	}
	if r.IsSet("against") && err == nil {
		err = b.startAgainst()
	}
	return err
}

// checkBooksFlags refuses a flag that would have no effect, such as one that an unset
// shell variable has left empty.
func checkBooksFlags(r *run) error {
	for _, name := range []string{"from", "to", "zone", "against", "provider"} {
		if r.IsSet(name) && r.String(name) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	csv, _ := filepath.Abs(r.String("csv"))
	html, _ := filepath.Abs(r.String("html"))
	switch {
	case slices.ContainsFunc([]string{"column", "decimal", "provider"}, r.IsSet) && !r.IsSet("against"):
		return errors.New("--column, --decimal and --provider describe a statement: give it with --against")
	case r.String("csv") != "" && csv == html:
		return errors.New("--csv and --html name the same file")
	}
	return nil
}

func (b *books) startAgainst() error {
	opts := statement.Options{Columns: b.StringSlice("column"), Decimal: b.String("decimal"), Provider: b.String("provider"), Period: b.period, Zone: b.zone}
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
			st.Add(b.calendar.Date(a))
		}
	})
	b.onEnd(func(res *result) error {
		if res.Packet != nil {
			return errors.New("--against needs a whole export: a packet would leave every other row unmatched")
		}
		if b.tally, err = st.Finish(); err != nil {
			return fmt.Errorf("%s: %w", b.String("against"), err)
		}
		res.add("statement", b.tally, "Statement", tallyLines(b.tally)...)
		res.checked("around the guard")
		res.NotChecked = append(res.NotChecked, "that the statement is true and whole, and actions taken around the guard that it does not cover")
		if len(b.tally.Groups()) > 0 {
			res.fail("statement_differs", "the log and the statement disagree: %s", b.tally.Summary())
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
		if p := b.calendar.Date(a); a.Intent.Payment != nil && b.period.Holds(p.Time) {
			listing.Add(p)
		}
	})
	b.onClose(func(res *result) error {
		if !res.sound || len(b.opts.Keys) == 0 {
			out.Discard()
			_, _ = fmt.Fprintln(b.App.ErrWriter, "--csv wrote nothing: it needs a log that is valid under your key")
			return nil
		}
		if err := out.Commit(listing.Flush()); err != nil {
			return err
		}
		res.add("csv", map[string]any{"file": b.String("csv"), "payments": listing.Rows, "period": b.period}, "Payments",
			fmt.Sprintf("%d written to %s; period: %s", listing.Rows, b.String("csv"), b.period))
		return nil
	})
	return nil
}

// startHTML writes a page whatever the verdict, so that none is left saying "valid" from an earlier run.
func (b *books) startHTML() error {
	out, err := newOutput(b.run, "html")
	if err != nil {
		return err
	}
	figures := new(report.Figures)
	b.onAction(func(a *receipt.Action) {
		if dated := b.calendar.Date(a); b.period.Holds(dated.Time) {
			figures.Add(dated)
		}
	})
	b.onClose(func(res *result) error {
		page := &report.Page{Report: res.Report, Period: b.period, Tally: b.tally}
		if res.sound {
			page.Figures = figures
		}
		for _, s := range res.sections {
			if len(s.lines) > 0 && s.member != "statement" && s.member != "csv" {
				page.Notes = append(page.Notes, report.Note{Title: s.title, Lines: s.lines})
			}
		}
		buffered := bufio.NewWriter(out)
		return out.Commit(cmp.Or(page.Write(buffered), buffered.Flush()))
	})
	return nil
}
