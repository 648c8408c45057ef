package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// claimPatience is how long a claim waits for the provider.
	claimPatience = 10 * time.Second
	// roundLimit ends a lookup that would hold up those behind it.
	roundLimit = time.Minute
	// Claims set off at most quotaLooks looks at one action in a quotaPeriod.
	quotaLooks  = 5
	quotaPeriod = 10 * time.Second
)

// OnClaim is for [chain.Options].Reconcile. It asks about the action that blocks a
// claim, or that has failed and is about to be retried or corrected, at a bounded
// rate and for at most ten seconds. If it learns nothing, the action stays as it was.
//
// A payment can land after it was found missing. While the provider keeps the
// idempotency key, that stops a second one. Later only this look does, so OnClaim
// returns an error, which refuses the retry, unless the look finds it missing again.
// It does the same for a correction, unless the look shows no sign of the failed action.
func (r *Reconciler) OnClaim(ctx context.Context, log *chain.Log, ref string) error {
	a, err := log.Action(ctx, ref)
	if err != nil || a.State != receipt.Pending && a.State != receipt.Unknown && (a.State != receipt.Failed || !a.Tagged) {
		return err
	}
	p, _ := r.route(&a)
	if p == nil {
		return unasked(&a)
	}
	result, err := r.askForClaim(ctx, log, ref)
	switch {
	case a.State != receipt.Failed || result.Verdict == receipt.Missing || err == nil && result.Action.State != receipt.Failed:
		return nil
	case result.Code == ApprovalRequired:
	case foundMissing(&a) && p.guardsRetry(&a, (*engine.Log)(log).Now()):
		return nil
	case !foundMissing(&a) && slices.Contains([]string{tooEarly, noClock, notListed}, result.Code):
		return nil // its caller says that it failed, and nothing that we can see says otherwise
	}
	return cmp.Or(err, errors.New(result.Reason))
}

// unasked tells a claim that is blocked by a payment why waiting will not end that.
func unasked(a *receipt.Action) error {
	switch p := a.Intent.Payment; {
	case p == nil || a.State != receipt.Unknown || !a.Tagged:
		return nil
	case p.Provider == "":
		return api.Errorf(noProvider, "no provider was asked, because the payment names none")
	default:
		return api.Errorf(noProvider, "no provider was asked, because none is set up for %.40q", p.Provider)
	}
}

func foundMissing(a *receipt.Action) bool {
	return a.State == receipt.Failed && a.Code == string(receipt.Missing)
}

func (r *Reconciler) askForClaim(ctx context.Context, log *chain.Log, ref string) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, claimPatience)
	defer cancel()
	if period := (*engine.Log)(log).Now().Truncate(quotaPeriod); refusedSince(ctx, log, ref, period) < quotaLooks {
		if round := r.enqueue(log, ref, period); round != nil {
			return round.await(ctx, ref)
		}
	}
	return Result{}, errors.New("the provider has just been asked")
}

// Ask is Reconcile for one action. Calls that overlap share a lookup, and lookups are
// spaced out, so it suits a webhook.
func (r *Reconciler) Ask(ctx context.Context, log *chain.Log, ref string) (Result, error) {
	a, err := log.Action(ctx, ref)
	if err != nil {
		return Result{}, err
	}
	return r.enqueue(log, a.Ref, time.Time{}).await(ctx, a.Ref)
}

// refusedSince counts an action's latest refusals. They bound the rate of a loop
// that starts a new process for each claim.
func refusedSince(ctx context.Context, log *chain.Log, ref string, since time.Time) (n int64) {
	latest, _ := (*engine.Log)(log).Receipts(ctx, ref, quotaLooks) // the lookup will meet the same error
	for _, r := range latest {
		if r.Kind == receipt.KindRefusal && r.Time.Truncate(quotaPeriod).Equal(since) {
			n += r.Count
		}
	}
	return n
}

// A quota counts the looks at each action in the current period.
type quota struct {
	period time.Time
	looks  map[string]int
}

func (q *quota) take(ref string, period time.Time) bool {
	if !q.period.Equal(period) {
		q.period, q.looks = period, map[string]int{}
	}
	q.looks[ref]++
	return q.looks[ref] <= quotaLooks
}

// A round is one Reconcile on behalf of all who asked before it began.
type round struct {
	results map[string]Result
	err     error
	over    chan struct{}
}

// enqueue adds an action to the next round. Given a period, it returns nil
// instead if the action has used up its quota.
func (r *Reconciler) enqueue(log *chain.Log, ref string, period time.Time) *round {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, served := r.rounds[log]
	if next != nil {
		if _, queued := next.results[ref]; queued {
			return next
		}
	}
	if !period.IsZero() && !r.asked.take(ref, period) {
		return nil
	}
	if next == nil {
		next = &round{results: map[string]Result{}, over: make(chan struct{})}
		r.rounds[log] = next
	}
	next.results[ref] = Result{}
	if !served {
		go r.serve(log)
	}
	return next
}

func (r *Reconciler) serve(log *chain.Log) {
	for {
		r.mu.Lock()
		round := r.rounds[log]
		if r.rounds[log] = nil; round == nil {
			delete(r.rounds, log)
		}
		r.mu.Unlock()
		if round == nil {
			return
		}
		// The round serves several callers, so it runs under none of their contexts.
		ctx, cancel := context.WithTimeout(context.Background(), roundLimit)
		round.err = r.Reconcile(ctx, log, slices.Sorted(maps.Keys(round.results)), func(result Result) { round.results[result.Action.Ref] = result })
		cancel()
		close(round.over)
		time.Sleep(r.gap)
	}
}

func (r *round) await(ctx context.Context, ref string) (result Result, err error) {
	// A round serves many callers and is in none of their traces, so each records its own wait.
	_, traced := tracing.Start(ctx, "lookup")
	defer func() { traced.End(ref, string(result.Verdict), result.Code) }()
	select {
	case <-ctx.Done():
		return Result{}, ctx.Err()
	case <-r.over:
	}
	if result = r.results[ref]; result.Verdict != "" {
		return result, nil
	}
	return Result{}, r.err
}
