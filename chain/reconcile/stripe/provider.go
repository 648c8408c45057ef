// Package stripe sends payments to Stripe under a claim, and finds them again:
// PaymentIntents, Charges and Refunds. Import it under another name beside
// stripe-go, as the example does.
package stripe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "github.com/stripe/stripe-go/v85"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	name        = "stripe"
	keyLifetime = 24 * time.Hour
	// skew widens each listing, for a log whose clock differs from Stripe's.
	skew = 15 * time.Minute
	// lostDeclines is how many declines a restored log is supposed to have forgotten, at most.
	lostDeclines = 8
	// Search takes ten clauses, and an action needs two.
	searchBatch = 5
)

// Provider reads the account that the client reads. That must be the account and
// the mode that the payments went to: any other holds none of them.
//
// Stripe promises no flight time. The default allows 15 minutes.
func Provider(client *sdk.Client) reconcile.Provider {
	return reconcile.Provider{Name: name, KeyLifetime: keyLifetime, FlightTime: 15 * time.Minute,
		Covers: func(a *receipt.Action) bool { return a.Intent.Payment != nil && len(a.Intent.Payment.Currency) == 3 },
		Find: func(ctx context.Context, queries []reconcile.Query) ([]reconcile.Evidence, error) {
			return (&lookup{client: client, began: time.Now(), byTag: map[string][]*sought{}}).run(ctx, queries)
		},
		Has: func(ctx context.Context, id string) (bool, error) {
			if kindOf(id) == nil {
				return false, errors.ErrUnsupported
			}
			_, err := kindOf(id).get(ctx, &lookup{client: client}, id)
			if isMissing(err) {
				return false, nil
			}
			return err == nil, plain(err)
		}}
}

func isMissing(err error) bool {
	e, ok := errors.AsType[*sdk.Error](err)
	return ok && e.Code == sdk.ErrorCodeResourceMissing
}

// A lookup is one call of Find.
type lookup struct {
	client *sdk.Client
	began  time.Time
	// time is Stripe's own, as of began.
	time  time.Time
	byTag map[string][]*sought // by action_ref, key and provider id
}

// A sought is a query and what has been found for it.
type sought struct {
	*reconcile.Query
	found map[string]payment
	tags  []string
	err   error
}

func (l *lookup) run(ctx context.Context, queries []reconcile.Query) ([]reconcile.Evidence, error) {
	var all, listed []*sought
	for i := range queries {
		s := l.seek(&queries[i])
		// An id is all that can find an untagged payment. A tagged one may have a twin.
		if all = append(all, s); s.Action.Tagged || kindOf(s.Action.ProviderID) == nil {
			listed = append(listed, s)
		}
	}
	// Nothing says which kind a payment is: a refund may name nothing that it reverses.
	l.list(ctx, listed, intents, charges, refunds)
	for _, s := range all {
		l.retrieve(ctx, s)
	}
	l.search(ctx, listed)
	evidence := make([]reconcile.Evidence, len(all))
	for i, s := range all {
		evidence[i] = reconcile.Evidence{Records: l.records(ctx, s), Time: l.time}
		evidence[i].Err = plain(s.err)
	}
	return evidence, nil
}

func (l *lookup) seek(q *reconcile.Query) *sought {
	s := &sought{Query: q, found: map[string]payment{}, tags: []string{q.Action.Ref, q.FirstKey}}
	// A caller may have tagged it with the key that it was sent under.
	for n, fingerprint := 1, q.Action.Intent.Fingerprint(); n < q.Action.Attempt+lostDeclines; n++ {
		s.tags = append(s.tags, receipt.IdempotencyKey(fingerprint, n))
	}
	for _, tag := range append(slices.Clip(s.tags), q.Action.ProviderID) {
		if tag != "" {
			l.byTag[tag] = append(l.byTag[tag], s)
		}
	}
	return s
}

// file gives a payment to the queries that it bears on. Tags are compared exactly.
func (l *lookup) file(p payment) {
	for _, tag := range []string{p.ref, p.key, p.ID, p.Alias} {
		for _, s := range l.byTag[tag] {
			s.found[p.ID] = p
		}
	}
}

// list reads each span of time once, however many queries fall in it. Only a
// listing that was read to its end can show that a payment is absent.
func (l *lookup) list(ctx context.Context, queries []*sought, kinds ...*kind) {
	slices.SortFunc(queries, func(a, b *sought) int { return a.Since.Compare(b.Since) })
	for len(queries) > 0 {
		span, n := queries[0].span(), 1
		for ; n < len(queries) && (span.LesserThanOrEqual == 0 || queries[n].span().GreaterThanOrEqual <= span.LesserThanOrEqual); n++ {
			if end := queries[n].span().LesserThanOrEqual; span.LesserThanOrEqual != 0 && (end == 0 || end > span.LesserThanOrEqual) {
				span.LesserThanOrEqual = end
			}
		}
		var err error
		for i := 0; i < len(kinds) && err == nil; i++ {
			err = kinds[i].list(ctx, l, &span)
		}
		for _, s := range queries[:n] {
			s.err = err
		}
		queries = queries[n:]
	}
}

// span is when a payment for the query can have been created. It has no end
// unless the payment is known and only a second one is looked for.
func (s *sought) span() sdk.RangeQueryParams {
	span := sdk.RangeQueryParams{GreaterThanOrEqual: s.Since.Add(-skew).Unix()}
	if a := &s.Action; a.State == receipt.Succeeded && kindOf(a.ProviderID) != nil {
		span.LesserThanOrEqual = a.Expires.Add(keyLifetime + skew).Unix()
	}
	return span
}

// retrieve fetches the object that the action names, unless a listing had it.
func (l *lookup) retrieve(ctx context.Context, s *sought) {
	id := s.Action.ProviderID
	if _, listed := s.found[id]; listed || s.err != nil || kindOf(id) == nil {
		return
	}
	p, err := kindOf(id).get(ctx, l, id)
	switch {
	case err == nil:
		s.found[p.ID] = p
	case !isMissing(err):
		s.err = err
	case s.Action.State != receipt.Succeeded:
		s.err = fmt.Errorf("it has no %s, which it gave for this action; is the API key for the same account and mode?", id)
	}
}

// search is a second net for payments that are about to be called missing: it
// does not depend on the log's clock. It lags, so it only ever adds to a listing.
func (l *lookup) search(ctx context.Context, queries []*sought) {
	queries = slices.DeleteFunc(slices.Clone(queries), func(s *sought) bool {
		return s.err != nil || len(s.found) > 0 || !s.Action.Tagged || s.Action.State == receipt.Failed || !l.time.After(s.Action.Expires)
	})
	for batch := range slices.Chunk(queries, searchBatch) {
		var clauses []string
		for _, s := range batch { // both are hex, and need no escaping
			clauses = append(clauses, fmt.Sprintf(`metadata["%s"]:"%s" OR metadata["%s"]:"%s"`, refTag, s.Action.Ref, keyTag, s.FirstKey))
		}
		for _, k := range []*kind{intents, charges} {
			err := k.search(ctx, l, strings.Join(clauses, " OR "))
			if e, ok := errors.AsType[*sdk.Error](err); ok && (e.HTTPStatusCode == http.StatusBadRequest || e.HTTPStatusCode == http.StatusNotFound) {
				return // Search is not offered to every account
			}
			for _, s := range batch {
				s.err = cmp.Or(s.err, err)
			}
		}
	}
}

// records returns what was found, with a PaymentIntent and its charges as one.
func (l *lookup) records(ctx context.Context, s *sought) (records []reconcile.Record) {
	for _, p := range s.found {
		if _, covered := s.found[p.intent]; covered {
			continue
		}
		if p.bare && p.State == receipt.Succeeded && s.err == nil {
			c, listed := s.found[p.Alias]
			if !listed {
				c, s.err = charges.get(ctx, l, p.Alias)
			}
			p.Refunded, p.Mismatch = c.Refunded, c.Mismatch
		}
		switch tagged := slices.Contains(s.tags, p.ref) || slices.Contains(s.tags, p.key); {
		case !tagged && p.ref != "":
			p.Mismatch = "other_action"
		case p.Payee == "" && kindOf(p.ID) != refunds && strings.HasPrefix(s.Action.Intent.Payment.Payee, "acct_"):
			p.Mismatch = "other_payee"
		}
		records = append(records, p.Record)
	}
	return records
}

// clock takes Stripe's time from the first reply, less all that has passed since
// the lookup began.
func (l *lookup) clock(res *sdk.APIResponse) {
	if res != nil && l.time.IsZero() {
		if date, err := http.ParseTime(res.Header.Get("Date")); err == nil {
			l.time = date.Add(-time.Since(l.began))
		}
	}
}

// plain puts an error of Stripe's, which prints as JSON, into words. The message
// of a 401 quotes part of the key, and is left out.
func plain(err error) error {
	e, ok := errors.AsType[*sdk.Error](err)
	switch {
	case !ok:
		return err
	case e.HTTPStatusCode == http.StatusUnauthorized:
		return errors.New("it does not accept the API key")
	}
	return fmt.Errorf("it answered %d: %s", e.HTTPStatusCode, e.Msg)
}
