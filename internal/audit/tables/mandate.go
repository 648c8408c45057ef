package tables

import (
	"cmp"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// An orderRow is a version of a mandate, or a control.
type orderRow struct {
	*receipt.Receipt
	terms *receipt.Mandate
	about audit.Subject
}

func (t *Tables) addOrder(e *wire.Entry) {
	r := &e.Receipt
	if about := t.audit.SubjectOfOrder(r); t.filter.Passes(about) {
		t.mandates.add(&orderRow{r, orZero(r.Mandate), about})
	}
}

func (r *orderRow) mandate() string {
	if r.Control == "revoke" {
		return r.Target
	}
	return r.terms.ID
}

// approveWhen lists the cases that need approval whatever the amount.
func (r *orderRow) approveWhen() (cases []string) {
	if r.terms.ApproveAll {
		cases = append(cases, "always")
	}
	if r.terms.ApproveAfterDispute {
		cases = append(cases, "after_dispute")
	}
	return cases
}

// json is the whole mandate, with the members that have no column.
func (r *orderRow) json() string {
	if r.Mandate == nil {
		return ""
	}
	return string(canon.Append(nil, r.Mandate))
}

var orderColumns = []column[*orderRow]{
	timeColumn("time_utc", func(r *orderRow) time.Time { return r.Time }),
	countColumn("seq", func(r *orderRow) int64 { return r.Seq }),
	textColumn("change", func(r *orderRow) string { return cmp.Or(r.Control, "issue") }),
	textColumn("actor", func(r *orderRow) string { return r.Actor }),
	textColumn("agent_id", func(r *orderRow) string { return r.about.Agent }),
	textColumn("mandate_id", (*orderRow).mandate),
	optionalColumn("version", func(r *orderRow) int64 { return int64(r.terms.Version) }),
	textColumn("currency", func(r *orderRow) string { return r.terms.Currency }),
	moneyColumn("max_amount", func(r *orderRow) (string, string) { return r.terms.MaxAmount, r.terms.Currency }),
	moneyColumn("budget", func(r *orderRow) (string, string) { return r.terms.Budget, r.terms.Currency }),
	textColumn("period", func(r *orderRow) string { return r.terms.Period }),
	moneyColumn("period_budget", func(r *orderRow) (string, string) { return r.terms.PeriodBudget, r.terms.Currency }),
	optionalColumn("uses", func(r *orderRow) int64 { return r.terms.Uses }),
	moneyColumn("approve_above", func(r *orderRow) (string, string) { return r.terms.ApproveAbove, r.terms.Currency }),
	listColumn("approve_when", (*orderRow).approveWhen),
	listColumn("approver_keys", func(r *orderRow) []string { return r.terms.Approvers }),
	listColumn("action_types", func(r *orderRow) []string { return r.terms.Types }),
	listColumn("payees", func(r *orderRow) []string { return r.terms.Payees }),
	timeColumn("starts_utc", func(r *orderRow) time.Time { return r.terms.Starts }),
	timeColumn("expires_utc", func(r *orderRow) time.Time { return r.terms.Expires }),
	textColumn("owner_key", func(r *orderRow) string { return orZero(r.Endorsement).Key }),
	textColumn("target", func(r *orderRow) string { return r.Target }),
	textColumn("role", func(r *orderRow) string { return r.Role }),
	textColumn("parent", func(r *orderRow) string { return r.terms.Parent }),
	textColumn("by_agent", func(r *orderRow) string { return r.ByAgent }),
	optionalColumn("approvals", func(r *orderRow) int64 { return int64(r.terms.Approvals) }),
	textColumn("terms", (*orderRow).json),
}
