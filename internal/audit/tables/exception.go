package tables

import (
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
)

// An exceptionRow is an exception and its money, if that is in one currency.
type exceptionRow struct {
	*audit.Exception
	total audit.Total
}

func (t *Tables) addException(x *audit.Exception) {
	row := &exceptionRow{Exception: x}
	if len(x.Money) == 1 {
		row.total = x.Money[0]
	}
	t.exceptions.add(row)
}

func (r *exceptionRow) payments() (n int64) {
	for _, total := range r.Money {
		n += total.Payments
	}
	return n
}

var exceptionColumns = []column[*exceptionRow]{
	timeColumn("time_utc", func(r *exceptionRow) time.Time { return r.Time }),
	countColumn("seq", func(r *exceptionRow) int64 { return r.Seq }),
	textColumn("code", func(r *exceptionRow) string { return string(r.Code) }),
	textColumn("actor", func(r *exceptionRow) string { return r.Actor }),
	textColumn("action_ref", func(r *exceptionRow) string { return r.Ref }),
	textColumn("agent_id", func(r *exceptionRow) string { return r.Agent }),
	textColumn("action_type", func(r *exceptionRow) string { return r.Type }),
	textColumn("mandate_id", func(r *exceptionRow) string { return r.Mandate }),
	textColumn("related_ref", func(r *exceptionRow) string { return r.Related }),
	textColumn("detail", func(r *exceptionRow) string { return r.Detail }),
	timeColumn("until_utc", func(r *exceptionRow) time.Time { return r.Until }),
	countColumn("payments", (*exceptionRow).payments),
	moneyColumn("paid", func(r *exceptionRow) (string, string) { return r.total.Paid, r.total.Currency }),
	moneyColumn("open", func(r *exceptionRow) (string, string) { return r.total.Open, r.total.Currency }),
	textColumn("currency", func(r *exceptionRow) string { return r.total.Currency }),
	textColumn("money", (*exceptionRow).Moved),
}
