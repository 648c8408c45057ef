// Package alert finds what in a log waits for a person, and tells them.
package alert

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// Approval is the Kind of a request. An action's Kind is its state.
const Approval = "approval"

// An Item is one thing that waits for a person.
type Item struct {
	// ID names the event that made it wait. Every node gives it the same one.
	ID      string    `json:"id"`
	Kind    string    `json:"kind"`
	Since   time.Time `json:"since"`
	Cause   string    `json:"cause,omitzero"`
	Ref     string    `json:"action_ref,omitzero"`
	Request string    `json:"request,omitzero"`

	Agent    string `json:"agent_id"`
	Type     string `json:"action_type"`
	Scope    string `json:"scope"`
	Amount   string `json:"amount,omitzero"`
	Currency string `json:"currency,omitzero"`
	Payee    string `json:"payee,omitzero"`

	// For the console, which filters by these and decides against the revision. Name is the intent's id.
	Name, Task, Provider, Revision string `json:"-"`
}

// Path returns the place of the item's page in the console.
func (i Item) Path() string {
	if i.Kind == Approval {
		return "/requests/" + i.Request
	}
	return "/actions/" + i.Ref
}

// A Summary is all that waits at one time.
type Summary struct {
	Log     string     `json:"log"`
	Time    time.Time  `json:"time"`
	Items   []Item     `json:"waiting"` // oldest first
	AtStake money.Sums `json:"at_stake"`
	Pending int        `json:"pending"` // actions under way, which need nobody
	// Identical are a gateway's replays of the last week that could have been second payments,
	// newest first. They wait for nobody. Since is the time of an action's latest.
	Identical []Item `json:"identical_replays,omitzero"`
	// Trial says that the log enforces nothing, and Stopped what a real one would have stopped.
	Trial   bool            `json:"trial,omitzero"`
	Stopped []rules.Stopped `json:"would_have_stopped,omitzero"`
}

// Read returns a log's summary. Its cost follows the open actions and the agents,
// not the size of the log.
func Read(ctx context.Context, log *chain.Log) (*Summary, error) {
	head, err := (*engine.Log)(log).Head(ctx)
	if err != nil {
		return nil, err
	}
	s := &Summary{Log: head.Name, Time: (*engine.Log)(log).Now().UTC(), Items: []Item{}, AtStake: money.Sums{}}
	if s.Trial = head.Trial; s.Trial {
		if s.Stopped, err = (*engine.Log)(log).Stopped(ctx); err != nil {
			return nil, err
		}
	}
	open := chain.Query{States: []receipt.Status{receipt.Pending, receipt.Unknown, receipt.Disputed}}
	for a, err := range log.List(ctx, open) {
		if err != nil {
			return nil, err
		}
		s.addAction(&a)
	}
	requests, err := log.Requests(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range requests {
		s.add(Item{ID: r.ID, Kind: Approval, Since: r.Time, Cause: Why(&r), Request: r.ID}, &r.Intent, r.Grant.Amount)
	}
	slices.SortFunc(s.Items, func(a, b Item) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return s, s.addIdentical(ctx, log)
}

func (s *Summary) addIdentical(ctx context.Context, log *chain.Log) error {
	replays, err := (*engine.Log)(log).IdenticalReplays(ctx, s.Time.AddDate(0, 0, -7))
	for _, r := range replays {
		a := &r.Action
		item := Item{ID: a.Ref[:32], Kind: rules.IdenticalStep, Since: r.Time, Ref: a.Ref, Agent: a.Intent.Agent, Type: a.Intent.Type, Scope: a.Intent.Scope}
		if p := a.Intent.Payment; p != nil {
			item.Amount, item.Currency, item.Payee = a.Amount(), p.Currency, p.Payee
		}
		s.Identical = append(s.Identical, item)
	}
	return err
}

func (s *Summary) addAction(a *receipt.Action) {
	item := Item{ID: a.Revision, Kind: string(a.State), Since: Since(a), Cause: timeline.Cause(a.Code), Ref: a.Ref, Task: a.Task, Revision: a.Revision}
	switch a.State {
	case receipt.Pending:
		s.Pending++
		return
	case receipt.Unknown:
		// An attempt becomes unknown once, whether its lease lapses, which leaves
		// no receipt, or its worker says so, or both.
		item.ID = a.Claim
	}
	s.add(item, &a.Intent, a.Amount())
}

// Since returns when an unknown or disputed action began to wait.
func Since(a *receipt.Action) time.Time {
	if a.State == receipt.Unknown && (a.Code == "lease_ended" || a.Expires.Before(a.Updated) && !a.Expires.IsZero()) {
		return a.Expires
	}
	return a.Updated
}

func (s *Summary) add(item Item, in *receipt.Intent, amount string) {
	item.ID = canon.Sum([]byte(item.Kind + " " + item.ID))[:32]
	item.Agent, item.Type, item.Scope, item.Name = in.Agent, in.Type, in.Scope, in.ID
	if p := in.Payment; p != nil {
		item.Amount, item.Currency, item.Payee, item.Provider = cmp.Or(amount, p.Amount), p.Currency, p.Payee, p.Provider
		s.AtStake.Add(item.Amount, item.Currency)
	}
	s.Items = append(s.Items, item)
}

// Count returns how many items are of a kind.
func (s *Summary) Count(kind string) (n int) {
	for i := range s.Items {
		if s.Items[i].Kind == kind {
			n++
		}
	}
	return n
}

// Why says why a request needs approval.
func Why(r *receipt.Request) string {
	why := map[string]string{
		"approve_above":         "asks for approval of an amount this large",
		"approve_all":           "asks for approval of every action",
		"approve_after_dispute": "asks for approval since the agent had a dispute",
		"looks_alike":           "asks for approval of a payment that looks like another",
	}[r.Grant.Reason]
	mandate := r.Grant.Mandate
	if r.Quorum != nil { // it may be an ancestor that asks
		mandate = r.Quorum.Mandates[0]
	}
	return "mandate " + mandate + " " + cmp.Or(why, "asks for approval ("+r.Grant.Reason+")")
}
