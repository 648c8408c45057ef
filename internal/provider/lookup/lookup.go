package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// hurriedAccounts is how many other accounts are searched while a claim may be waiting.
const hurriedAccounts = 2

// An extension adds to a lookup what a rail's file cannot say.
type extension interface {
	// begin runs before anything else is read.
	begin(ctx context.Context, all []*sought)
	// accounts returns the other accounts that the credential can act for.
	accounts(ctx context.Context) ([]string, error)
	// isAccount reports whether a payer or a payee is such an account.
	isAccount(party string) bool
	// lastResort looks once more for actions that are about to be called missing.
	lastResort(ctx context.Context, unfound []*sought)
	// refine completes the record of an object that was found.
	refine(ctx context.Context, s *sought, f *find, r *reconcile.Record) error
}

// plain is the extension of a rail that has none.
type plain struct{}

func (plain) begin(context.Context, []*sought)                                {}
func (plain) isAccount(string) bool                                           { return false }
func (plain) lastResort(context.Context, []*sought)                           {}
func (plain) refine(context.Context, *sought, *find, *reconcile.Record) error { return nil }
func (plain) accounts(context.Context) ([]string, error)                      { return nil, errors.ErrUnsupported }

// A lookup is one call of Find.
type lookup struct {
	rail  *rail.Rail
	read  Reader
	extra extension
	began time.Time
	byTag map[string][]*sought // by action_ref, key and provider id

	// mu guards time and every sought while lists are read side by side.
	mu sync.Mutex
	// time is the provider's own, as of began.
	time time.Time
}

func newLookup(r *rail.Rail, read Reader) *lookup {
	l := &lookup{rail: r, read: read, extra: plain{}, began: time.Now(), byTag: map[string][]*sought{}}
	if r.Extension == "stripe" {
		l.extra = &stripe{lookup: l}
	}
	return l
}

// get is a [rail.Getter]. It takes the provider's time from the first reply, less all
// that has passed since the lookup began.
func (l *lookup) get(ctx context.Context, account, target string) (*rail.Reply, error) {
	reply, err := l.read(ctx, target, l.rail.LookupHeader(account))
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil && l.time.IsZero() {
		l.time = date.Add(-time.Since(l.began))
	}
	return reply, nil
}

// run looks first where an effect is likely to be, and then, for the actions that
// are still not found, everywhere else that it could be.
func (l *lookup) run(ctx context.Context, queries []reconcile.Query) []reconcile.Evidence {
	all := make([]*sought, len(queries))
	for i := range queries {
		all[i] = l.seek(&queries[i])
	}
	l.extra.begin(ctx, all)
	makers := filter(all, func(s *sought) bool { return !s.changes() })
	l.search(ctx, makers, func(s *sought) []string { return s.accounts }, true)
	l.search(ctx, filter(makers, (*sought).unfound), func(s *sought) []string { return s.accounts }, false)
	l.searchOtherAccounts(ctx, filter(makers, func(s *sought) bool { return s.unfound() && s.anyAccount }))
	l.extra.lastResort(ctx, filter(makers, func(s *sought) bool {
		return s.unfound() && s.Action.Tagged && s.Action.State != receipt.Failed && l.time.After(s.Action.Expires)
	}))
	evidence := make([]reconcile.Evidence, len(all))
	for i, s := range all {
		if s.changes() {
			l.readChange(ctx, s)
		} else {
			l.readFinds(ctx, s)
		}
		evidence[i] = s.Evidence
		evidence[i].Time = l.time
	}
	return evidence
}

func filter(all []*sought, keep func(*sought) bool) []*sought {
	return slices.DeleteFunc(slices.Clone(all), func(s *sought) bool { return !keep(s) })
}

// searchOtherAccounts is for actions that do not say which account they went to.
func (l *lookup) searchOtherAccounts(ctx context.Context, unfound []*sought) {
	if len(unfound) == 0 {
		return
	}
	others, err := l.extra.accounts(ctx)
	if err != nil {
		for _, s := range unfound {
			s.cannotList("it does not say which account it went to, and the other accounts", err)
		}
		return
	}
	rest := func(s *sought) []string {
		return slices.DeleteFunc(slices.Clone(others), func(account string) bool { return slices.Contains(s.accounts, account) })
	}
	// These lists can take many seconds. A claim waits on the look at a reported
	// failure, and a pending action will soon report by itself.
	unfound = filter(unfound, func(s *sought) bool {
		a := &s.Action
		hurried := len(rest(s)) > hurriedAccounts && (a.State == receipt.Pending || a.State == receipt.Failed && a.Code != string(receipt.Missing))
		if hurried {
			s.unlist("it does not say which account it went to")
		}
		return !hurried
	})
	l.search(ctx, unfound, rest, true)
	l.search(ctx, filter(unfound, (*sought).unfound), rest, false)
}

// search looks in some accounts, among either the likely kinds or the others.
func (l *lookup) search(ctx context.Context, queries []*sought, accounts func(*sought) []string, likely bool) {
	lists := map[listKey]*listing{}
	for _, s := range queries {
		for _, account := range accounts(s) {
			for _, k := range s.kinds {
				if slices.Contains(s.likely, k) == likely {
					l.plan(ctx, lists, s, k, account)
				}
			}
		}
	}
	l.list(ctx, lists)
	for _, s := range queries {
		for _, account := range accounts(s) {
			if likely {
				l.retrieveNamed(ctx, s, account)
			}
		}
	}
}

// retrieveNamed fetches the object that the action names, unless it has been found.
func (l *lookup) retrieveNamed(ctx context.Context, s *sought, account string) {
	id := s.Action.ProviderID
	if _, found := s.found[id]; found || s.Err != nil || id == "" {
		return
	}
	switch o, found, err := l.retrieve(ctx, l.kindsOf(id, s.likely), account, id, s.values); {
	case found:
		s.found[o.ID] = find{o, account}
	case errors.Is(err, errors.ErrUnsupported):
		s.unlist(fmt.Sprintf("%.80q is no id of a kind of object that is looked up", id))
	case err != nil:
		s.Err = err
	default:
		s.lacksID = true
	}
}

// kindsOf returns the kinds that an id can be of. Where ids have no prefix, that
// is any of the likely kinds, or any at all if none is likely.
func (l *lookup) kindsOf(id string, likely []*rail.Kind) []*rail.Kind {
	if k := l.rail.KindOf(id); k != nil {
		return []*rail.Kind{k}
	}
	if len(likely) == 0 {
		likely = madeKinds(l.rail)
	}
	return slices.DeleteFunc(slices.Clone(likely), func(k *rail.Kind) bool { return len(k.Prefixes) > 0 })
}

// retrieve tries each kind. The error is [errors.ErrUnsupported] if none can be read by id.
func (l *lookup) retrieve(ctx context.Context, kinds []*rail.Kind, account, id string, values map[string]string) (_ rail.Object, found bool, err error) {
	err = errors.ErrUnsupported
	for _, k := range kinds {
		switch o, failure := k.Retrieve(ctx, l.get, account, id, values); {
		case isAbsent(failure):
			err = nil
		case !errors.Is(failure, errors.ErrUnsupported):
			return o, failure == nil, failure
		}
	}
	return rail.Object{}, false, err
}
