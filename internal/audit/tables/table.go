// Package tables writes an audit as CSV files, for a spreadsheet or a database.
// docs/tables.md lists their columns, which may only ever gain new ones at the end.
package tables

import (
	"bufio"
	"cmp"
	"context"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/cell"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// Tables are the files of one audit.
type Tables struct {
	audit  *audit.Audit
	filter audit.Filter

	actions    *table[*actionRow]
	receipts   *table[*receiptRow]
	approvals  *table[*approvalRow]
	mandates   *table[*orderRow]
	exceptions *table[*exceptionRow]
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
		t.actions.flush(), t.receipts.flush(), t.approvals.flush(), t.mandates.flush(), t.exceptions.flush(),
	)
	return map[string]int64{"actions.csv": t.actions.rows, "receipts.csv": t.receipts.rows, "approvals.csv": t.approvals.rows,
		"mandates.csv": t.mandates.rows, "exceptions.csv": t.exceptions.rows}, err
}

// A column has a name, and makes a row's cell.
type column[R any] struct {
	name string
	cell func(R) string
}

func textColumn[R any](name string, value func(R) string) column[R] {
	return column[R]{name, func(r R) string { return cell.Text(value(r)) }}
}

func listColumn[R any](name string, values func(R) []string) column[R] {
	return textColumn(name, func(r R) string { return strings.Join(values(r), ", ") })
}

func timeColumn[R any](name string, value func(R) time.Time) column[R] {
	return column[R]{name, func(r R) string {
		if t := value(r); !t.IsZero() {
			return t.UTC().Format(time.DateTime)
		}
		return ""
	}}
}

func countColumn[R any](name string, value func(R) int64) column[R] {
	return column[R]{name, func(r R) string { return strconv.FormatInt(value(r), 10) }}
}

// optionalColumn is countColumn for a number in which zero means none.
func optionalColumn[R any](name string, value func(R) int64) column[R] {
	return column[R]{name, func(r R) string {
		if n := value(r); n != 0 {
			return strconv.FormatInt(n, 10)
		}
		return ""
	}}
}

// moneyColumn shows an amount of minor units in major ones, as a spreadsheet's user expects.
func moneyColumn[R any](name string, value func(R) (amount, currency string)) column[R] {
	return column[R]{name, func(r R) string {
		amount, currency := value(r)
		if digits, negative := strings.CutPrefix(amount, "-"); negative {
			return cell.Number("-" + money.Major(digits, currency))
		}
		return cell.Number(money.Major(amount, currency))
	}}
}

// minorColumn shows an amount as the log holds it, for a database's integers.
func minorColumn[R any](name string, value func(R) (amount, currency string)) column[R] {
	return column[R]{name, func(r R) string {
		amount, _ := value(r)
		return cell.Number(amount)
	}}
}

type table[R any] struct {
	csv     *csv.Writer
	columns []column[R]
	record  []string
	rows    int64
}

func newTable[R any](w io.Writer, columns []column[R]) *table[R] {
	t := &table[R]{csv: csv.NewWriter(bufio.NewWriterSize(w, 128<<10)), columns: columns}
	for _, c := range columns {
		t.record = append(t.record, c.name)
	}
	t.record[0] = "\ufeff" + t.record[0] // the byte order mark makes Excel read UTF-8
	_ = t.csv.Write(t.record)            // the error sticks
	return t
}

func (t *table[R]) add(row R) {
	for i, c := range t.columns {
		t.record[i] = c.cell(row)
	}
	_ = t.csv.Write(t.record)
	t.rows++
}

func (t *table[R]) flush() error {
	t.csv.Flush()
	return t.csv.Error()
}

// orZero lets a column read the members of what a row may lack.
func orZero[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}
