package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// An Erasure picks what to erase: what matches every field that is set.
type Erasure struct {
	// Refs are action_refs, fingerprints of requests or hashes of other receipts.
	Refs         []string
	Agent, Scope string
	// Before picks those to which nothing has been added since.
	Before      time.Time
	Code, Actor string
	DryRun      bool
	// Matches, if set, picks only those with a body for which it is true.
	Matches func(body []byte) bool
}

// Erased lists what was erased, and the open actions that were left alone.
type Erased struct{ Refs, Open []string }

// erasureStep is how many erasures share one scrub of the files.
const erasureStep = 4096

// needed reports whether an action's bodies may yet settle it: it can still send,
// or holds a signed payment that a retry must send again and a lookup must find.
func needed(a *receipt.Action, now time.Time) bool {
	signed := a.Dispatch != nil && (a.State != receipt.Failed || now.Before(a.Dispatch.Expires))
	return a.State == receipt.Pending || a.State != receipt.Succeeded && signed
}

// A pick is an owner of bodies (see bodyOwner) that an erasure matches.
type pick struct {
	action  bool
	filled  time.Time // when a receipt last named a body; zero if none has since an erasure
	digests []string  // kept only for Erasure.Matches
}

// hasMatch reports whether any body of a pick matches.
func (l *Log) hasMatch(ctx context.Context, ref string, p *pick, matches func([]byte) bool) (bool, error) {
	for _, digest := range p.digests {
		if body, err := readBody(ctx, l.backend, ref, digest); err != nil || matches(body) {
			return err == nil, err
		}
	}
	return matches == nil, nil
}

// Erase removes the bodies that match, and returns when their bytes are gone.
func (l *Log) Erase(ctx context.Context, what Erasure) (out Erased, err error) {
	kept, ok := l.backend.(keeper)
	if !ok {
		return out, errNeedsStore
	}
	picks, err := l.pick(ctx, &what)
	if err != nil {
		return out, err
	}
	var drafts []receipt.Receipt
	for _, ref := range slices.Sorted(maps.Keys(picks)) { // in order, so that each step touches few files
		p := picks[ref]
		if p.filled.IsZero() || !what.Before.IsZero() && !p.filled.Before(what.Before) {
			continue
		}
		if found, err := l.hasMatch(ctx, ref, p, what.Matches); err != nil {
			return out, err
		} else if !found {
			continue
		}
		draft := receipt.Receipt{Kind: receipt.KindErasure, Actor: what.Actor, Code: what.Code, Target: ref}
		if p.action {
			a, err := l.Action(ctx, ref)
			if err != nil {
				return out, err
			} else if needed(&a, l.opts.now()) {
				out.Open = append(out.Open, ref)
				continue
			}
			draft.Ref, draft.Target = ref, ""
		}
		drafts, out.Refs = append(drafts, draft), append(out.Refs, ref)
	}
	for first := true; !what.DryRun && err == nil && (first || len(drafts) > 0); first = false {
		n := min(len(drafts), erasureStep) // with none, it finishes an earlier scrub
		err, drafts = kept.erase(ctx, drafts[:n]), drafts[n:]
	}
	return out, err
}

// pick reads every receipt, since nothing else lists requests by agent or scope.
func (l *Log) pick(ctx context.Context, what *Erasure) (map[string]*pick, error) {
	head, err := l.Head(ctx)
	if err != nil {
		return nil, err
	}
	named, unseen := map[string]bool{}, map[string]bool{}
	for _, ref := range what.Refs {
		if ref, err = hexID("an action_ref", ref); err != nil {
			return nil, err
		}
		named[ref], unseen[ref] = true, true
		if a, err := l.Action(ctx, ref); err == nil {
			named[a.Intent.Fingerprint()] = true // its request holds the same arguments
		} else if !errors.Is(err, ErrNoAction) {
			return nil, err
		}
	}
	picks := map[string]*pick{}
	err = eachEntry(ctx, l.backend, 0, head.Size, func(e *wire.Entry) error {
		r, ref := &e.Receipt, bodyOwner(e)
		if r.Kind == receipt.KindErasure {
			ref = cmp.Or(r.Ref, r.Target)
		}
		delete(unseen, ref)
		filled := len(digestsOf(r)) > 0
		if picks[ref] == nil && (filled || r.Attempt > 0 || r.Kind == receipt.KindRequest) && (len(named) == 0 || named[ref]) && concerns(what, r.Intent) {
			picks[strings.Clone(ref)] = &pick{action: r.Ref != ""}
		}
		if p := picks[ref]; p != nil && filled {
			if p.filled = r.Time; what.Matches != nil {
				p.digests = append(p.digests, digestsOf(r)...)
			}
		} else if p != nil && r.Kind == receipt.KindErasure {
			p.filled = time.Time{}
		}
		return nil
	})
	for ref := range unseen {
		return nil, cmp.Or(err, fmt.Errorf("%w: %s; nothing was erased", ErrNoAction, ref))
	}
	return picks, err
}

func concerns(what *Erasure, in *receipt.Intent) bool {
	if in == nil {
		return what.Agent == "" && what.Scope == ""
	}
	return cmp.Or(what.Agent, in.Agent) == in.Agent && cmp.Or(what.Scope, in.Scope) == in.Scope
}

func (w *writer) erase(ctx context.Context, drafts []receipt.Receipt) error {
	var jobs []*job
	var err error
	for i := 0; i < len(drafts) && err == nil; i++ {
		draft := receipt.Receipt{Kind: receipt.KindErasure, Actor: drafts[i].Actor, Code: drafts[i].Code, Ref: drafts[i].Ref, Target: drafts[i].Target}
		j := newJob(&draft, nil, func(b *batch) error { return b.addErasure(draft) })
		if err = w.enqueue(ctx, j); err == nil {
			jobs = append(jobs, j)
		}
	}
	for _, j := range jobs {
		<-j.done
		err = cmp.Or(err, j.err)
	}
	return cmp.Or(err, w.scrub(ctx))
}

// addErasure looks at the action again, as nothing can change it here.
func (b *batch) addErasure(r receipt.Receipt) error {
	if r.Ref != "" {
		if a, err := b.state.Action(r.Ref, b.now); err != nil {
			return err
		} else if needed(&a, b.now) {
			return fmt.Errorf("action %s has just been claimed again; erase it when it is settled", r.Ref)
		}
	}
	_, err := b.add(&r)
	return err
}

func (w *writer) scrub(ctx context.Context) error {
	if files, ok := w.Store.(store.Scrubber); ok {
		return files.Scrub(ctx)
	}
	return nil
}
