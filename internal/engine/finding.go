package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// CompleteFinding adds to a person's finding of success what the provider last showed, where
// they gave nothing else. A dispute keeps the provider's record only as evidence, so
// its id and amount would otherwise be lost. The receipts are the action's.
func CompleteFinding(o *Outcome, a *receipt.Action, receipts []receipt.Receipt) {
	if o.Status != receipt.Succeeded {
		return
	}
	for _, r := range slices.Backward(receipts) {
		if r.Attempt > 0 { // what came before was about another attempt
			return
		}
		anothers := r.Code == "shared_provider_id" || r.Code == "other_action"
		if r.Lookup == nil || r.Status != receipt.Matched && r.Status != receipt.Mismatched || anothers {
			continue
		}
		if o.ProviderID == "" && a.ProviderID == "" {
			o.ProviderID = r.ProviderID
		}
		if o.ProviderID == r.ProviderID || o.ProviderID == "" && a.ProviderID == r.ProviderID {
			if o.Confirmed == (receipt.Confirmed{}) {
				o.Confirmed = r.Confirmed
			}
			return
		}
	}
}

// completeFinding reads the action itself, since a caller may give only its ref and revision.
func (l *Log) completeFinding(ctx context.Context, o *Outcome, ref string) error {
	a, err := l.Action(ctx, ref)
	if err != nil {
		return err
	}
	receipts, err := l.Receipts(ctx, ref, 0)
	CompleteFinding(o, &a, receipts)
	return err
}

// SharedID warns if a provider's id already confirms another action that could have gone to
// the same provider as this one: one effect would then pass for two. It returns that
// action's ref too, and nothing if there is none.
func (l *Log) SharedID(ctx context.Context, a *receipt.Action, providerID string) (warning, ref string, _ error) {
	if providerID == "" {
		return "", "", nil
	}
	for other, err := range l.List(ctx, Query{ProviderID: providerID}) {
		if err != nil {
			return "", "", err
		}
		if other.Ref != a.Ref && other.State != receipt.Failed && sameProvider(&a.Intent, &other.Intent) {
			verb := map[bool]string{true: "already confirms", false: "is also on"}[other.State == receipt.Succeeded]
			return fmt.Sprintf("the id %s %s another action, %.80s (%.12s)", providerID, verb, other.Intent.Scope, other.Ref), other.Ref, nil
		}
	}
	return "", "", nil
}

func sameProvider(a, b *receipt.Intent) bool {
	if a.Payment == nil || b.Payment == nil {
		return a.Type == b.Type
	}
	return a.Payment.Provider == "" || rules.Serves(a.Payment.Provider, b)
}
