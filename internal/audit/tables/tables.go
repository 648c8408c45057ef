// Package tables writes an audit as CSV files, for a spreadsheet or a database.
// docs/auditors/tables.md lists their columns, which may only ever gain new ones at the end.
package tables

import (
	"cmp"
	"context"
	"io"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/receipt"
)

// Tables are the files of one audit.
type Tables struct {
	audit  *audit.Audit
	filter audit.Filter

	actions    *table[actionRow]
	receipts   *table[receiptRow]
	approvals  *table[approvalRow]
	mandates   *table[orderRow]
	exceptions *table[exceptionRow]
}

// Names are those of the files.
var Names = []string{"actions.csv", "receipts.csv", "approvals.csv", "mandates.csv", "exceptions.csv"}

// Start begins the tables before the export is read. files has a writer for each of Names.
func Start(a *audit.Audit, f audit.Filter, files map[string]io.Writer) *Tables {
	t := &Tables{audit: a, filter: f,
		actions:    newTable(files["actions.csv"], actionColumns),
		receipts:   newTable(files["receipts.csv"], receiptColumns),
		approvals:  newTable(files["approvals.csv"], approvalColumns),
		mandates:   newTable(files["mandates.csv"], orderColumns),
		exceptions: newTable(files["exceptions.csv"], exceptionColumns),
	}
	a.Watch(t.addReceipt)
	return t
}

// Finish writes the rest once the export has passed, and returns the rows in each file.
func (t *Tables) Finish(ctx context.Context) (rows map[string]int64, err error) {
	err = cmp.Or(
		t.audit.EachAction(func(a *receipt.Action) error { t.addAction(a); return ctx.Err() }),
		t.audit.EachKept(t.addApproval, receipt.KindApproval),
		t.audit.EachKept(t.addOrder, receipt.KindMandate, receipt.KindControl),
		t.audit.EachException(t.filter, func(x *audit.Exception) error { t.addException(x); return ctx.Err() }),
		t.Close(),
	)
	return map[string]int64{"actions.csv": t.actions.rows, "receipts.csv": t.receipts.rows, "approvals.csv": t.approvals.rows,
		"mandates.csv": t.mandates.rows, "exceptions.csv": t.exceptions.rows}, err
}

// Close stops all writing. It must be called, unless Finish is.
func (t *Tables) Close() error {
	return cmp.Or(t.actions.end(), t.receipts.end(), t.approvals.end(), t.mandates.end(), t.exceptions.end())
}
