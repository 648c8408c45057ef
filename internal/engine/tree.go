package engine

import (
	"context"
	"slices"

	"github.com/counterfoil/counterfoil/internal/rules"
)

var (
	askRoot = question[int64, []byte]{name: "root", answer: func(v *view, size int64) ([]byte, error) {
		root, err := v.state.Root(size)
		return root[:], err
	}}
	askConsistency = question[span, [][]byte]{name: "consistency",
		answer: func(v *view, s span) ([][]byte, error) { return v.state.Consistency(s.From, s.To) }}
	askAnchors = question[span, []rules.Anchored]{name: "anchors",
		answer: func(v *view, s span) ([]rules.Anchored, error) {
			return each(s, v.state.Head.Anchors, v.state.NthAnchor)
		}}
	askAnchorOver = question[int64, rules.Anchored]{name: "anchor-over", answer: (*view).anchorOver}
)

// Consistency proves that the first size receipts extend the first old.
func (l *Log) Consistency(ctx context.Context, old, size int64) ([][]byte, error) {
	return askConsistency.of(ctx, l, span{old, size})
}

// LastAnchor returns the newest anchor that is wanted, or a zero one.
func (l *Log) LastAnchor(ctx context.Context, wanted func(rules.Anchored) bool) (rules.Anchored, error) {
	head, err := l.Head(ctx)
	for end, step := head.Anchors, int64(4); end > 0 && err == nil; end, step = end-step, min(4*step, largestPage) {
		var page []rules.Anchored
		page, err = askAnchors.of(ctx, l, span{end - step, end})
		for _, a := range slices.Backward(page) {
			if wanted(a) {
				return a, nil
			}
		}
	}
	return rules.Anchored{}, err
}

// AnchorOver returns the first anchor that covers receipt seq, or a zero one.
func (l *Log) AnchorOver(ctx context.Context, seq int64) (rules.Anchored, error) {
	return askAnchorOver.of(ctx, l, seq)
}

func (v *view) anchorOver(seq int64) (first rules.Anchored, err error) {
	err = v.state.AnchorsAfter(seq, func(a rules.Anchored) bool {
		if a.Size > seq {
			first = a
		}
		return a.Size <= seq
	})
	return first, err
}
