package engine

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	askAccount  = question[string, Budget]{name: "account", answer: (*view).account, route: (*remote).account}
	askMandates = question[int64, mandatePage]{name: "mandates", answer: (*view).mandates, route: (*remote).mandates}
	askRequests = question[none, []receipt.Request]{name: "requests", route: (*remote).requests,
		answer: func(v *view, _ none) ([]receipt.Request, error) { return v.state.Waiting(v.now) }}
	askRequest = question[string, receipt.Request]{name: "request",
		answer: func(v *view, id string) (receipt.Request, error) { return v.state.Request(id) }}
)

// nameOf makes up an id. A child's follows from whom it is for, so that the same call
// again gives no second allowance. The clients derive it likewise.
func nameOf(m *receipt.Mandate) string {
	if m.Parent == "" {
		return "m-" + strings.ToLower(rand.Text()[:12])
	}
	return "m-" + canon.Digest(&childName{m.Agent, m.Parent, m.Task})[:16]
}

type childName struct {
	Agent  string `json:"agent_id"`
	Parent string `json:"parent"`
	Task   string `json:"task"`
}

// IssueDraft records the mandate of a draft, which may say who issues it, and returns it
// with its account. It fills in the terms that have a default.
func (l *Log) IssueDraft(ctx context.Context, draft receipt.Receipt, owner crypto.Signer) (receipt.Account, error) {
	given, m := draft, new(*draft.Mandate)
	draft.Kind, draft.Mandate = receipt.KindMandate, m
	if err := l.complete(ctx, m); err != nil {
		return receipt.Account{}, err
	}
	if owner != nil {
		if err := l.endorse(ctx, &draft, owner); err != nil {
			return receipt.Account{}, err
		}
	}
	_, refusal := l.Append(ctx, draft)
	if refusal != nil && (wire.Code(refusal) != "bad_mandate" || m.Parent == "" || given.Mandate.Version != 0) {
		return receipt.Account{}, refusal
	}
	issued, err := l.Account(ctx, m.ID)
	switch {
	case refusal == nil:
		return issued.Account, err
	case err == nil && issued.Mandate.Version >= m.Version: // another caller issued this child first
		return l.IssueDraft(ctx, given, owner)
	}
	return receipt.Account{}, refusal
}

func (l *Log) complete(ctx context.Context, m *receipt.Mandate) error {
	if m.Currency = syntax.Currency(m.Currency); m.Parent != "" {
		parent, err := l.Account(ctx, m.Parent)
		if err != nil {
			return fmt.Errorf("parent: %w", err)
		}
		m.Agent, m.Currency = cmp.Or(m.Agent, parent.Mandate.Agent), cmp.Or(m.Currency, parent.Mandate.Currency)
	}
	if m.ID == "" {
		m.ID = nameOf(m)
	}
	if m.Approvals == 1 && len(m.Approvers) > 0 { // the default: left out, the receipt stays in version 1
		m.Approvals = 0
	}
	if m.HoldSimilarMS != 0 {
		if m.SimilarMargin = cmp.Or(m.SimilarMargin, "20"); len(m.SimilarBy) == 0 {
			m.SimilarBy = []string{"payee"}
		}
	}
	if m.Version != 0 {
		return nil
	}
	last, err := l.Account(ctx, m.ID)
	if m.Version = last.Mandate.Version + 1; wire.Code(err) == "no_mandate" {
		return nil
	}
	return err
}

// endorse signs a draft for this log and no other.
func (l *Log) endorse(ctx context.Context, draft *receipt.Receipt, key crypto.Signer) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}
	return draft.Endorse(head.Name, key)
}

// A Budget is a mandate's account, with its limits at the tier that its agent has earned.
type Budget struct {
	receipt.Account
	Limits receipt.Tier `json:"limits"`
}

// Account returns one mandate, or an error with the code no_mandate.
func (l *Log) Account(ctx context.Context, id string) (Budget, error) {
	return askAccount.of(ctx, l, id)
}

func (v *view) account(id string) (Budget, error) {
	a, err := v.state.Account(id, v.now)
	if err != nil {
		return Budget{}, err
	}
	limits, err := v.state.Limits(&a.Mandate)
	return Budget{a, limits}, err
}

// A mandatePage is some mandates, newest first, and the number of those that are older.
type mandatePage struct {
	Mandates []receipt.Account `json:"mandates"`
	Older    int64             `json:"older,omitzero"`
}

// Mandates yields each mandate's account, newest first. An error ends it.
func (l *Log) Mandates(ctx context.Context) iter.Seq2[receipt.Account, error] {
	return func(yield func(receipt.Account, error) bool) {
		for before := int64(math.MaxInt64); before > 0; {
			page, err := askMandates.of(ctx, l, before)
			if err != nil {
				yield(receipt.Account{}, err)
				return
			}
			for _, account := range page.Mandates {
				if !yield(account, nil) {
					return
				}
			}
			before = page.Older
		}
	}
}

func (v *view) mandates(before int64) (page mandatePage, err error) {
	before = min(before, v.state.Head.Mandates)
	page.Older = max(before-firstPage, 0)
	page.Mandates, err = each(span{page.Older, before}, before, func(n int64) (receipt.Account, error) { return v.state.NthAccount(n, v.now) })
	slices.Reverse(page.Mandates)
	return page, err
}

// Requests returns the claims that wait for approval, oldest first.
func (l *Log) Requests(ctx context.Context) ([]receipt.Request, error) {
	return askRequests.of(ctx, l, none{})
}

// Request returns the newest request for an intent, given the id of any request for it or its fingerprint.
func (l *Log) Request(ctx context.Context, id string) (receipt.Request, error) {
	return askRequest.of(ctx, l, id)
}

// A Decision is a chain.Decision.
type Decision struct {
	Status   receipt.Status
	Expires  time.Time
	Approver crypto.Signer
	Reason   string
	Actor    string
}

// Decide records a decision on a request.
func (l *Log) Decide(ctx context.Context, seen receipt.Request, d Decision) error {
	draft, bodies := l.draft(Outcome{Status: d.Status, Reason: d.Reason, Actor: d.Actor})
	draft.Kind, draft.Request, draft.Target, draft.Expires = receipt.KindApproval, seen.ID, seen.Fingerprint, d.Expires
	if err := l.endorse(ctx, &draft, d.Approver); err != nil {
		return err
	}
	_, err := l.Append(ctx, draft, bodies...)
	return err
}
