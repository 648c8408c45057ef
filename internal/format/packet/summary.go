package packet

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Summarize returns the summary that items imply, or nil if they hold no attempt.
func Summarize(items []Item) map[string]string {
	last := len(items) - 1
	for last >= 0 && items[last].Receipt.Attempt == 0 {
		last--
	}
	if last < 0 {
		return nil
	}
	r := &items[last].Receipt
	in, x := r.Intent, &r.Context
	s := map[string]string{
		"action_ref": r.Ref, "agent_id": in.Agent, "action_type": in.Type, "scope": in.Scope, "request_id": in.ID,
		"args_digest": in.ArgsDigest, "idempotency_key": r.IdempotencyKey, "decision": "allowed",
		"inputs_digest": x.InputsDigest, "tool": x.Tool, "tool_version": x.ToolVersion,
		"policy_id": x.Policy, "policy_version": x.PolicyVersion,
	}
	if p := in.Payment; p != nil {
		s["amount_minor"], s["currency"], s["payee"] = p.Amount, p.Currency, p.Payee
	}
	if g := r.Grant; g != nil {
		s["decision"], s["mandate_id"], s["mandate_version"] = g.Reason, g.Mandate, strconv.Itoa(g.Version)
		s["amount_minor"] = cmp.Or(g.Amount, s["amount_minor"])
	}
	if r.Kind == receipt.KindPresumption {
		s["decision"] = "presumed"
	}
	if r.Answer != "" {
		s["decision"] = "watched"
	}
	if r.AgentSignature != nil {
		s["agent_key"] = r.AgentSignature.Key
	}
	summarizeReports(s, items[last], items[last+1:])
	maps.DeleteFunc(s, func(_, value string) bool { return value == "" })
	return s
}

// summarizeReports adds what was said of an attempt afterwards.
func summarizeReports(s map[string]string, attempt Item, later []Item) {
	grant := attempt.Receipt.Grant
	reviews := map[string]bool{"approved": grant != nil && grant.Approval != ""}
	reports := map[string]bool{}
	replayed := false // the result of the first success is the one that retries get
	for _, it := range later {
		r := &it.Receipt
		if r.Kind == receipt.KindCosignature && reports[r.Outcome] {
			reviews["cosigned"] = true
		}
		if r.Kind != receipt.KindFinding && (r.Kind != receipt.KindOutcome || r.Claim != attempt.ID) {
			continue
		}
		reports[it.ID] = true
		s["provider_id"] = cmp.Or(r.ProviderID, s["provider_id"])
		if r.Status != receipt.Unknown || s["last_status"] == "" {
			s["last_status"] = string(r.Status)
		}
		if r.ResultDigest != "" && !replayed {
			s["result_digest"], replayed = r.ResultDigest, r.Status == receipt.Succeeded || r.Status == receipt.Matched
		}
		if r.Kind == receipt.KindFinding && r.Lookup == nil {
			reviews["resolved"] = true
		} else if r.Kind == receipt.KindFinding && r.Status != receipt.Unknown {
			reviews["reconciled"] = true
		}
	}
	maps.DeleteFunc(reviews, func(_ string, happened bool) bool { return !happened })
	s["review"] = cmp.Or(strings.Join(slices.Sorted(maps.Keys(reviews)), ","), "none")
}

// A Grantor names a receipt as a grant does: a mandate by id and version, an
// approval by hash.
type Grantor struct {
	Kind    receipt.Kind
	ID      string
	Version int
}

// AsGrantor names a mandate or an approval.
func AsGrantor(e *wire.Entry) Grantor {
	if m := e.Receipt.Mandate; m != nil {
		return Grantor{receipt.KindMandate, m.ID, m.Version}
	}
	return Grantor{Kind: e.Receipt.Kind, ID: e.ID}
}

// Grantors lists the mandates and the approvals that a grant names. g may be nil.
func Grantors(g *receipt.Grant) (named []Grantor) {
	if g == nil {
		return nil
	}
	named = append(named, Grantor{receipt.KindMandate, g.Mandate, g.Version})
	for _, above := range *cmp.Or(g.Ancestors, new([]receipt.Ancestor)) {
		named = append(named, Grantor{receipt.KindMandate, above.Mandate, above.Version})
	}
	for _, id := range slices.Concat(*cmp.Or(g.OtherApprovals, new([]string)), []string{g.Approval}) {
		if id != "" {
			named = append(named, Grantor{Kind: receipt.KindApproval, ID: id})
		}
	}
	return named
}

// Mandates returns the id of the mandate in a grant, if there is one, and then those of its ancestors.
func Mandates(g *receipt.Grant) (ids []string) {
	for _, named := range Grantors(g) {
		if named.Kind == receipt.KindMandate {
			ids = append(ids, strings.Clone(named.ID)) // which would keep its whole receipt in memory
		}
	}
	return ids
}
