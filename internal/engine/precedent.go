package engine

import (
	"context"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	askPrecedents = question[Likeness, Precedents]{name: "precedents", answer: (*view).precedents, headless: true}
	askIdentical  = question[time.Time, []IdenticalReplay]{name: "identical", answer: (*view).identical}
)

// A Likeness describes a gateway's request, to find the actions that it could repeat.
type Likeness struct {
	// Intent is what the request would claim. Its scope is a [rules.RailScope].
	Intent receipt.Intent `json:"intent"`
	// KeyEvent stands for the request's own idempotency key, if it has one.
	KeyEvent string `json:"key_event,omitzero"`
	// Alone says that any open action with its parties stands in its way. Otherwise
	// only one with no business id does.
	Alone bool `json:"alone,omitzero"`
	// Unpriced asks for Budgeted.
	Unpriced bool `json:"unpriced,omitzero"`
	// Claimed is the request's own action, once it has one. Then only actions that
	// opened before it count, so that of two racing requests just one gives way.
	Claimed string `json:"claimed,omitzero"`
}

// Precedents are the earlier actions that bear on a request. Only Named can have failed, and only
// Named is certainly the same agent's.
type Precedents struct {
	Named *Precedent `json:"named,omitzero"` // it has the business id
	// Namesake has that id too, but is another agent's, or spells it otherwise.
	Namesake *Precedent  `json:"namesake,omitzero"`
	Keyed    *Precedent  `json:"keyed,omitzero"` // it has the own key
	Open     *Precedent  `json:"open,omitzero"`  // it stands in the way
	Paid     []Precedent `json:"paid,omitzero"`  // successes of the same money, where one of the two has no id; newest first
	// Crowded says that too many actions with these parties are open for Claimed to be listed.
	Crowded bool `json:"crowded,omitzero"`
	// Budgeted says that a mandate with a currency binds the agent's payments.
	Budgeted bool `json:"budgeted,omitzero"`
}

// A Precedent is an action, with what a gateway compares.
type Precedent struct {
	receipt.Action
	// Inputs is the inputs_digest of its first authorization.
	Inputs string `json:"inputs,omitzero"`
	// Given is when a caller was first given its success, if one has been.
	Given time.Time `json:"given,omitzero"`
}

// Precedents reads a bounded number of records, however long the log is.
func (l *Log) Precedents(ctx context.Context, like Likeness) (Precedents, error) {
	return askPrecedents.of(ctx, l, like)
}

// precedents reads the open actions before the successes. A view reads each record when it is
// first used, so in the other order an action that succeeded between the two reads would be in
// neither list.
func (v *view) precedents(like Likeness) (p Precedents, err error) {
	scope, _ := rules.ParseRailScope(like.Intent.Scope)
	if p.Open, p.Crowded, err = v.firstOpen(&like, scope); err != nil {
		return p, err
	}
	if p.Keyed, err = v.keyHolder(&like); err != nil {
		return p, err
	}
	if p.Namesake, err = v.namesake(&like, scope); err != nil {
		return p, err
	}
	if p.Paid, err = v.successes(&like, scope); err != nil {
		return p, err
	}
	if scope.ID != "" && like.Claimed == "" {
		ref, err := v.state.Named(like.Intent.Agent, like.Intent.ID)
		if err == nil && ref != "" {
			p.Named, err = v.precedent(ref)
		}
		if err != nil {
			return p, err
		}
	}
	if like.Unpriced {
		p.Budgeted, err = v.state.Budgeted(like.Intent.Agent)
	}
	return p, err
}

func (v *view) firstOpen(like *Likeness, scope rules.RailScope) (_ *Precedent, crowded bool, err error) {
	open, err := v.state.Openings(scope)
	if err == nil && like.Claimed != "" {
		var own receipt.Action
		own, err = v.action(like.Claimed)
		i := slices.IndexFunc(open, func(o rules.Opening) bool { return o.Seq() == own.Seq })
		open, crowded = open[:max(i, 0)], i < 0
	}
	if err != nil {
		return nil, false, err
	}
	for _, o := range open {
		if o.HasID() && !like.Alone {
			continue
		}
		first, err := entryAt(v.ctx, v.writer, o.Seq())
		if err != nil {
			return nil, false, err
		}
		if !sharesParties(first.Receipt.Intent, scope) {
			continue
		}
		a, err := v.action(first.Receipt.Ref)
		if err != nil || a.State != receipt.Succeeded && a.State != receipt.Failed {
			return &Precedent{Action: a, Inputs: first.Receipt.Context.InputsDigest}, false, err
		}
	}
	return nil, crowded, nil
}

func (v *view) keyHolder(like *Likeness) (*Precedent, error) {
	if like.KeyEvent == "" {
		return nil, nil
	}
	refs, err := v.state.KeyHolders(like.KeyEvent)
	if err != nil {
		return nil, err
	}
	return v.firstBefore(like.Claimed, refs, func(*receipt.Intent) bool { return true })
}

// namesake takes an id in another spelling for the same only if the parties are the
// same too. Some short ids do differ in letter case alone.
func (v *view) namesake(like *Likeness, scope rules.RailScope) (*Precedent, error) {
	if scope.ID == "" {
		return nil, nil
	}
	refs, err := v.state.Namesakes(&like.Intent)
	if err != nil {
		return nil, err
	}
	return v.firstBefore(like.Claimed, refs, func(in *receipt.Intent) bool {
		if in.ID == like.Intent.ID {
			return in.Agent != like.Intent.Agent
		}
		return sharesParties(in, scope)
	})
}

// firstBefore returns the first action in a list that fits and has not failed, if it comes before the claimed one.
func (v *view) firstBefore(claimed string, refs []string, fits func(*receipt.Intent) bool) (*Precedent, error) {
	for i := 0; i < len(refs) && refs[i] != claimed; i++ {
		if a, err := v.action(refs[i]); err != nil {
			return nil, err
		} else if a.State != receipt.Failed && fits(&a.Intent) {
			return v.precedent(a.Ref)
		}
	}
	return nil, nil
}

func sharesParties(in *receipt.Intent, scope rules.RailScope) bool {
	other, _ := rules.ParseRailScope(in.Scope)
	return scope.SharesParties(other)
}

func (v *view) successes(like *Likeness, scope rules.RailScope) (paid []Precedent, err error) {
	refs, err := v.state.Successes(&like.Intent, scope, false)
	if err == nil && scope.ID == "" {
		var withID []string
		withID, err = v.state.Successes(&like.Intent, scope, true)
		refs = append(withID, refs...)
	}
	for i := len(refs) - 1; i >= 0 && err == nil; i-- {
		var p *Precedent
		if p, err = v.precedent(refs[i]); err == nil && p.State != receipt.Failed && p.Ref != like.Claimed {
			paid = append(paid, *p)
		}
	}
	return paid, err
}

func (v *view) precedent(ref string) (*Precedent, error) {
	a, err := v.action(ref)
	if err != nil {
		return nil, err
	}
	first, err := entryAt(v.ctx, v.writer, a.Seq)
	if err != nil {
		return nil, err
	}
	if err := v.state.LoadHead(); err != nil {
		return nil, err
	}
	given, err := v.firstGiven(&a)
	if given.IsZero() && first.Receipt.Kind == receipt.KindPresumption && a.ResultDigest != "" {
		given = a.Updated // it was carried over from another log, whose caller had this result
	}
	return &Precedent{Action: a, Inputs: first.Receipt.Context.InputsDigest, Given: given}, err
}

// An IdenticalReplay is a gateway's replay for a request with no id and no key of its
// own. Nothing tells such a retry from a second payment, so a person may want to look.
type IdenticalReplay struct {
	Action receipt.Action `json:"action"`
	Time   time.Time      `json:"time"` // of the action's latest
}

// IdenticalReplays returns those since a time, newest first, for 100 actions at most.
func (l *Log) IdenticalReplays(ctx context.Context, since time.Time) ([]IdenticalReplay, error) {
	return askIdentical.of(ctx, l, since)
}

func (v *view) identical(since time.Time) (replays []IdenticalReplay, err error) {
	list, err := v.state.IdenticalReplays()
	if err != nil {
		return nil, err
	}
	for _, i := range slices.Backward(list) {
		e, err := entryAt(v.ctx, v.writer, i.Replay)
		if err != nil || e.Receipt.Time.Before(since) {
			return replays, err
		}
		a, err := v.action(e.Receipt.Ref)
		if err != nil {
			return nil, err
		}
		replays = append(replays, IdenticalReplay{a, e.Receipt.Time})
	}
	return replays, nil
}
