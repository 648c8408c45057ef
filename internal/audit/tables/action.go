package tables

import (
	"cmp"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/receipt"
)

type actionRow struct {
	statement.Dated
	pay                 *receipt.Payment
	grant               *receipt.Grant
	vouchers, cosigners []string
	// Of the approvals: each one's actor and key, and the time of the last.
	approvers, approverKeys []string
	approved                time.Time
}

func (t *Tables) addAction(a *receipt.Action) {
	row := &actionRow{Dated: t.audit.Date(a)}
	if !t.filter.Chooses(row.Dated) {
		return
	}
	row.pay, row.grant = orZero(a.Intent.Payment), orZero(a.Grant)
	vouchers, cosigners := t.audit.Vouchers(a)
	for _, v := range vouchers {
		row.vouchers = append(row.vouchers, string(v))
	}
	for _, approval := range t.audit.Approvals(a) {
		row.approvers = append(row.approvers, cmp.Or(approval.Actor, approval.Key))
		row.approverKeys, row.approved = append(row.approverKeys, approval.Key), approval.Time
	}
	row.cosigners = cosigners
	t.actions.add(row)
}

func (r *actionRow) authorized() (amount, currency string) { return r.Amount(), r.pay.Currency }

// paid is empty unless a payment succeeded, and negative for a refund.
func (r *actionRow) paid() (amount, currency string) {
	if amount, currency = r.Moved(); amount != "" && r.Refund() {
		amount = "-" + amount
	}
	return amount, currency
}

func (r *actionRow) paidCurrency() string {
	_, currency := r.paid()
	return currency
}

var actionColumns = []column[*actionRow]{
	timeColumn("time_utc", func(r *actionRow) time.Time { return r.Time }),
	countColumn("seq", func(r *actionRow) int64 { return r.Seq }),
	textColumn("action_ref", func(r *actionRow) string { return r.Ref }),
	textColumn("agent_id", func(r *actionRow) string { return r.Intent.Agent }),
	textColumn("action_type", func(r *actionRow) string { return r.Intent.Type }),
	textColumn("scope", func(r *actionRow) string { return r.Intent.Scope }),
	textColumn("id", func(r *actionRow) string { return r.Intent.ID }),
	textColumn("task", func(r *actionRow) string { return r.Task }),
	textColumn("state", func(r *actionRow) string { return string(r.State) }),
	textColumn("code", func(r *actionRow) string { return r.Code }),
	moneyColumn("authorized", (*actionRow).authorized),
	textColumn("currency", func(r *actionRow) string { return r.pay.Currency }),
	moneyColumn("paid", (*actionRow).paid),
	textColumn("paid_currency", (*actionRow).paidCurrency),
	textColumn("payee", func(r *actionRow) string { return r.pay.Payee }),
	textColumn("confirmed_payee", func(r *actionRow) string { return r.Confirmed.Payee }),
	textColumn("payer", func(r *actionRow) string { return r.pay.Payer }),
	textColumn("provider", func(r *actionRow) string { return r.pay.Provider }),
	textColumn("provider_id", func(r *actionRow) string { return r.ProviderID }),
	textColumn("reverses", func(r *actionRow) string { return r.Intent.Reverses }),
	textColumn("mandate_id", func(r *actionRow) string { return r.grant.Mandate }),
	optionalColumn("mandate_version", func(r *actionRow) int64 { return int64(r.grant.Version) }),
	listColumn("approved_by", func(r *actionRow) []string { return r.approvers }),
	listColumn("approver_keys", func(r *actionRow) []string { return r.approverKeys }),
	timeColumn("approved_utc", func(r *actionRow) time.Time { return r.approved }),
	listColumn("vouched_by", func(r *actionRow) []string { return r.vouchers }),
	listColumn("cosigner_keys", func(r *actionRow) []string { return r.cosigners }),
	timeColumn("claimed_utc", func(r *actionRow) time.Time { return r.Created }),
	countColumn("attempts", func(r *actionRow) int64 { return int64(r.Attempt) }),
	countColumn("replays", func(r *actionRow) int64 { return r.Replays }),
	countColumn("refusals", func(r *actionRow) int64 { return r.Refusals }),
	minorColumn("authorized_minor", (*actionRow).authorized),
	minorColumn("paid_minor", (*actionRow).paid),
	listColumn("ancestor_mandates", func(r *actionRow) []string { return packet.Mandates(r.grant)[1:] }),
	textColumn("claim_key", func(r *actionRow) string { return r.ClaimKey }),
	textColumn("outcome_key", func(r *actionRow) string { return r.OutcomeKey }),
	countColumn("reruns", func(r *actionRow) int64 { return r.Reruns }),
}
