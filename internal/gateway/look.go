package gateway

import (
	"context"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// lookTime is how long an agent waits for a look at the provider's records.
const lookTime = 10 * time.Second

// NewReconciler returns one that asks a rail's provider about the actions of that
// rail's gateways alone. Other actions may have gone to another account.
func NewReconciler(provider reconcile.Provider) *reconcile.Reconciler {
	covers := provider.Covers
	provider.Covers = func(a *receipt.Action) bool {
		scope, _ := rules.ParseRailScope(a.Intent.Scope)
		return strings.HasPrefix(scope.Parties, provider.Name+"/") && (covers == nil || covers(a))
	}
	return reconcile.New(provider)
}

// Recheck is for [chain.Options].Reconcile. It takes a second look at an action that
// was found missing, before its retry. The gateway looks at open actions itself, and has
// seen any other failure at first hand.
func Recheck(r *reconcile.Reconciler) func(context.Context, *chain.Log, string) error {
	return func(ctx context.Context, log *chain.Log, ref string) error {
		if a, err := log.Action(ctx, ref); err != nil || !isFoundMissing(&a) {
			return err
		}
		return r.OnClaim(ctx, log, ref)
	}
}

func isFoundMissing(a *receipt.Action) bool {
	return a.State == receipt.Failed && a.Code == string(receipt.Missing)
}

// look asks the provider about an action, and returns it as it then stands. A look
// that fails learns nothing, which every caller allows for.
func (x *exchange) look(ref string) receipt.Action {
	ctx, cancel := context.WithTimeout(x.ctx, lookTime)
	defer cancel()
	_, _ = x.config.Reconciler.Ask(ctx, x.log, ref)
	x.noteLook(ref)
	action, _ := x.log.Action(x.ctx, ref)
	return action
}

// lookOnce asks the provider about an unknown action, at the rate that the reconciler
// allows to retries. It reports false if this request has asked before.
func (x *exchange) lookOnce(ref string) bool {
	if _, looked := x.looked[ref]; looked {
		return false
	}
	_ = x.config.Reconciler.OnClaim(x.ctx, x.log, ref)
	x.noteLook(ref)
	return true
}

func (x *exchange) noteLook(ref string) {
	if x.looked == nil {
		x.looked = map[string]time.Time{}
	}
	x.looked[ref] = time.Now()
}
