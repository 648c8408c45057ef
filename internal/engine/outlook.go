package engine

import (
	"context"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// These questions serve the console, which shows a person what stands in a request's way before
// they decide on it.
var (
	askObstacles  = question[string, []rules.Obstacle]{name: "obstacles", answer: (*view).obstacles}
	askAllowances = question[[]string, []Allowance]{name: "allowances", answer: (*view).allowances}
	askActions    = question[[]string, []receipt.Action]{name: "actions", answer: (*view).actions}
)

// Obstacles returns what would stop a request's claim now, even with the request approved.
func (l *Log) Obstacles(ctx context.Context, request string) ([]rules.Obstacle, error) {
	return askObstacles.of(ctx, l, request)
}

func (v *view) obstacles(id string) ([]rules.Obstacle, error) {
	request, err := v.state.Request(id)
	if err != nil {
		return nil, err
	}
	e, err := entryAt(v.ctx, v.writer, request.Seq)
	if err != nil {
		return nil, err
	}
	return v.state.Obstacles(e.Receipt, v.now)
}

// An Allowance is a budget with what its account alone does not tell.
type Allowance struct {
	Budget     Budget `json:"budget"`
	PeriodHeld string `json:"period_held"` // the part of PeriodUsed that is not yet spent
	Frozen     bool   `json:"frozen"`      // its agent is
}

// Allowances returns those of up to a thousand mandates, or an error with the code no_mandate.
func (l *Log) Allowances(ctx context.Context, ids ...string) ([]Allowance, error) {
	return askAllowances.of(ctx, l, ids)
}

func (v *view) allowances(ids []string) ([]Allowance, error) {
	return each(span{0, largestPage}, int64(len(ids)), func(n int64) (a Allowance, err error) {
		if a.Budget, err = v.account(ids[n]); err != nil {
			return a, err
		}
		if a.PeriodHeld, err = v.state.PeriodHeld(&a.Budget.Mandate, v.now); err != nil {
			return a, err
		}
		record, err := v.state.TrackRecord(a.Budget.Mandate.Agent)
		a.Frozen = record.Frozen
		return a, err
	})
}

// Actions returns up to a thousand actions that the log is known to have, with few reads of its store.
func (l *Log) Actions(ctx context.Context, refs []string) ([]receipt.Action, error) {
	return askActions.of(ctx, l, refs)
}

func (v *view) actions(refs []string) (all []receipt.Action, err error) {
	err = v.state.Actions(refs[:min(len(refs), largestPage)], v.now, func(a receipt.Action) bool {
		all = append(all, a)
		return true
	})
	return all, err
}
