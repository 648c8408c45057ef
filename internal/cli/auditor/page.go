package auditor

import (
	"bufio"
	"cmp"
	"slices"

	"github.com/counterfoil/counterfoil/internal/audit/report"
	"github.com/counterfoil/counterfoil/receipt"
)

// startPage writes a page whatever the verdict, so that none is left saying "valid" from an earlier run.
func startPage(r *run) error {
	if !r.IsSet("html") {
		return nil
	}
	out, err := newOutput(r, "html")
	if err != nil {
		return err
	}
	figures := new(report.Figures)
	r.onAction(func(a *receipt.Action) {
		if dated := r.audit.Date(a); r.filter.Chooses(dated) {
			figures.Add(dated)
		}
	})
	r.onClose(func(res *result) error {
		page := &report.Page{Report: res.Report, Filter: r.filter, Exceptions: res.exceptions, Tally: res.tally}
		if res.sound {
			page.Figures = figures
		}
		for _, s := range res.sections {
			if len(s.lines) > 0 && !slices.Contains([]string{"statement", "tie_out", "csv", "tables", "saved"}, s.member) {
				page.Notes = append(page.Notes, report.Note{Title: s.title, Lines: s.lines, First: s.first})
			}
		}
		buffered := bufio.NewWriter(out)
		return out.Commit(cmp.Or(page.Write(buffered), buffered.Flush()))
	})
	return nil
}
