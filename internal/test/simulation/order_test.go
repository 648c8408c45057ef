package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// A naming is what an order's requests have to tell them from those of other orders.
type naming int

const (
	byID     naming = iota // metadata.order_id
	byKey                  // an idempotency key of the caller's own
	byAmount               // nothing but the money
	byWhim                 // an id in some plans, and nothing in others
)

// An order is one thing that should be paid once. Orders with an id may share a price.
type order struct {
	name   string
	naming naming
	kind   string
	amount int64
	form   url.Values
	isTwin bool // only its id tells it from the order before

	mu sync.Mutex
	// given are the provider's ids in the successes that its agents were given.
	given map[string]bool
	// told is the earliest that a success can have been handed over, heard or not.
	told time.Time
}

// newOrders makes payments and refunds among a few customers, so that they get in each other's way.
func newOrders(dice *rand.Rand, provider *stripetest.Fake, n int) (orders []*order) {
	for i := range n {
		o := &order{name: fmt.Sprint("order-", i), naming: naming(dice.IntN(3)), kind: stripetest.Intents, amount: int64(1000 + i), given: map[string]bool{}}
		o.form = url.Values{"currency": {"usd"}, "confirm": {"true"}, "payment_method": {"pm_card_visa"}, "customer": {fmt.Sprint("cus_", dice.IntN(n/3+1))}}
		switch choice := dice.IntN(6); {
		case choice == 0: // a part
			o.kind, o.form = stripetest.Refunds, url.Values{"payment_intent": {provider.Add(stripetest.Object{Amount: 100_000}).ID}}
		case choice == 1: // all of it
			o.kind, o.form = stripetest.Refunds, url.Values{"payment_intent": {provider.Add(stripetest.Object{Amount: o.amount}).ID}}
			orders = append(orders, o)
			continue
		case choice == 2 && i > 0 && orders[i-1].naming == byID && orders[i-1].kind == o.kind: // a twin
			o.naming, o.amount, o.form, o.isTwin = byID, orders[i-1].amount, orders[i-1].form, true
		}
		o.form.Set("amount", fmt.Sprint(o.amount))
		orders = append(orders, o)
	}
	return orders
}

// request words the order as one plan would. The key is the SDK's, unless the order has its own.
func (o *order) request(ctx context.Context, base, secret string, plan int, key string) *http.Request {
	form, _ := url.ParseQuery(o.form.Encode())
	if o.kind == stripetest.Intents {
		form.Set("description", fmt.Sprint("plan ", plan))
	} else if plan > 0 {
		form.Set("reason", "requested_by_customer")
	}
	switch {
	case o.naming == byID, o.naming == byWhim && plan%2 == 0:
		form.Set("metadata[order_id]", o.name)
	case o.naming == byKey:
		key = o.name
	}
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, base+"/v1/"+o.kind, strings.NewReader(form.Encode()))
	r.Header = http.Header{"Authorization": {"Bearer " + secret}, "Idempotency-Key": {key}, "Content-Type": {"application/x-www-form-urlencoded"}}
	return r
}

func sdkKey(dice *rand.Rand) string { return fmt.Sprintf("stripe-node-retry-%016x", dice.Uint64()) }

// hear notes a reply, and reports whether it says that the order is paid.
func (o *order) hear(status int, body []byte) (paid bool) {
	var object struct{ ID, Status string }
	if status != http.StatusOK || json.Unmarshal(body, &object) != nil || object.Status != "succeeded" {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.given[object.ID] = true
	return true
}

// mayBeTold notes that a success may have been handed over just now.
func (o *order) mayBeTold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.told.IsZero() {
		o.told = time.Now()
	}
}

// isPastWindow reports whether to ask again could rightly be taken for a new order.
func (o *order) isPastWindow() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return (o.naming == byAmount || o.naming == byWhim) && !o.told.IsZero() && time.Since(o.told) > 23*time.Hour
}

// An audit is what the provider's books say of some orders.
type audit struct {
	paid, twice int
	spent       int64
	// dropped are orders that were called paid, with no payment of their own to show for it.
	dropped []string
}

func auditBooks(provider *stripetest.Fake, before int, orders []*order) (a audit) {
	type price struct {
		kind   string
		amount int64
	}
	due, priceOf := map[price]int{}, map[string]price{}
	for _, o := range orders {
		due[price{o.kind, o.amount}]++
	}
	provider.Paid() // lets happen what is due
	provider.Lock()
	defer provider.Unlock()
	for _, object := range provider.Objects[before:] {
		if p := (price{object.Kind, object.Amount}); object.Status == "succeeded" && p.amount > 0 {
			if a.spent, priceOf[object.ID] = a.spent+p.amount, p; due[p] > 0 {
				a.paid, due[p] = a.paid+1, due[p]-1
			} else {
				a.twice++
			}
		}
	}
	for _, o := range orders {
		for id := range o.given {
			if priceOf[id] != (price{o.kind, o.amount}) {
				a.dropped = append(a.dropped, o.name+" as "+id)
			}
			delete(priceOf, id)
		}
		if len(o.given) > 1 { // it may hide behind a twin that went unpaid
			a.twice = max(a.twice, 1)
		}
	}
	return a
}
