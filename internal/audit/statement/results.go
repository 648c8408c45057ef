package statement

import (
	"io"
	"slices"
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
type Results struct{ csvFile }

// NewResults starts the file. Flush reports any error in writing it.
func NewResults(w io.Writer) *Results {
	return &Results{newCSVFile(w, slices.Concat([]string{"result", "detail"}, rowHeader, paymentHeader))}
}

// add puts the payment beside the first of its rows. The others repeat only its action_ref.
func (r *Results) add(v verdict, logged money.Number, rows []*row) {
	lead, payment := []string{string(v.result), cell.Text(v.detail)}, make([]string, len(paymentHeader))
	if c := v.claim; c != nil {
		payment = append([]string{c.Time.Format(time.DateTime), string(c.State), cell.Number(plain(logged))},
			texts(logged.Unit, c.Provider, c.ProviderID, cellAt(c.Payees, 0), c.Agent, c.Scope, c.Ref)...)
	}
	if len(rows) == 0 && v.claim != nil {
		r.write(lead, make([]string, len(rowHeader)), payment)
	}
	for _, row := range rows {
		amount := plain(row.amount)
		if row.cells[colAside] == remarks { // a total, which must not be added up again
			amount = ""
		}
		cells := append([]string{cell.Text(row.from.name), strconv.Itoa(row.line)}, texts(row.label(), row.date())...)
		cells = append(append(cells, cell.Number(amount)), texts(row.amount.Unit, row.cells[colType], row.cells[colStatus], row.cells[colPayee])...)
		r.write(lead, cells, payment)
		clear(payment[:len(payment)-1])
	}
}
