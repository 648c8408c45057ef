package statement

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/cell"
	"github.com/counterfoil/counterfoil/internal/money"
)

var (
	rowHeader     = strings.Fields("file line statement_id statement_date statement_amount statement_currency statement_type statement_status statement_payee")
	paymentHeader = strings.Fields("time_utc state log_amount log_currency provider provider_id payee agent_id scope action_ref")
)

// Results writes a tie-out as CSV. Each row and each payment is on one line only, so
// that the columns of amounts add up to the totals.
type Results struct {
	csv  *csv.Writer
	Rows int64
}

// NewResults starts the file. Flush reports any error in writing it.
func NewResults(w io.Writer) *Results {
	r := &Results{csv: csv.NewWriter(w)}
	r.write("\ufeffresult", "detail", rowHeader, paymentHeader)
	return r
}

func (r *Results) write(result, detail string, row, payment []string) {
	_ = r.csv.Write(append(append([]string{result, detail}, row...), payment...))
}

// add puts the payment beside the first of its rows. The others repeat only its action_ref.
func (r *Results) add(v verdict, logged money.Number, rows []*row) {
	payment := make([]string, len(paymentHeader))
	if c := v.claim; c != nil {
		payment = append([]string{c.Time.Format(time.DateTime), string(c.State), cell.Number(plain(logged))},
			texts(logged.Unit, c.Provider, c.ProviderID, cellAt(c.Payees, 0), c.Agent, c.Scope, c.Ref)...)
	}
	if len(rows) == 0 && v.claim != nil {
		r.write(string(v.result), cell.Text(v.detail), make([]string, len(rowHeader)), payment)
		r.Rows++
	}
	for _, row := range rows {
		amount := plain(row.amount)
		if row.cells[colAside] == remarks { // a total, which must not be added up again
			amount = ""
		}
		cells := append([]string{cell.Text(row.from.name), strconv.Itoa(row.line)}, texts(row.label(), row.date())...)
		cells = append(append(cells, cell.Number(amount)), texts(row.amount.Unit, row.cells[colType], row.cells[colStatus], row.cells[colPayee])...)
		r.write(string(v.result), cell.Text(v.detail), cells, payment)
		r.Rows++
		clear(payment[:len(payment)-1])
	}
}

func texts(values ...string) []string {
	for i, value := range values {
		values[i] = cell.Text(value)
	}
	return values
}

// Flush ends the file.
func (r *Results) Flush() error {
	r.csv.Flush()
	return r.csv.Error()
}
