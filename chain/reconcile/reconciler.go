// Package reconcile ends an unknown action from the provider's own record, and
// signs that evidence into the log. It only ever reads from a provider.
//
//	r := reconcile.New(stripe.Provider(client))
//	log, err := chain.Open(ctx, dir, &chain.Options{Reconcile: r.OnClaim})
//
// With that, a claim that meets a pending or unknown action asks the provider
// first. [Reconciler.Watch] does the same for actions that nobody retries.
// docs/operators/reconcile.md gives the verdicts and their limits.
package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	defaultBatch = 1000
	// maxSightings bounds the sightings, which pile up when actions are ended
	// without this process. Dropping one only delays a verdict.
	maxSightings = 100_000
)

// A Reconciler compares one log with its providers. It is safe for concurrent use.
type Reconciler struct {
	providers []Provider
	// uptime is a clock that cannot step.
	uptime func() time.Duration
	// gap is the least time between two lookups that claims and events set off.
	gap time.Duration

	mu      sync.Mutex
	sighted map[string]sighting // by action_ref, while the action is open
	asked   quota
	// rounds holds each log's next round, or nil. A log is in it only while a goroutine serves it.
	rounds map[*chain.Log]*round

	recent recentlyMissing
}

// New returns a Reconciler that asks these providers.
func New(providers ...Provider) *Reconciler {
	start := time.Now()
	return &Reconciler{providers: slices.Clone(providers), gap: 200 * time.Millisecond,
		uptime:  func() time.Duration { return time.Since(start) },
		sighted: map[string]sighting{}, rounds: map[*chain.Log]*round{}}
}

// A Result is what came of looking at one action.
type Result struct {
	// Action is as it stands afterwards or, in a dry run, as it stood.
	Action receipt.Action `json:"action"`
	// Verdict is [receipt.Matched], [receipt.Missing], [receipt.Mismatched] or [receipt.Unknown].
	Verdict receipt.Status `json:"verdict"`
	// Code and Reason say why it is mismatched or unknown, to programs and to people.
	Code   string `json:"code,omitzero"`
	Reason string `json:"reason,omitzero"`

	Provider       string `json:"provider,omitzero"`
	ProviderID     string `json:"provider_id,omitzero"`
	ProviderStatus string `json:"provider_status,omitzero"`
	// Recorded says that a finding was signed. A look that learns nothing new leaves none.
	Recorded bool `json:"recorded"`
	// Next is what a run that comes to this step should do: "replay", "retry",
	// "wait" (it is pending) or "stop".
	Next string `json:"next"`
}

// Reconcile looks the actions up, records what is new, and calls report with each
// result. A provider that fails makes its verdicts unknown; an error means that
// the log failed or ctx ended.
func (r *Reconciler) Reconcile(ctx context.Context, log *chain.Log, refs []string, report func(Result)) error {
	return r.pass(ctx, log, refs, false, report)
}

// DryRun is Reconcile, but records nothing.
func (r *Reconciler) DryRun(ctx context.Context, log *chain.Log, refs []string, report func(Result)) error {
	return r.pass(ctx, log, refs, true, report)
}

func (r *Reconciler) pass(ctx context.Context, log *chain.Log, refs []string, dry bool, report func(Result)) error {
	// Keep only the refs here and read each batch when its turn comes. That bounds
	// memory, and no batch is judged on an old state.
	groups := map[*Provider][]string{}
	for _, ref := range refs {
		a, err := log.Action(ctx, ref)
		if err != nil {
			return err
		}
		if p, why := r.route(&a); p == nil {
			report(Result{Action: a, Verdict: receipt.Unknown, Code: noProvider, Reason: why, Next: next(a.State)})
		} else {
			groups[p] = append(groups[p], a.Ref)
		}
	}
	for i := range r.providers {
		p := &r.providers[i]
		for batch := range slices.Chunk(groups[p], cmp.Or(max(p.Batch, 0), defaultBatch)) {
			began := time.Now()
			looks, err := r.lookUp(ctx, log, p, batch)
			if err != nil {
				return err
			}
			for _, l := range looks {
				result, err := l.conclude(ctx, dry)
				tracing.Since(ctx, "lookup", began).End(l.Action.Ref, string(result.Verdict), result.Code)
				if err != nil {
					return err
				}
				r.forget(&result.Action)
				report(result)
			}
		}
	}
	return nil
}

// route returns the only provider that an action can have gone to,
// or nil and why. If several could have it, finding nothing at one proves nothing.
func (r *Reconciler) route(a *receipt.Action) (only *Provider, why string) {
	for i := range r.providers {
		p := &r.providers[i]
		if !rules.Serves(p.Name, &a.Intent) || p.Covers != nil && !p.Covers(a) {
			continue
		}
		if only != nil {
			return nil, fmt.Sprintf("it could have gone to %s or %s; reconcile it with the right one alone", only.Name, p.Name)
		}
		only = p
	}
	if p := a.Intent.Payment; p != nil && p.Provider != "" {
		return only, fmt.Sprintf("it went to %.40q, and none of the providers given handles it", p.Provider)
	}
	if a.Intent.Payment != nil {
		return only, "it names no provider, and none of those given takes it; name one with counterfoil reconcile --provider"
	}
	return only, "none of the providers given handles it"
}

// lookUp asks a provider about a batch of actions.
func (r *Reconciler) lookUp(ctx context.Context, log *chain.Log, p *Provider, refs []string) ([]*look, error) {
	looks, queries := make([]*look, len(refs)), make([]Query, len(refs))
	marks := &landmarks{log: log, provider: p, routed: func(a *receipt.Action) bool {
		to, _ := r.route(a)
		return to == p
	}}
	marks.shown = sync.OnceValues(func() (bool, error) { return marks.survey(ctx) })
	for i, ref := range refs {
		l := &look{log: log, provider: p, landmarks: marks}
		if err := l.read(ctx, ref); err != nil {
			return nil, err
		}
		l.watched = r.watched(&l.Action)
		looks[i], queries[i] = l, l.Query
	}
	started := (*engine.Log)(log).Now()
	evidence, err := find(ctx, p, queries)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for i, l := range looks {
		if l.started, l.evidence.Err = started, err; err == nil {
			l.evidence = evidence[i]
		}
		if len(l.evidence.Records) > 0 {
			marks.newestFound = max(marks.newestFound, l.Action.Seq)
		}
	}
	return looks, nil
}

// find calls Find and turns a panic into an error. An SDK may panic on an odd
// reply, and lookups run in a goroutine where the caller cannot recover.
func find(ctx context.Context, p *Provider, queries []Query) (evidence []Evidence, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if evidence, err = p.Find(ctx, queries); err == nil && len(evidence) != len(queries) {
		err = fmt.Errorf("%d answers to %d queries", len(evidence), len(queries))
	}
	return evidence, err
}

// A sighting is when this process first saw an attempt.
type sighting struct {
	claim  string
	uptime time.Duration
}

// watched returns how long this process has known of the latest attempt.
func (r *Reconciler) watched(a *receipt.Action) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.uptime()
	if r.sighted[a.Ref].claim != a.Claim {
		if len(r.sighted) >= maxSightings {
			clear(r.sighted)
		}
		r.sighted[a.Ref] = sighting{a.Claim, now}
	}
	return now - r.sighted[a.Ref].uptime
}

func (r *Reconciler) forget(a *receipt.Action) {
	if a.State != receipt.Pending && a.State != receipt.Unknown {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.sighted, a.Ref)
	}
}

func next(state receipt.Status) string {
	switch state {
	case receipt.Succeeded:
		return "replay"
	case receipt.Failed:
		return "retry"
	case receipt.Pending:
		return "wait"
	}
	return "stop"
}
