package stripetest

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// The kinds of object, by their paths.
const (
	Intents       = "payment_intents"
	Charges       = "charges"
	Refunds       = "refunds"
	Transfers     = "transfers"
	Reversals     = "reversals"
	Payouts       = "payouts"
	Invoices      = "invoices"
	InvoiceItems  = "invoiceitems"
	CreditNotes   = "credit_notes"
	Subscriptions = "subscriptions"
	Customers     = "customers"
	// Topups are a kind that the rail does not know.
	Topups = "topups"
)

var prefixes = map[string]string{Intents: "pi_", Charges: "ch_", Refunds: "re_", Transfers: "tr_", Reversals: "trr_", Payouts: "po_",
	Invoices: "in_", InvoiceItems: "ii_", CreditNotes: "cn_", Subscriptions: "sub_", Customers: "cus_", Topups: "tu_"}

type members = map[string]any

// An Object is one entry in the books. A PaymentIntent also shows as its charge.
type Object struct {
	Kind, ID string
	// Account is the connected account that has it, if any.
	Account string
	// Status is "succeeded", "pending", "failed" or "canceled"; for a payment also
	// "unconfirmed" or "held", and for an invoice "draft" or "open".
	Status  string
	Created time.Time
	// Amount is in Stripe's units. Captured is how much of a hold has been taken.
	Amount, Captured, Refunded      int64
	Currency, Customer, Destination string
	// Ref and Key are its tag, and Metadata the rest. Reverses is what a refund refunds.
	Ref, Key, Reverses string
	Metadata           map[string]string
	// Converted, if set, is the amount in EUR.
	Converted           int64
	Disputed, Available bool
	// Dispute is the status of its dispute, by default "lost".
	Dispute string
	// Manual says that confirming it only holds the money. AutoAdvance is an invoice's.
	Manual, AutoAdvance bool

	requestKey string
}

// Add puts an object in the books by other means than a request. The default is a
// PaymentIntent in USD that has just succeeded.
func (f *Fake) Add(o Object) *Object {
	f.Lock()
	defer f.Unlock()
	return f.add(o)
}

func (f *Fake) add(o Object) *Object {
	o.Kind, o.Status, o.Currency = cmp.Or(o.Kind, Intents), cmp.Or(o.Status, "succeeded"), strings.ToLower(cmp.Or(o.Currency, "usd"))
	o.ID = fmt.Sprint(prefixes[o.Kind], len(f.Objects)+1)
	if o.Created.IsZero() {
		o.Created = f.now()
	}
	if paid := f.find(o.Reverses); paid != nil && o.Status != "failed" {
		paid.Refunded += o.Amount
	}
	f.Objects = append(f.Objects, &o)
	return &o
}

// find returns the object with an id, or the PaymentIntent whose charge has it.
func (f *Fake) find(id string) *Object {
	prefix, digits, _ := strings.Cut(id, "_")
	if n, _ := strconv.Atoi(digits); n >= 1 && n <= len(f.Objects) {
		if o := f.Objects[n-1]; o.ID == id || prefix == "ch" && o.shows(Charges) {
			return o
		}
	}
	return nil
}

func (o *Object) shows(kind string) bool {
	return o.Kind == kind || o.Kind == Intents && kind == Charges && o.Status != "unconfirmed"
}

// idAs returns the id that the object has as one kind.
func (o *Object) idAs(kind string) string { return prefixes[kind] + o.number() }

func (o *Object) number() string { return o.ID[strings.IndexByte(o.ID, '_')+1:] }

// received is how much of a payment has been taken.
func (o *Object) received() int64 {
	if o.Status == "succeeded" {
		return cmp.Or(o.Captured, o.Amount)
	}
	return o.Captured
}

// Paid returns what has succeeded, by the action_ref in its tag.
func (f *Fake) Paid() map[string][]Object {
	f.Lock()
	defer f.Unlock()
	f.catchUp()
	paid := map[string][]Object{}
	for _, o := range f.Objects {
		if o.Status == "succeeded" && o.Kind != Customers && o.Kind != InvoiceItems {
			paid[o.Ref] = append(paid[o.Ref], *o)
		}
	}
	return paid
}
