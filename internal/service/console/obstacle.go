package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// obstacles says what would stop a request's claim even if it were approved.
func (v *visit) obstacles(p *requestPage) (notes []note, _ error) {
	if !p.Open {
		return nil, nil
	}
	all, err := v.engine().Obstacles(v.ctx, p.ID)
	for _, o := range all {
		notes = append(notes, tellObstacle(&o, p.Intent.Payment))
	}
	if v.Head.Hold != nil && p.Ran == nil {
		notes = append(notes, note{Text: "The log was restored, and may hold this claim until its hold is lifted."})
	}
	return notes, err
}

func tellObstacle(o *rules.Obstacle, pay *receipt.Payment) note {
	other := "/actions/" + o.BlockedBy
	switch {
	case o.Code == "frozen":
		return note{"The agent " + o.Agent + " is frozen.", agentPath(o.Agent)}
	case o.Code == "awaiting_approval" && o.BlockedBy != "":
		return note{"It now looks like another payment, so it will be held for approval again.", other}
	case o.Code == "awaiting_approval":
		return note{Text: "Its approvals are no longer enough, so it will be held for approval again."}
	case o.BlockedBy != "":
		return note{cmp.Or(map[string]string{
			"paused":      "Another payment in its scope or task is not yet settled.",
			"conflict":    "Its id now names another action.",
			"looks_alike": "It looks like another payment, under a mandate that has no approvers.",
		}[o.Code], "Another action under its id is disputed."), other}
	case o.Limit == nil:
		return note{Text: "Too many payments in its scope or task are under way."}
	}
	var left string
	if pay != nil {
		left = amount(o.Limit.Left, pay.Currency)
	}
	what := map[string]string{
		"budget":        "has only " + left + " left of its budget",
		"period_budget": "has only " + left + " left of this period’s budget",
		"max_amount":    "allows at most " + left + " in one payment",
		"min_amount":    "allows no less than " + left + " in one payment",
		"uses":          "has no uses left",
		"period_uses":   "has no uses left in this period",
		"max_open":      "has as many open actions as it allows",
		"revoked":       "is revoked",
		"expires":       "has expired",
		"starts":        "has not started",
		"child":         "has a child that now binds this action",
	}[o.Limit.Name]
	what = cmp.Or(what, "no longer covers it ("+strings.ReplaceAll(o.Limit.Name, "_", " ")+")")
	return note{fmt.Sprintf("The mandate %s %s.", o.Limit.Mandate, what), mandatePath(o.Limit.Mandate)}
}
