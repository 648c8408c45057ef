package lookup

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// skew widens each listing, for a log whose clock differs from the provider's.
	skew = 15 * time.Minute
	// twinWindow is how long after a known payment's lease a second one is looked for.
	twinWindow = 24 * time.Hour
	// parallelLists stays well within providers' rate limits.
	parallelLists = 4
)

// A listKey names one list. parent is the object that it is under, if any.
type listKey struct {
	kind            *rail.Kind
	account, parent string
}

// A listing is a list that is to be read, and the queries that depend on it.
type listing struct {
	listKey
	queries []*sought
}

// plan has a kind searched for a query: by key at once, or else as part of a listing.
func (l *lookup) plan(ctx context.Context, lists map[listKey]*listing, s *sought, k *rail.Kind, account string) {
	a := &s.Action
	switch named := len(l.kindsOf(a.ProviderID, s.likely)) > 0 && a.ProviderID != ""; {
	case !a.Tagged && (named || !slices.Contains(s.likely, k)):
		// Its id is all that can find it. A tagged one is listed too, as it may have a twin.
	case k.Find != "":
		l.findByKeys(ctx, s, k, account)
	case k.List == "" || !k.Tagged():
		s.unlist("its " + k.Name + " objects cannot be found by a tag")
	default:
		key := listKey{k, account, s.values[k.Parameter()]}
		if lists[key] == nil {
			lists[key] = &listing{listKey: key}
		}
		lists[key].queries = append(lists[key].queries, s)
	}
}

// findByKeys asks for the object under each key that the action has had.
func (l *lookup) findByKeys(ctx context.Context, s *sought, k *rail.Kind, account string) {
	keys := s.tags[1:]
	for _, key := range slices.Concat(keys[:max(slices.Index(keys, s.Action.IdempotencyKey), 0)+1], s.keptKeys) {
		if o, err := k.ByKey(ctx, l.get, account, key); err == nil {
			s.found[o.ID] = find{o, account}
		} else if !isAbsent(err) {
			s.Err = cmp.Or(s.Err, err)
		}
	}
}

// list reads each span of time once, however many queries fall in it. Only a
// listing that was read to its end can show that a payment is absent.
func (l *lookup) list(ctx context.Context, lists map[listKey]*listing) {
	var group errgroup.Group
	group.SetLimit(parallelLists)
	for _, list := range lists {
		for span, queries := range spans(list.queries) {
			group.Go(func() error {
				l.listSpan(ctx, list.listKey, span, queries)
				return nil
			})
		}
	}
	_ = group.Wait() // each query has been given its own error
}

func (l *lookup) listSpan(ctx context.Context, key listKey, span rail.Span, queries []*sought) {
	k, pages := key.kind, 0
	get := func(ctx context.Context, account, target string) (*rail.Reply, error) {
		pages++
		return l.get(ctx, account, target)
	}
	err := k.Each(ctx, get, key.account, span, map[string]string{k.Parameter(): key.parent}, func(o rail.Object) error {
		l.file(find{o, key.account})
		return nil
	})
	if err == nil || k.Optional && pages == 1 && statusOf(err) == http.StatusNotFound {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range queries {
		if key.account == "" && slices.Contains(s.likely, k) && !k.Rare {
			s.Err = cmp.Or(s.Err, err)
		} else {
			s.cannotList("its "+k.Name+" objects"+text.Prefixed(" in ", key.account), err)
		}
	}
}

// file gives an object to the queries that it bears on. Tags are compared exactly.
func (l *lookup) file(f find) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, tag := range []string{f.Ref, f.Key, f.ID, f.Alias} {
		for _, s := range l.byTag[tag] {
			s.found[f.ID] = f
		}
	}
}

// spans joins the spans that overlap, and yields each with the queries in it.
func spans(queries []*sought) func(yield func(rail.Span, []*sought) bool) {
	return func(yield func(rail.Span, []*sought) bool) {
		rest := slices.SortedFunc(slices.Values(queries), func(a, b *sought) int { return a.Since.Compare(b.Since) })
		for len(rest) > 0 {
			span, n := rest[0].span(), 1
			for ; n < len(rest) && (span.Until.IsZero() || !rest[n].span().Since.After(span.Until)); n++ {
				if end := rest[n].span().Until; !span.Until.IsZero() && (end.IsZero() || end.After(span.Until)) {
					span.Until = end
				}
			}
			if !yield(span, rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}

// span is when an object for the query can have been made. It has no end unless the
// payment is known and only a second one is looked for.
func (s *sought) span() rail.Span {
	span := rail.Span{Since: s.Since.Add(-skew)}
	if a := &s.Action; a.State == receipt.Succeeded && a.ProviderID != "" && !s.AwaitsApproval {
		span.Until = a.Expires.Add(twinWindow + skew)
	}
	return span
}
