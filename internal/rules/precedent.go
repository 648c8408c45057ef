package rules

import (
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/receipt"
)

// A gateway must find the earlier actions that a request could be a repeat of:
// its precedents. This file keeps them in short lists, so that the search costs the
// same however long the log is. As with trails, only a writer keeps the lists, and
// no rule reads them. They cover the actions whose scope is a [RailScope].

const (
	railScheme = "rail://"
	// KeyEvent starts the context's event of a request that had its own idempotency key.
	KeyEvent = "key:"
	// IdenticalStep is the context's step in a replay of a request that nothing told
	// apart from the earlier one.
	IdenticalStep = "identical"
	// Unheard is the code of a success that its caller did not wait to hear.
	Unheard = "unheard"

	// keptSuccesses is how many successes of the same money are listed. Of those
	// without an id, only the newest can be within the window.
	keptSuccesses = 8
	keptIdentical = 100
)

// A RailScope is the scope of a gateway's action, in parts. As text it reads
// rail://stripe/cus_1#order-7, or rail://stripe/pi_1?4200-USD.
type RailScope struct {
	// Parties names the rail, the account and the parties. It holds no ? or #.
	Parties string `json:"parties"`
	// Money is the request's amount and currency, if the intent's payment is not just that.
	Money string `json:"money,omitzero"`
	// Rest says that the request named no amount, and so asked for all that was left.
	Rest bool `json:"rest,omitzero"`
	// ID is the business id, if the request had one.
	ID string `json:"id,omitzero"`
}

func (r RailScope) String() string {
	text, query := railScheme+r.Parties, r.Money
	if r.Rest {
		query += "+rest"
	}
	if query != "" {
		text += "?" + query
	}
	if r.ID != "" {
		text += "#" + r.ID
	}
	return text
}

// ParseRailScope reports false for a scope that no gateway wrote.
func ParseRailScope(scope string) (r RailScope, ok bool) {
	if scope, ok = strings.CutPrefix(scope, railScheme); ok {
		scope, r.ID, _ = strings.Cut(scope, "#")
		r.Parties, r.Money, _ = strings.Cut(scope, "?")
		r.Money, r.Rest = strings.CutSuffix(r.Money, "+rest")
	}
	return r, ok
}

// MoneyOf spells a payment as the Money of a [RailScope].
func MoneyOf(p *receipt.Payment) string {
	if p == nil {
		return ""
	}
	return p.Amount + "-" + p.Currency
}

func openKey(agent string, r RailScope) string { return trails.byText("rail open", agent, r.Parties) }

func ownKeyKey(agent, event string) string { return trails.byText("rail key", agent, event) }

var identicalKey = trails.byText("rail identical")

// successKeys returns the lists of successes that have the money of an intent, among
// those with an id or those without. Two requests for the rest are the same money,
// although the first leaves less for the second.
func successKeys(in *receipt.Intent, r RailScope, withID bool) []string {
	field, money := "rail paid", r.Money
	if withID {
		field = "rail paid id"
	}
	if money == "" {
		money = MoneyOf(in.Payment)
	}
	keys := []string{trails.byText(field, in.Agent, in.Type, r.Parties, money)}
	if r.Rest {
		keys = append(keys, trails.byText(field, in.Agent, in.Type, r.Parties, "+rest"))
	}
	return keys
}

// An Opening is an open action: twice its Seq, plus one if it has a business id.
type Opening int64

// Seq returns that of the action's first authorization.
func (o Opening) Seq() int64 { return int64(o >> 1) }

// HasID reports whether the action has a business id.
func (o Opening) HasID() bool { return o&1 == 1 }

// listPrecedent updates a writer's lists if an action's state has changed.
func (s *State) listPrecedent(before, after *receipt.Action) {
	r, ok := ParseRailScope(after.Intent.Scope)
	if !ok || before.State == after.State {
		return
	}
	if isOpen(before.State) != isOpen(after.State) {
		key, this := openKey(after.Intent.Agent, r), Opening(after.Seq<<1)
		if r.ID != "" {
			this++
		}
		open, _ := get[[]Opening](s, key)
		open = without(open, this)
		if isOpen(after.State) && len(open) < maxOpen { // a gateway sends nothing that is not listed
			open = append(open, this)
		}
		put(s, key, open)
	}
	if after.State == receipt.Succeeded {
		for _, key := range successKeys(&after.Intent, r, r.ID != "") {
			refs, _ := get[[]string](s, key)
			put(s, key, append(s.withRoom(without(refs, after.Ref)), strings.Clone(after.Ref)))
		}
	}
}

// withRoom drops a success from a full list: the oldest that its caller heard, if there
// is one. Its window ends before that of the next to be listed, while that of one
// which nobody heard may never begin.
func (s *State) withRoom(refs []string) []string {
	if len(refs) < keptSuccesses {
		return refs
	}
	i := max(0, slices.IndexFunc(refs, func(ref string) bool {
		a := &s.named(ref).Public
		return a.State == receipt.Failed || a.ResultDigest != "" && a.Code != Unheard
	}))
	return slices.Delete(refs, i, i+1)
}

// listOwnKey puts an authorization's action last among those that have its own key,
// and drops those that have failed.
func (s *State) listOwnKey(r *receipt.Receipt) {
	if s.changed == nil || !strings.HasPrefix(r.Context.Event, KeyEvent) || !strings.HasPrefix(r.Intent.Scope, railScheme) {
		return
	}
	key := ownKeyKey(r.Intent.Agent, r.Context.Event)
	refs, _ := get[[]string](s, key)
	refs = slices.DeleteFunc(without(refs, r.Ref), func(ref string) bool { return s.named(ref).Public.State == receipt.Failed })
	if len(refs) < maxFacts {
		put(s, key, append(refs, strings.Clone(r.Ref)))
	}
}

// An IdenticalReplay is the latest such replay of one action, by the seqs of the two.
type IdenticalReplay struct{ Action, Replay int64 }

func (s *State) listIdentical(r *receipt.Receipt, a *receipt.Action) {
	if s.changed == nil || r.Kind != receipt.KindReplay || r.Context.Step != IdenticalStep || !strings.HasPrefix(a.Intent.Scope, railScheme) {
		return
	}
	list, _ := get[[]IdenticalReplay](s, identicalKey)
	list = slices.DeleteFunc(slices.Clone(list), func(i IdenticalReplay) bool { return i.Action == a.Seq })
	put(s, identicalKey, lastN(append(list, IdenticalReplay{a.Seq, r.Seq}), keptIdentical))
}

// without returns a copy, since a stored list must not be changed.
func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(append(make([]T, 0, len(list)+1), list...), func(other T) bool { return other == item })
}

func lastN[T any](list []T, n int) []T { return list[max(0, len(list)-n):] }

// Openings returns an agent's open actions with a scope's parties, in the order in which they opened.
func (s *State) Openings(agent string, r RailScope) ([]Opening, error) {
	open, _ := get[[]Opening](s, openKey(agent, r))
	return open, s.finish(nil)
}

// KeyHolders returns the actions that were authorized with an own key, in that order.
func (s *State) KeyHolders(agent, event string) ([]string, error) {
	refs, _ := get[[]string](s, ownKeyKey(agent, event))
	return refs, s.finish(nil)
}

// Successes returns the latest actions that succeeded with an intent's money, oldest
// first: those with a business id, or those without.
func (s *State) Successes(in *receipt.Intent, r RailScope, withID bool) (refs []string, err error) {
	for _, key := range successKeys(in, r, withID) {
		listed, _ := get[[]string](s, key)
		refs = append(slices.DeleteFunc(refs, func(ref string) bool { return slices.Contains(listed, ref) }), listed...)
	}
	return refs, s.finish(nil)
}

// IdenticalReplays returns the latest, oldest first.
func (s *State) IdenticalReplays() ([]IdenticalReplay, error) {
	list, _ := get[[]IdenticalReplay](s, identicalKey)
	return list, s.finish(nil)
}

// Budgeted reports whether a mandate with a currency binds an agent's payments.
func (s *State) Budgeted(agent string) (bool, error) {
	return s.agent(agent).BoundPayments, s.finish(nil)
}

// Headless is [Load] without the head, which is most of the cost of a short read.
func Headless(source Source) *State { return &State{source: source, hot: map[string]cell{}} }

// LoadHead completes a headless state. It does nothing to any other.
func (s *State) LoadHead() error {
	if s.Head.Size > 0 {
		return nil
	}
	return s.loadHead()
}
