// Package resolve holds the safety checks on a person's decision about an unknown
// or disputed action. Marking one as failed lets its retry run, so a mistake can
// pay twice.
package resolve

import (
	"context"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/audit/timeline"
	"github.com/counterfoil/counterfoil/internal/provider/command"
	"github.com/counterfoil/counterfoil/receipt"
)

// Needed reports whether an action is in a state that a person may resolve.
func Needed(a *receipt.Action) bool {
	return a.State == receipt.Unknown || a.State == receipt.Disputed
}

// Risks says why actions that are about to be marked as failed could have taken
// effect, or still can. It returns a reason by action_ref, and none for an action
// with no known risk. It asks the providers unless r is nil, and records nothing.
func Risks(ctx context.Context, log *chain.Log, r *reconcile.Reconciler, actions ...receipt.Action) map[string]string {
	seen := map[string]reconcile.Result{}
	var err error
	if r != nil {
		refs := make([]string, len(actions))
		for i, a := range actions {
			refs[i] = a.Ref
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second+time.Duration(len(refs))*time.Second)
		defer cancel()
		err = r.DryRun(ctx, log, refs, func(result reconcile.Result) { seen[result.Action.Ref] = result })
	}
	risks := map[string]string{}
	for _, a := range actions {
		if result, looked := seen[a.Ref]; !looked && err != nil {
			risks[a.Ref] = Unchecked(err.Error())
		} else if risk := riskOf(&a, result); risk != "" {
			risks[a.Ref] = risk
		}
	}
	return risks
}

// Unchecked is the risk of an action whose provider could not be asked.
func Unchecked(why string) string { return "the provider's records do not rule it out: " + why }

// riskOf judges by what the provider showed or, failing that, by how long a
// request could still be in flight.
func riskOf(a *receipt.Action, seen reconcile.Result) string {
	wait := command.DefaultFlightTime
	if a.Code == reconcile.Stored500 {
		wait = command.DefaultKeyLifetime
	}
	switch until := a.Expires.Add(wait); {
	case seen.Verdict == receipt.Missing:
		return ""
	case seen.ProviderID != "":
		return fmt.Sprintf("%s holds %s for it, with the status %q", seen.Provider, seen.ProviderID, seen.ProviderStatus)
	case seen.Code == "too_early" || seen.Code == reconcile.ApprovalRequired:
		return seen.Reason
	case seen.Code == "lookup_failed" || seen.Code == "other_account" || seen.Code == "not_listed":
		return Unchecked(seen.Reason)
	case a.Code == reconcile.ApprovalRequired:
		return "the provider will carry it out if a person approves it there"
	case time.Now().Before(until):
		return "the provider could still be processing it until " + timeline.When(until)
	case a.State == receipt.Unknown && a.ProviderID != "":
		return "the provider knows it as " + a.ProviderID + ", and could still be processing it"
	}
	return ""
}
