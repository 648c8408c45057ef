// Package sample draws an auditor's own sample of actions from an export.
//
// Each action gets a rank from the SHA-256 of the seed and its action_ref, and the
// lowest ranks are drawn. So anyone with the seed draws the same sample, and the log's
// owner, who does not know the seed when they export, cannot steer it.
package sample

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/audit"
	"github.com/counterfoil/counterfoil/internal/audit/statement"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// MaxSize bounds a sample, which is held in memory.
const MaxSize = 10_000

// A Plan says what to draw.
type Plan struct {
	Size int    `json:"size"`
	Seed string `json:"seed"`
	// Weighted draws payments that have not failed, with odds in proportion to their amounts.
	Weighted bool         `json:"weighted"`
	Filter   audit.Filter `json:"filter,omitzero"`
}

// A Sample is what a plan drew.
type Sample struct {
	Plan
	// Population counts the actions that could have been drawn.
	Population int64 `json:"population"`
	// Earlier counts those left out because they began before a resumed export.
	Earlier int64 `json:"earlier,omitzero"`
	// Drawn is in order of rank, so a larger sample with the same seed begins with a smaller one.
	Drawn []Pick `json:"drawn"`
}

// A Pick is an action that was drawn.
type Pick struct {
	Ref      string         `json:"action_ref"`
	Time     time.Time      `json:"time"`
	State    receipt.Status `json:"state"`
	Amount   string         `json:"amount,omitzero"`
	Currency string         `json:"currency,omitzero"`

	rank float64
}

// Draw draws a sample, once the export has passed.
func Draw(ctx context.Context, a *audit.Audit, plan Plan) (*Sample, error) {
	s := &Sample{Plan: plan, Drawn: []Pick{}}
	var currency string
	err := a.EachAction(func(action *receipt.Action) error {
		dated := a.Date(action)
		pick, eligible := plan.rank(dated)
		switch {
		case !eligible || !plan.Filter.Chooses(dated):
			return nil
		case action.Seq < a.Resumed():
			s.Earlier++
			return nil
		}
		if plan.Weighted {
			if currency = cmp.Or(currency, action.Intent.Payment.Currency); money.Canonical(currency) != money.Canonical(action.Intent.Payment.Currency) {
				return fmt.Errorf("amounts in %.60s and %.60s cannot be weighed against each other; draw from each in turn with --currency",
					currency, action.Intent.Payment.Currency)
			}
		}
		if s.Population, s.Drawn = s.Population+1, append(s.Drawn, pick); len(s.Drawn) >= 2*plan.Size {
			s.trim()
		}
		return ctx.Err()
	})
	s.trim()
	return s, err
}

func (s *Sample) trim() {
	slices.SortFunc(s.Drawn, func(a, b Pick) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Ref, b.Ref)) })
	s.Drawn = s.Drawn[:min(len(s.Drawn), s.Size)]
}

// rank returns an action as a pick. Its rank is a number u between 0 and 1 that the seed
// fixes or, if weighted, -ln(1-u) over the amount: Efraimidis and Spirakis's method, which
// equals drawing one payment after another by amount, without putting any back.
func (p *Plan) rank(a statement.Dated) (pick Pick, eligible bool) {
	sum := sha256.Sum256([]byte(p.Seed + "\n" + a.Ref))
	u := float64(binary.BigEndian.Uint64(sum[:])>>11) / (1 << 53)
	pick = Pick{Ref: a.Ref, Time: a.Time, State: a.State, rank: u}
	if a.Intent.Payment != nil {
		pick.Amount, pick.Currency = a.Money()
	}
	if !p.Weighted {
		return pick, true
	}
	amount, isPayment := new(big.Int).SetString(pick.Amount, 10)
	if isPayment && pick.Currency != a.Intent.Payment.Currency { // weigh it in the currency that was authorized
		amount.SetString(a.Amount(), 10)
	}
	if !isPayment || amount.Sign() == 0 || a.State == receipt.Failed {
		return pick, false
	}
	weight, _ := amount.Float64()
	pick.rank = -math.Log1p(-u) / weight
	return pick, true
}
