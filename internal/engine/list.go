package engine

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Query is a chain.Query.
type Query struct {
	States      []receipt.Status `json:"states,omitzero"`
	Agent       string           `json:"agent_id,omitzero"`
	Type        string           `json:"action_type,omitzero"`
	Scope       string           `json:"scope,omitzero"`
	ID          string           `json:"id,omitzero"`
	Task        string           `json:"task,omitzero"`
	Payee       string           `json:"payee,omitzero"`
	ProviderID  string           `json:"provider_id,omitzero"`
	Since       time.Time        `json:"since,omitzero"`
	Until       time.Time        `json:"until,omitzero"`
	Undelivered bool             `json:"undelivered,omitzero"`
	Before      int64            `json:"before,omitzero"`
}

const (
	firstPage   = 128
	largestPage = 1000
	// maxScanned is how many actions one page may read, so that a search which
	// finds little still answers before its caller gives up.
	maxScanned = 20_000
)

// A listing asks for one page of a query.
type listing struct {
	Query Query `json:"query"`
	Limit int   `json:"limit"`
}

var askList = question[listing, api.Page]{name: "list", answer: (*view).list, route: (*remote).list}

// Matches reports whether an action passes the query's filters.
func (q *Query) Matches(a *receipt.Action) bool {
	var payee string
	if a.Intent.Payment != nil {
		payee = a.Intent.Payment.Payee
	}
	for _, f := range [...][2]string{
		{q.Agent, a.Intent.Agent}, {q.Type, a.Intent.Type}, {q.Scope, a.Intent.Scope}, {q.ID, a.Intent.ID},
		{q.Task, a.Task}, {q.Payee, payee}, {q.ProviderID, a.ProviderID},
	} {
		if f[0] != "" && f[0] != f[1] {
			return false
		}
	}
	if q.Undelivered && (a.State != receipt.Succeeded || a.Intent.Payment == nil || a.Intent.Reverses != "" || !a.Delivered.IsZero()) {
		return false
	}
	return (len(q.States) == 0 || slices.Contains(q.States, a.State)) && (q.Before == 0 || a.Seq < q.Before) &&
		!a.Created.Before(q.Since) && (q.Until.IsZero() || a.Created.Before(q.Until))
}

// List yields the actions that match, newest first. An error ends it.
func (l *Log) List(ctx context.Context, q Query) iter.Seq2[receipt.Action, error] {
	return func(yield func(receipt.Action, error) bool) {
		for next := (listing{q, firstPage}); ; next.Limit = min(4*next.Limit, largestPage) {
			page, err := askList.of(ctx, l, next)
			if err != nil {
				yield(receipt.Action{}, err)
				return
			}
			for _, a := range page.Actions {
				if !yield(a, nil) {
					return
				}
			}
			if next.Query.Before = page.Next; page.Next == 0 {
				return
			}
		}
	}
}

func (v *view) list(asked listing) (page api.Page, err error) {
	q, scanned := &asked.Query, 0
	var failure error
	err = v.candidates(q, func(a receipt.Action) bool {
		wanted, readErr := q.wants(&a, v.action)
		if failure, scanned = readErr, scanned+1; wanted {
			page.Actions = append(page.Actions, a)
		}
		if len(page.Actions) >= min(asked.Limit, largestPage) || scanned >= maxScanned {
			page.Next = a.Seq
		}
		return failure == nil && page.Next == 0
	})
	return page, cmp.Or(err, failure)
}

// wants is Matches that also reads a payment's refunds, if the query depends on them.
func (q *Query) wants(a *receipt.Action, read func(ref string) (receipt.Action, error)) (bool, error) {
	if matches := q.Matches(a); !matches || !q.Undelivered || len(a.ReversedBy) == 0 {
		return matches, nil
	}
	_, back, err := Reversals(a, read)
	return err == nil && back.Cmp(money.Int(a.Amount())) < 0, err
}

// candidates calls fn with every action that could match, newest first, until fn returns false.
func (v *view) candidates(q *Query, fn func(receipt.Action) bool) error {
	var c syntax.Checker
	onlyOpen := len(q.States) > 0
	for _, s := range q.States {
		syntax.OneOf(&c, "a state", s, receipt.Pending, receipt.Succeeded, receipt.Failed, receipt.Unknown, receipt.Disputed)
		onlyOpen = onlyOpen && s != receipt.Succeeded && s != receipt.Failed
	}
	switch {
	case c.Err != nil:
		return invalid(c.Err)
	case onlyOpen:
		return v.searchOpen(q, fn)
	}
	return v.search(q, fn)
}
