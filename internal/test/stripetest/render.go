package stripetest

import (
	"cmp"
	"slices"
	"strings"
)

// statuses are Stripe's words for ours, where they differ.
var statuses = map[string]map[string]string{
	Intents:       {"pending": "processing", "failed": "requires_payment_method", "unconfirmed": "requires_confirmation", "held": "requires_capture"},
	Charges:       {"held": "succeeded", "canceled": "succeeded"},
	Payouts:       {"succeeded": "paid"},
	Invoices:      {"succeeded": "paid", "canceled": "void", "pending": "open", "failed": "open"},
	CreditNotes:   {"succeeded": "issued", "canceled": "void"},
	Subscriptions: {"succeeded": "active", "pending": "incomplete", "failed": "incomplete"},
}

var objectNames = map[string]string{Reversals: "transfer_reversal"}

// expansion is the paths of the members that a request wants in full.
type expansion []string

// into returns the paths under a member, and whether that is wanted at all.
func (e expansion) into(name string) (under expansion, wanted bool) {
	for _, path := range e {
		if head, rest, _ := strings.Cut(path, "."); head == name {
			under, wanted = append(under, rest), true
		}
	}
	return under, wanted
}

// render gives an object as one kind.
func (f *Fake) render(o *Object, kind string, expand expansion) members {
	metadata := members{}
	for name, value := range o.Metadata {
		metadata[name] = value
	}
	for name, value := range map[string]string{"counterfoil_action_ref": o.Ref, "counterfoil_key": o.Key} {
		if value != "" {
			metadata[name] = value
		}
	}
	m := members{"id": o.idAs(kind), "object": cmp.Or(objectNames[kind], strings.TrimSuffix(kind, "s")), "created": o.Created.Unix(),
		"status": cmp.Or(statuses[kind][o.Status], o.Status), "amount": o.Amount, "currency": o.Currency, "metadata": metadata}
	if o.Customer != "" {
		m["customer"] = o.Customer
	}
	switch kind {
	case Intents:
		f.renderIntent(o, m, expand)
	case Charges:
		o.renderCharge(m, expand)
	case Refunds:
		if paid := f.find(o.Reverses); paid != nil {
			if m["charge"] = paid.idAs(Charges); paid.Kind == Intents {
				m["payment_intent"] = paid.ID
			}
		}
		o.renderBalance(m, expand)
	case Transfers:
		m["destination"], m["amount_reversed"] = o.Destination, o.Refunded
		delete(m, "status")
	case Reversals:
		m["transfer"] = o.Reverses
		delete(m, "status")
	case Invoices:
		m["amount_due"], m["amount_paid"], m["amount_remaining"] = o.Amount, o.received(), o.Amount-o.received()
		m["auto_advance"], m["attempted"] = o.AutoAdvance, o.Status != "draft" && o.Status != "open"
	case Customers:
		if _, wanted := expand.into("subscriptions"); wanted {
			m["subscriptions"] = members{"object": "list", "data": f.subscriptionsOf(o.ID)}
		}
	}
	return m
}

func (f *Fake) renderIntent(o *Object, m members, expand expansion) {
	m["client_secret"], m["amount_received"], m["amount_capturable"] = o.ID+"_secret", o.received(), 0
	if o.Destination != "" {
		m["transfer_data"] = members{"destination": o.Destination}
	}
	if under, wanted := expand.into("latest_charge"); wanted && o.shows(Charges) {
		m["latest_charge"] = f.render(o, Charges, under)
	} else if o.shows(Charges) {
		m["latest_charge"] = o.idAs(Charges)
	}
	switch o.Status {
	case "held":
		m["amount_capturable"] = o.Amount - o.Captured
	case "failed":
		m["last_payment_error"] = members{"type": "card_error"}
	}
}

func (o *Object) renderCharge(m members, expand expansion) {
	if o.Kind == Intents {
		m["payment_intent"] = o.ID
	}
	if o.Destination != "" {
		m["transfer_data"] = members{"destination": o.Destination}
	}
	m["captured"], m["amount_captured"], m["amount_refunded"], m["disputed"] = o.Status == "succeeded", o.received(), o.Refunded, o.Disputed
	m["refunded"] = o.Status == "canceled" || o.Refunded > 0 && o.Refunded == o.received()
	o.renderBalance(m, expand)
}

func (o *Object) renderBalance(m members, expand expansion) {
	if o.Status != "succeeded" {
		return
	}
	id := "txn_" + o.number()
	if m["balance_transaction"] = id; !slices.Contains(expand, "balance_transaction") {
		return
	}
	balance := members{"id": id, "object": "balance_transaction", "amount": o.received(), "currency": o.Currency, "fee": 30, "status": "pending"}
	if o.Converted != 0 {
		balance["amount"], balance["currency"] = o.Converted, "eur"
	}
	if o.Available {
		balance["status"] = "available"
	}
	m["balance_transaction"] = balance
}

func (f *Fake) subscriptionsOf(customer string) []members {
	data := []members{}
	for _, o := range f.Objects {
		if o.Kind == Subscriptions && o.Customer == customer && o.Status != "canceled" {
			data = append(data, f.render(o, Subscriptions, nil))
		}
	}
	return data
}
