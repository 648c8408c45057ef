package tables

import (
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

type approvalRow struct {
	*receipt.Receipt
	request receipt.Request
	pay     *receipt.Payment
}

func (t *Tables) addApproval(e *wire.Entry) {
	r := &e.Receipt
	request := t.audit.Request(r)
	if t.filter.Passes(audit.SubjectOf(&request.Intent, r.Time)) {
		t.approvals.add(&approvalRow{r, request, orZero(request.Intent.Payment)})
	}
}

var approvalColumns = []column[*approvalRow]{
	timeColumn("time_utc", func(r *approvalRow) time.Time { return r.Time }),
	countColumn("seq", func(r *approvalRow) int64 { return r.Seq }),
	textColumn("status", func(r *approvalRow) string { return string(r.Status) }),
	textColumn("actor", func(r *approvalRow) string { return r.Actor }),
	textColumn("approver_key", func(r *approvalRow) string { return r.Endorsement.Key }),
	timeColumn("expires_utc", func(r *approvalRow) time.Time { return r.Expires }),
	textColumn("agent_id", func(r *approvalRow) string { return r.request.Intent.Agent }),
	textColumn("action_type", func(r *approvalRow) string { return r.request.Intent.Type }),
	textColumn("scope", func(r *approvalRow) string { return r.request.Intent.Scope }),
	textColumn("id", func(r *approvalRow) string { return r.request.Intent.ID }),
	moneyColumn("amount", func(r *approvalRow) (string, string) { return r.pay.Amount, r.pay.Currency }),
	textColumn("currency", func(r *approvalRow) string { return r.pay.Currency }),
	textColumn("payee", func(r *approvalRow) string { return r.pay.Payee }),
	textColumn("request", func(r *approvalRow) string { return r.Request }),
}
