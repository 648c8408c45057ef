package rules

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// Each change loosens the terms in one way, and undoing it loosens nothing.
func TestLooser(t *testing.T) {
	now := time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)
	strict := func() *receipt.Mandate {
		return &receipt.Mandate{Agent: "bot", Types: []string{"pay"}, Scopes: []string{"a"}, Task: "t", Payees: []string{"acme"},
			Payers: []string{"us"}, Providers: []string{"bank"}, Currency: "USD", Starts: now.Add(time.Hour), Expires: now.AddDate(0, 1, 0),
			MinAmount: "100", MaxAmount: "900", Budget: "5000", Uses: 5, MaxOpen: 1, Period: "week", PeriodBudget: "2000", PeriodUses: 2,
			Approvers: []string{"k1"}, ApproveAbove: "500", ApproveAfterDispute: true, Approvals: 2,
			HoldSimilarMS: 7_200_000, SimilarMargin: "20", SimilarBy: []string{"payee", "task"},
			Issuer: &receipt.Issuer{ID: "i", Keys: []string{"k"}}, Tiers: []receipt.Tier{{Score: 50, MaxAmount: "2000"}}}
	}
	type terms = *receipt.Mandate
	for want, change := range map[string]func(terms){
		"action_types no longer limited":              func(m terms) { m.Types = nil },
		"scopes gained b":                             func(m terms) { m.Scopes = []string{"b", "a"} },
		"task t removed":                              func(m terms) { m.Task = "" },
		"payees gained a, b, c and 1 more":            func(m terms) { m.Payees = strings.Fields("acme a b c d") },
		"payers no longer limited":                    func(m terms) { m.Payers = nil },
		"providers no longer limited":                 func(m terms) { m.Providers = nil },
		"starts 2026-06-01T01:00:00Z removed":         func(m terms) { m.Starts = time.Time{} },
		"expires 2026-07-01T00:00:00Z removed":        func(m terms) { m.Expires = time.Time{} },
		"min_amount from $1.00 to $0.99":              func(m terms) { m.MinAmount = "99" },
		"max_amount from $9.00 to $10.00":             func(m terms) { m.MaxAmount = "1000" },
		"max_amount at score 10 from $9.00 to $20.00": func(m terms) { m.Tiers[0].Score = 10 },
		"budget $50.00 removed":                       func(m terms) { m.Budget = "" },
		"uses from 5 to 6":                            func(m terms) { m.Uses = 6 },
		"max_open 1 removed":                          func(m terms) { m.MaxOpen = 0 },
		"period from week to day":                     func(m terms) { m.Period = "day" },
		"period_budget from $20.00 to $20.01":         func(m terms) { m.PeriodBudget = "2001" },
		"period_uses 2 removed":                       func(m terms) { m.PeriodUses = 0 },
		"approvers gained k2":                         func(m terms) { m.Approvers = append(m.Approvers, "k2") },
		"approve_above from $5.00 to $6.00":           func(m terms) { m.ApproveAbove = "600" },
		"approve_after_dispute removed":               func(m terms) { m.ApproveAfterDispute = false },
		"approvals from 2 to 1":                       func(m terms) { m.Approvals = 0 },
		"hold_similar 2h0m0s removed":                 func(m terms) { m.HoldSimilarMS, m.SimilarMargin, m.SimilarBy = 0, "", nil },
		"hold_similar from 2h0m0s to 1s":              func(m terms) { m.HoldSimilarMS = 1000 },
		"similar_margin from 20 to 5":                 func(m terms) { m.SimilarMargin = "5" },
		"similar_by task removed":                     func(m terms) { m.SimilarBy = m.SimilarBy[:1] },
		"may_delegate from false to true":             func(m terms) { m.MayDelegate = true },
		"delegates gained helper":                     func(m terms) { m.Delegates = []string{"helper"} },
		"issuer i removed":                            func(m terms) { m.Issuer = nil },
		"issuer.keys gained j":                        func(m terms) { m.Issuer.Keys = []string{"j", "k"} },
	} {
		loose := strict()
		change(loose)
		if got := Looser(strict(), loose, now); !reflect.DeepEqual(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := Looser(loose, strict(), now); got != nil {
			t.Errorf("undoing %q: %q", want, got)
		}
	}
	all := strict()
	all.ApproveAll, all.ApproveAbove, all.ApproveAfterDispute = true, "", false
	if got, back := Looser(strict(), all, now), Looser(all, strict(), now); got != nil || len(back) != 1 {
		t.Errorf("approve_all: %q, and back %q", got, back)
	}
}
