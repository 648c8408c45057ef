package tables

import (
	"cmp"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

type receiptRow struct {
	receipt.Receipt
	hash  string
	about audit.Subject
}

func (t *Tables) addReceipt(e *wire.Entry, action *receipt.Action) {
	row := &receiptRow{Receipt: e.Receipt, hash: e.ID} // a copy, since the entry will be reused
	r := &row.Receipt
	switch {
	case r.Intent != nil:
		row.about = audit.SubjectOf(r.Intent, r.Time)
	case action != nil:
		row.about = audit.SubjectOf(&action.Intent, r.Time)
	case r.Kind == receipt.KindApproval:
		row.about = audit.SubjectOf(new(t.audit.Request(r).Intent), r.Time)
	default:
		row.about = t.audit.SubjectOfOrder(r)
	}
	if t.filter.Passes(row.about) {
		t.receipts.add(row)
	}
}

// amount is what a claim asked for, or what a report confirms.
func (r *receiptRow) amount() (amount, currency string) {
	switch {
	case r.Intent != nil && r.Intent.Payment != nil:
		return r.Intent.Payment.Amount, r.Intent.Payment.Currency
	case r.Confirmed.Amount != "":
		return r.Confirmed.Amount, cmp.Or(r.Confirmed.Currency, r.about.Currency)
	}
	return "", ""
}

func (r *receiptRow) currency() string {
	_, currency := r.amount()
	return currency
}

func (r *receiptRow) payee() string {
	if r.Intent != nil && r.Intent.Payment != nil {
		return r.Intent.Payment.Payee
	}
	return r.Confirmed.Payee
}

func (r *receiptRow) mandate() string {
	switch {
	case r.Grant != nil:
		return r.Grant.Mandate
	case r.Limit != nil:
		return r.Limit.Mandate
	case r.Mandate != nil:
		return r.Mandate.ID
	}
	return ""
}

var unsigned receipt.AgentSignature

var receiptColumns = []column[*receiptRow]{
	timeColumn("time_utc", func(r *receiptRow) time.Time { return r.Time }),
	countColumn("seq", func(r *receiptRow) int64 { return r.Seq }),
	textColumn("kind", func(r *receiptRow) string { return string(r.Kind) }),
	textColumn("actor", func(r *receiptRow) string { return r.Actor }),
	textColumn("action_ref", func(r *receiptRow) string { return r.Ref }),
	textColumn("agent_id", func(r *receiptRow) string { return r.about.Agent }),
	textColumn("action_type", func(r *receiptRow) string { return r.about.Type }),
	optionalColumn("attempt", func(r *receiptRow) int64 { return int64(r.Attempt) }),
	textColumn("status", func(r *receiptRow) string { return cmp.Or(string(r.Status), r.Answer, r.Control) }),
	textColumn("code", func(r *receiptRow) string { return r.Code }),
	optionalColumn("count", func(r *receiptRow) int64 { return r.Count }),
	moneyColumn("amount", (*receiptRow).amount),
	textColumn("currency", (*receiptRow).currency),
	textColumn("payee", (*receiptRow).payee),
	textColumn("provider_id", func(r *receiptRow) string { return r.ProviderID }),
	textColumn("mandate_id", (*receiptRow).mandate),
	textColumn("target", func(r *receiptRow) string { return cmp.Or(r.Target, r.BlockedBy) }),
	textColumn("task", func(r *receiptRow) string { return r.Context.Task }),
	textColumn("tool", func(r *receiptRow) string { return r.Context.Tool }),
	textColumn("agent_key", func(r *receiptRow) string { return cmp.Or(r.AgentSignature, &unsigned).Key }),
	textColumn("hash", func(r *receiptRow) string { return r.hash }),
}
