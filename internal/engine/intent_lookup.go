package engine

import (
	"context"

	"github.com/counterfoil/counterfoil/internal/engine/api"
)

// FindClaimed is [Log.Find] for an intent as a caller gives it to a claim, with its
// arguments in full. A repeat window plays no part: it finds the first of a series.
func (l *Log) FindClaimed(ctx context.Context, in api.Intent) (string, error) {
	req, err := l.Prepare(in)
	if err != nil {
		return "", err
	}
	signed := *req.draft.Intent
	if req.reversesID != "" {
		signed.Reverses = req.reversesID
		if signed.Reverses, err = l.Reversed(ctx, signed); err != nil {
			return "", err
		}
	}
	return l.Find(ctx, signed)
}
