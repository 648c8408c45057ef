package engine

import (
	"context"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	askAction   = question[string, receipt.Action]{name: "action", answer: (*view).action, route: (*remote).action}
	askReceipts = question[history, []receipt.Receipt]{name: "receipts", answer: (*view).receipts, route: (*remote).receipts}
	askFind     = question[receipt.Intent, string]{name: "find", agent: func(in receipt.Intent) string { return in.Agent },
		answer: func(v *view, in receipt.Intent) (string, error) { return v.state.Find(&in) }}
	askNamed = question[agentsID, string]{name: "named", agent: func(n agentsID) string { return n.Agent },
		answer: func(v *view, n agentsID) (string, error) { return v.state.Named(n.Agent, n.ID) }}
	askClaimed = question[string, string]{name: "claimed",
		answer: func(v *view, claim string) (string, error) { return v.state.RefOf(claim) }}
	askOwner = question[effect, string]{name: "owner",
		answer: func(v *view, e effect) (string, error) { return v.state.Owner(&e.Like, e.ProviderID) }}
)

// Action returns an action as it stands now, or [ErrNoAction].
func (l *Log) Action(ctx context.Context, ref string) (receipt.Action, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil {
		return receipt.Action{}, err
	}
	return askAction.of(ctx, l, ref)
}

func (v *view) action(ref string) (receipt.Action, error) { return v.state.Action(ref, v.now) }

// Find returns the action_ref of the action with this very intent, or "". It claims nothing.
func (l *Log) Find(ctx context.Context, in receipt.Intent) (string, error) {
	return askFind.of(ctx, l, in)
}

type agentsID struct {
	Agent string `json:"agent_id"`
	ID    string `json:"id"`
}

// Named returns the action_ref last authorized under an agent's id, or "".
func (l *Log) Named(ctx context.Context, agent, id string) (string, error) {
	return askNamed.of(ctx, l, agentsID{agent, id})
}

// Claimed returns the action_ref that a claim id belongs to.
func (l *Log) Claimed(ctx context.Context, claim string) (string, error) {
	return askClaimed.of(ctx, l, claim)
}

type effect struct {
	Like       receipt.Intent `json:"like"`
	ProviderID string         `json:"provider_id"`
}

// Owner returns the action like this intent that first succeeded with a provider's id, or "".
func (l *Log) Owner(ctx context.Context, like receipt.Intent, providerID string) (string, error) {
	return askOwner.of(ctx, l, effect{like, providerID})
}

type history struct {
	Ref    string `json:"action_ref"`
	Latest int    `json:"latest,omitzero"`
	Page   *span  `json:"page,omitzero"` // if set, only these, counting from the action's first
}

// Receipts returns the receipts about an action, in order: the latest so many, or all for 0.
func (l *Log) Receipts(ctx context.Context, ref string, latest int) ([]receipt.Receipt, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil {
		return nil, err
	}
	return askReceipts.of(ctx, l, history{Ref: ref, Latest: latest})
}

// EachReceipt calls fn with every receipt of an action, and holds only a page of them at once.
func (l *Log) EachReceipt(ctx context.Context, ref string, fn func(*receipt.Receipt) error) error {
	for from := int64(0); ; from += receiptsPage {
		page, err := askReceipts.of(ctx, l, history{Ref: ref, Page: &span{from, from + receiptsPage}})
		for i := 0; i < len(page) && err == nil; i++ {
			err = fn(&page[i])
		}
		if err != nil || len(page) < receiptsPage {
			return err
		}
	}
}

func (v *view) receipts(h history) (receipts []receipt.Receipt, err error) {
	seqs, err := v.state.History(h.Ref)
	if err != nil {
		return nil, err
	}
	for _, seq := range partOf(seqs, h) {
		e, err := entryAt(v.ctx, v.writer, seq)
		if err != nil {
			return nil, err
		}
		receipts = append(receipts, e.Receipt)
	}
	return receipts, nil
}

// partOf returns those of an action's items that are asked for.
func partOf[T any](items []T, h history) []T {
	if h.Page != nil {
		items, _ = each(*h.Page, int64(len(items)), func(n int64) (T, error) { return items[n], nil })
	}
	if h.Latest <= 0 {
		return items
	}
	return items[max(0, len(items)-h.Latest):]
}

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
