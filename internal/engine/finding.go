package resolve

import (
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// Complete adds to a person's finding of success what the provider last showed, where
// they gave nothing else. A dispute keeps the provider's record only as evidence, so
// its id and amount would otherwise be lost. The receipts are the action's.
func Complete(o *chain.Outcome, a *receipt.Action, receipts []receipt.Receipt) {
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

// Shared warns if a provider's id already confirms another action that could have gone to
// the same provider as this one: one effect would then pass for two. It returns that
// action's ref too, and nothing if there is none.
func Shared(ctx context.Context, log *chain.Log, a *receipt.Action, providerID string) (warning, ref string, _ error) {
	if providerID == "" {
		return "", "", nil
	}
	for other, err := range log.List(ctx, chain.Query{ProviderID: providerID}) {
		if err != nil {
			return "", "", err
		}
		if other.Ref != a.Ref && other.State != receipt.Failed && alike(&a.Intent, &other.Intent) {
			verb := map[bool]string{true: "already confirms", false: "is also on"}[other.State == receipt.Succeeded]
			return fmt.Sprintf("the id %s %s another action, %.80s (%.12s)", providerID, verb, other.Intent.Scope, other.Ref), other.Ref, nil
		}
	}
	return "", "", nil
}

func alike(a, b *receipt.Intent) bool {
	if a.Payment == nil || b.Payment == nil {
		return a.Type == b.Type
	}
	return a.Payment.Provider == "" || rules.Serves(a.Payment.Provider, b)
}
