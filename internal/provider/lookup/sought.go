package lookup

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// lostDeclines is how many declines a restored log is supposed to have forgotten, at most.
const lostDeclines = 8

// A sought is a query, where its effect could be, and what has been found.
type sought struct {
	*reconcile.Query
	reconcile.Evidence
	// tags are the action_ref and the keys.
	tags []string
	// keptKeys are the caller's own keys that were sent in place of ours.
	keptKeys []string

	// kinds are all that the effect could be of. The likely ones are listed first.
	kinds, likely []*rail.Kind
	// accounts are those that the action names. With anyAccount it could be in another.
	accounts   []string
	anyAccount bool
	// anyKind says that an attempt does not say where its request went.
	anyKind bool
	// values fill the names in a kind's paths.
	values map[string]string
	// place is that of the latest attempt, if the gateway sent it. The route then
	// says how to read the object.
	place *rail.Place

	found map[string]find
	// lacksID says that an account has no object with the action's provider id.
	lacksID bool
}

// A find is an object, and the account that has it.
type find struct {
	rail.Object
	account string
}

func (l *lookup) seek(q *reconcile.Query) *sought {
	a := &q.Action
	s := &sought{Query: q, found: map[string]find{}, values: map[string]string{}, tags: []string{a.Ref, q.FirstKey}}
	// A caller may have tagged it with the key that it was sent under.
	for n, fingerprint := 1, a.Intent.Fingerprint(); n < a.Attempt+lostDeclines; n++ {
		s.tags = append(s.tags, receipt.IdempotencyKey(fingerprint, n))
	}
	for _, tag := range append(slices.Clip(s.tags), a.ProviderID) {
		if tag != "" {
			l.byTag[tag] = append(l.byTag[tag], s)
		}
	}
	s.anyKind = len(q.Operations) == 0
	for _, operation := range q.Operations {
		s.locate(l.rail, operation)
	}
	if s.anyKind {
		s.widen(l.rail)
	}
	if k := l.rail.KindOf(a.ProviderID); k != nil {
		s.kinds, s.likely = include(s.kinds, k), include(s.likely, k)
	}
	if p := a.Intent.Payment; s.anyAccount && p != nil {
		for _, party := range []string{p.Payee, p.Payer} {
			if l.extra.isAccount(party) {
				s.accounts = include(s.accounts, party)
			}
		}
	}
	return s
}

// locate adds the kind and the account that an attempt's context names.
func (s *sought) locate(r *rail.Rail, operation string) {
	place, ok := r.Place(operation)
	if s.place = nil; !ok {
		s.anyKind = true
		return
	}
	rt := place.Route
	if !place.AnyAccount && s.Action.Intent.Type == place.Type {
		s.place = &place
	}
	if !r.Findable(rt) || rt.Changes && s.place == nil {
		s.unlist("what such a request did cannot be looked up")
	}
	if k := r.Kinds[rt.Kind]; k != nil {
		s.kinds, s.likely = include(s.kinds, k), include(s.likely, k)
	}
	s.accounts, s.anyAccount = include(s.accounts, place.Account), s.anyAccount || place.AnyAccount
	maps.Copy(s.values, place.Values)
	if place.Key != "" {
		s.keptKeys = include(s.keptKeys, place.Key)
	}
}

// widen adds every kind and account, for an action that names none.
func (s *sought) widen(r *rail.Rail) {
	s.accounts, s.anyAccount = include(s.accounts, ""), r.AccountHeader != ""
	for _, k := range madeKinds(r) {
		if parent := k.Parameter(); parent != "" && s.values[parent] == "" {
			// Its list is under another object, which can only be the one that it reverses.
			if reversed := r.KindOf(s.ReversesID); reversed == nil || reversed.Name != parent {
				continue
			}
			s.values[parent] = s.ReversesID
		}
		if s.kinds = include(s.kinds, k); !k.Rare {
			s.likely = include(s.likely, k)
		}
	}
	if len(s.kinds) == 0 || s.Action.Intent.Payment == nil {
		s.unlist("it does not say what kind of request it made")
	}
}

// madeKinds returns the kinds of object that a rail's guarded routes make. A rare
// one with no list, such as a customer, is read only for an action that names its route.
func madeKinds(r *rail.Rail) []*rail.Kind {
	return slices.DeleteFunc(r.SortedKinds(), func(k *rail.Kind) bool {
		return k.Rare && k.List == "" && k.Find == "" || !slices.ContainsFunc(r.Routes, func(rt *rail.Route) bool { return rt.Mode == rail.Guard && rt.Kind == k.Name && !rt.Changes })
	})
}

func include[T comparable](set []T, item T) []T {
	if slices.Contains(set, item) {
		return set
	}
	return append(set, item)
}

// changes reports whether the action changed an object, and made none.
func (s *sought) changes() bool { return s.place != nil && s.place.Route.Changes }

// unfound reports whether to go on looking. A failed object shows where the action's
// requests went, unless a later attempt can have gone elsewhere.
func (s *sought) unfound() bool {
	for _, f := range s.found {
		if f.State != receipt.Failed || s.Action.Attempt <= 1 {
			return false
		}
	}
	return s.Err == nil
}

func (s *sought) unlist(why string) { s.Unlisted = cmp.Or(s.Unlisted, why) }

// cannotList notes why something was not listed. A refusal that will be the same
// next time is no failure of the lookup: it limits what the lookup can prove.
func (s *sought) cannotList(what string, err error) {
	switch status := statusOf(err); {
	case errors.Is(err, errors.ErrUnsupported) || errors.Is(err, errTooMany),
		status == http.StatusBadRequest || status == http.StatusForbidden || status == http.StatusNotFound:
		s.unlist(fmt.Sprintf("%s could not be listed (%v)", what, err))
	default:
		s.Err = cmp.Or(s.Err, err)
	}
}
