package lookup

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

func recordOf(o *rail.Object) reconcile.Record {
	return reconcile.Record{ID: o.ID, Alias: o.Alias, State: o.State, ProviderStatus: o.Status, Confirmed: o.Confirmed, Refunded: o.Refunded,
		Cleared: o.Cleared, Unpriced: o.Unpriced}
}

// readFinds makes records of what was found, with an object and its parts as one.
func (l *lookup) readFinds(ctx context.Context, s *sought) {
	a := &s.Action
	if _, found := s.found[a.ProviderID]; !found && s.lacksID && a.State != receipt.Succeeded && s.Unlisted == "" {
		s.Err = cmp.Or(s.Err, fmt.Errorf("it has no %s, which it gave for this action; is the API key for the same account and mode?", a.ProviderID))
	}
	for _, id := range slices.Sorted(maps.Keys(s.found)) {
		f := s.found[id]
		if _, covered := s.found[f.Parent]; covered || s.Err != nil {
			continue
		}
		r := s.record(&f.Object)
		if r.State == receipt.Succeeded && len(f.Kind.Amount) == 0 && !r.Unpriced && a.Intent.Payment != nil {
			s.Unlisted = fmt.Sprintf("the %s %s, whose amount cannot be compared", f.Kind.Name, f.ID)
			continue
		}
		if tagged := slices.Contains(s.tags, f.Ref) || slices.Contains(s.tags, f.Key); !tagged && f.Ref != "" {
			r.Mismatch = "other_action"
		}
		s.Err = l.extra.refine(ctx, s, &f, &r)
		l.keepOldUnits(s, &r)
		s.Records = append(s.Records, r)
	}
}

// record makes a record of an object, by the rules of the route that made it if that is known.
func (s *sought) record(found *rail.Object) reconcile.Record {
	if s.place == nil {
		return recordOf(found)
	}
	rt := s.place.Route
	o := found.Through(rt)
	if rt.AmountMayChange && s.Action.State == receipt.Succeeded && o.ID == s.Action.ProviderID {
		o.State = receipt.Succeeded // what became of it since is the work of later actions
	}
	r := recordOf(&o)
	r.Unpriced = r.Unpriced || found.State != receipt.Succeeded || rt.AmountMayChange || !rt.Priced() || len(o.Kind.Amount) == 0
	return r
}

// keepOldUnits leaves in the provider's units a payment that was matched in them.
// v0.1.0 did not convert, and a match must not turn into a dispute on an upgrade.
func (l *lookup) keepOldUnits(s *sought, r *reconcile.Record) {
	a := &s.Action
	if !a.Matched || r.Amount == a.Amount() || l.rail.Units != "stripe" {
		return
	}
	if own, ok := l.rail.Spell(r.Amount, r.Currency); !ok || own != a.Amount() {
		return
	}
	amounts := []*string{&r.Amount, &r.Refunded}
	if r.ConvertedCurrency == "" {
		amounts = append(amounts, &r.Fee)
	}
	for i := range s.Refunds {
		amounts = append(amounts, &s.Refunds[i].Amount)
	}
	for _, amount := range amounts {
		*amount, _ = l.rail.Spell(*amount, r.Currency) // none stays none
	}
}

// readChange reads the object that the action changed, and sees if it shows the change.
func (l *lookup) readChange(ctx context.Context, s *sought) {
	rt, done := s.place.Route, s.Action.State == receipt.Succeeded
	if s.Unlisted != "" {
		return
	}
	found, err := l.rail.Kinds[rt.Kind].Retrieve(ctx, l.get, s.place.Account, s.place.Object(), s.values)
	if s.Err = err; err != nil {
		return
	}
	o := found.Through(rt)
	if rt.Tag != nil && o.Text(rt.Tag.Key) != s.FirstKey {
		o.State = receipt.Failed
	}
	if done && o.State != receipt.Succeeded {
		s.unlist(o.ID + " may have been changed again since")
		return
	} else if o.State == receipt.Failed {
		return
	}
	r := reconcile.Record{ID: rail.ChangeID(o.ID, s.FirstKey), State: o.State, ProviderStatus: o.Status, Confirmed: o.Confirmed}
	// The action may have drawn only what an earlier one had not.
	if r.Unpriced = o.Amount == "" || len(rt.Prepaid) > 0 && o.Amount != s.Action.Amount(); r.Unpriced || s.Action.Intent.Payment == nil {
		r.Confirmed = receipt.Confirmed{}
	}
	s.Records = append(s.Records, r)
}
