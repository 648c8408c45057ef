package rules

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

// The look-alike rule holds a payment that resembles another under the same mandate. To
// find the other without a search, each payment that the rule watches is queued under
// the values of the fields that the rule compares. Entries that can no longer match are
// dropped as new ones come, so a claim's cost follows the rule's time, not the log's age.

// A watcher is a mandate's look-alike rule, as it was when an attempt was authorized.
type watcher struct {
	Mandate string
	HoldMS  int64
	By      []string
}

// A queue lists the payments with one value of a field: the newest here, and the others
// in the pages from First up to Next. A payment may be listed twice.
type queue struct {
	Newest      []queued
	First, Next int64
}

type queued struct {
	Ref, Amount string
	Time        time.Time // when it was queued, or last found to count
}

const queuePage = 16

// The queues that stand beside those of the values.
const (
	withValue = "="
	anyValue  = "*" // every payment, for a claim that lacks the field
)

// queueKey names a queue. The payments that lack the field have the value "".
func queueKey(mandate, currency, field, sort, value string) string {
	return queues.byText(mandate, currency, field+sort, value)
}

func fieldOf(field string, in *receipt.Intent, task string) string {
	switch field {
	case "payee":
		return in.Payment.Payee
	case "scope":
		return in.Scope
	}
	return task
}

// steady returns the log's time, which unlike a receipt's never steps back. The rule
// goes by it so that a payment which is once too old stays too old, and can be dropped.
func (s *State) steady(now time.Time) time.Time {
	if now.Before(s.Head.Latest) {
		return s.Head.Latest
	}
	return now
}

// counts reports whether a mandate's rule holds payments against this action: it is open,
// or succeeded less than both holdMS and its watcher's own time ago.
func (a *action) counts(mandate, field string, holdMS int64, now time.Time) bool {
	return slices.ContainsFunc(a.Watchers, func(w watcher) bool {
		return w.Mandate == mandate && slices.Contains(w.By, field) && (isOpen(a.Public.State) ||
			a.Public.State == receipt.Succeeded && now.UnixMilli()-a.Succeeded.UnixMilli() < min(holdMS, w.HoldMS))
	})
}

// watch follows a change of state. It queues a payment whenever it may have been dropped.
func (s *State) watch(before, a *action) {
	if len(a.Watchers) == 0 || a.Public.State == receipt.Failed {
		return
	}
	now := s.steady(s.now)
	if a.Public.State == receipt.Succeeded {
		a.Succeeded = now
	}
	if isOpen(before.Public.State) {
		return
	}
	p := &a.Public
	for _, w := range a.Watchers {
		for _, field := range w.By {
			live := func(q queued) bool {
				return q.Ref != p.Ref && s.named(q.Ref).counts(w.Mandate, field, math.MaxInt64, now)
			}
			entry := queued{p.Ref, p.Amount(), now}
			s.enqueue(queueKey(w.Mandate, p.Intent.Payment.Currency, field, withValue, fieldOf(field, &p.Intent, p.Task)), entry, w.HoldMS, live)
			if field != "scope" { // every claim has a scope, so none needs this queue
				s.enqueue(queueKey(w.Mandate, p.Intent.Payment.Currency, field, anyValue, ""), entry, w.HoldMS, live)
			}
		}
	}
}

// enqueue adds an entry. Each time that fills a page, it drops the entries that can no longer
// match from the two oldest pages, if the rule's time has passed for them. Two pages are cleaned
// for each that is added, so stale entries cannot pile up.
func (s *State) enqueue(key string, entry queued, holdMS int64, live func(queued) bool) {
	q, _ := get[queue](s, key)
	addPage := func(page []queued) {
		put(s, queuePages.nth(key, q.Next), page)
		q.Next++
	}
	if len(q.Newest) >= queuePage {
		addPage(q.Newest)
		q.Newest = nil
		for n := 0; n < 2 && q.First < q.Next; n++ {
			oldest := need[[]queued](s, queuePages.nth(key, q.First))
			if len(oldest) == 0 || entry.Time.UnixMilli()-oldest[len(oldest)-1].Time.UnixMilli() < holdMS {
				break
			}
			for _, e := range oldest {
				if e.Time = entry.Time; live(e) {
					q.Newest = append(q.Newest, e)
				}
			}
			if q.First++; len(q.Newest) >= queuePage {
				addPage(q.Newest[:queuePage:queuePage])
				q.Newest = q.Newest[queuePage:]
			}
		}
	}
	q.Newest = append(slices.Clip(q.Newest), entry)
	put(s, key, q)
}

// lookAlike returns a payment that a claim for an amount looks like under one mandate's rule, or "".
func (s *State) lookAlike(m *receipt.Mandate, r *receipt.Receipt, own *action, amount string) string {
	if m.HoldSimilarMS == 0 || r.Intent.Payment == nil {
		return ""
	}
	now, near := s.steady(r.Time), within(amount, m.SimilarMargin)
	for _, field := range m.SimilarBy {
		value := fieldOf(field, r.Intent, r.Context.Task)
		matches := func(q queued) bool {
			if !near(q.Amount) || own != nil && q.Ref == own.Public.Ref || q.Ref == r.Intent.Reverses {
				return false
			}
			// A later attempt may have another task, and a clamp another amount, than its entry.
			a := s.named(q.Ref)
			if !a.counts(m.ID, field, m.HoldSimilarMS, now) || !near(a.Public.Amount()) {
				return false
			}
			theirs := fieldOf(field, &a.Public.Intent, a.Public.Task)
			return value == "" || theirs == "" || value == theirs
		}
		keys := []string{queueKey(m.ID, r.Intent.Payment.Currency, field, anyValue, "")}
		if value != "" {
			keys = []string{queueKey(m.ID, r.Intent.Payment.Currency, field, withValue, value), queueKey(m.ID, r.Intent.Payment.Currency, field, withValue, "")}
		}
		for _, key := range keys {
			if ref := s.newestIn(key, matches); ref != "" {
				return ref
			}
		}
	}
	return ""
}

func (s *State) newestIn(key string, matches func(queued) bool) string {
	q, _ := get[queue](s, key)
	for page, n := q.Newest, q.Next; s.err == nil; page = need[[]queued](s, queuePages.nth(key, n)) {
		for _, entry := range slices.Backward(page) {
			if matches(entry) {
				return entry.Ref
			}
		}
		if n--; n < q.First {
			break
		}
	}
	return ""
}

// within returns the test that another amount differs from this by at most a percentage of the larger.
func within(amount, margin string) func(string) bool {
	percent, _ := strconv.Atoi(margin) // the receipt was checked
	n, kept, hundred := money.Int(amount), big.NewInt(int64(100-percent)), big.NewInt(100)
	// The least is amount·(100-percent)/100 rounded up, and the most its inverse rounded down.
	low := new(big.Int).Mul(n, kept)
	least, most := low.Div(low.Add(low, big.NewInt(99)), hundred).String(), ""
	if percent < 100 {
		most = n.Div(n.Mul(n, hundred), kept).String()
	}
	return func(other string) bool { return !money.Less(other, least) && (most == "" || !money.Less(most, other)) }
}
