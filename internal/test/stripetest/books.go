package stripetest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The kinds of object, by their paths.
const (
	Intents = "payment_intents"
	Charges = "charges"
	Refunds = "refunds"
)

// searchLag is Stripe's worst: a search says nothing of the last hour.
const searchLag = time.Hour

var prefixes = map[string]string{Intents: "pi_", Charges: "ch_", Refunds: "re_"}

type members = map[string]any

// An Object is one entry in the books. A PaymentIntent also shows as its charge.
type Object struct {
	Kind, ID string
	// Status is "succeeded", "pending" or "failed".
	Status                string
	Created               time.Time
	Amount, Refunded      int64
	Currency, Destination string
	// Ref and Key are its tag. Reverses is what a refund refunds.
	Ref, Key, Reverses string
	// Converted, if set, is the amount in EUR.
	Converted           int64
	Disputed, Available bool
}

// Add puts an object in the books by other means than a request. The default is a
// PaymentIntent in USD that has just succeeded.
func (f *Fake) Add(o Object) *Object {
	f.Lock()
	defer f.Unlock()
	return f.add(o)
}

func (f *Fake) add(o Object) *Object {
	o.Kind, o.Status, o.Currency = cmp.Or(o.Kind, Intents), cmp.Or(o.Status, "succeeded"), cmp.Or(o.Currency, "usd")
	o.ID = fmt.Sprint(prefixes[o.Kind], len(f.Objects)+1)
	if o.Created.IsZero() {
		o.Created = f.now()
	}
	if paid := f.find(o.Reverses); paid != nil {
		paid.Refunded += o.Amount
	}
	f.Objects = append(f.Objects, &o)
	return &o
}

func (f *Fake) find(id string) *Object {
	_, digits, _ := strings.Cut(id, "_")
	if n, _ := strconv.Atoi(digits); n >= 1 && n <= len(f.Objects) {
		return f.Objects[n-1]
	}
	return nil
}

// Paid returns what has succeeded, by the action_ref in its tag.
func (f *Fake) Paid() map[string][]Object {
	f.Lock()
	defer f.Unlock()
	f.catchUp()
	paid := map[string][]Object{}
	for _, o := range f.Objects {
		if o.Status == "succeeded" {
			paid[o.Ref] = append(paid[o.Ref], *o)
		}
	}
	return paid
}

func (o *Object) shows(kind string) bool {
	return o.Kind == kind || o.Kind == Intents && kind == Charges
}

func (f *Fake) get(w http.ResponseWriter, form url.Values, kind, id string) {
	expand := strings.TrimPrefix(form.Get("expand[0]"), "data.")
	if id != "" && id != "search" {
		if o := f.find(id); o != nil && o.shows(kind) {
			reply(w, http.StatusOK, o.render(kind, expand))
		} else {
			reply(w, http.StatusNotFound, problem("invalid_request_error", "resource_missing"))
		}
		return
	}
	from, _ := strconv.ParseInt(form.Get("created[gte]"), 10, 64)
	to, _ := strconv.ParseInt(form.Get("created[lte]"), 10, 64)
	limit, _ := strconv.Atoi(form.Get("limit"))
	query, after := form.Get("query"), f.find(form.Get("starting_after"))
	if strings.Count(query, " OR ") >= 10 {
		reply(w, http.StatusBadRequest, problem("invalid_request_error", ""))
		return
	}
	data, more := []members{}, false
	for _, o := range slices.Backward(f.Objects) {
		switch at := o.Created.Unix(); {
		case after != nil:
			if o == after {
				after = nil
			}
		case !o.shows(kind) || at < from || to != 0 && at > to:
		case id == "search" && (f.now().Sub(o.Created) < searchLag || !o.answers(query)):
		case id == "" && len(data) == min(cmp.Or(limit, 10), 100):
			more = true
		default:
			data = append(data, o.render(kind, expand))
		}
	}
	reply(w, http.StatusOK, members{"object": "list", "data": data, "has_more": more})
}

func (o *Object) answers(query string) bool {
	return strings.Contains(query, `metadata["counterfoil_action_ref"]:"`+o.Ref+`"`) || strings.Contains(query, `metadata["counterfoil_key"]:"`+o.Key+`"`)
}

// render gives the object as one kind, with a path of its members expanded.
func (o *Object) render(kind, expand string) members {
	number, paid := o.ID[3:], o.Status == "succeeded"
	m := members{"id": prefixes[kind] + number, "object": strings.TrimSuffix(kind, "s"), "status": o.Status, "created": o.Created.Unix(),
		"amount": o.Amount, "currency": o.Currency, "metadata": members{"counterfoil_action_ref": o.Ref, "counterfoil_key": o.Key}}
	if o.Destination != "" {
		m["transfer_data"] = members{"destination": o.Destination}
	}
	if kind == Intents {
		if m["latest_charge"] = "ch_" + number; strings.HasPrefix(expand, "latest_charge") {
			m["latest_charge"] = o.render(Charges, strings.TrimPrefix(expand, "latest_charge."))
		}
		switch m["client_secret"] = o.ID + "_secret"; o.Status {
		case "succeeded":
			m["amount_received"] = o.Amount
		case "pending":
			m["status"] = "processing"
		default:
			m["status"], m["last_payment_error"] = "requires_payment_method", members{"type": "card_error"}
		}
		return m
	}
	if o.Kind == Intents {
		m["payment_intent"] = o.ID
	}
	if !paid {
		return m
	}
	m["captured"], m["amount_captured"], m["amount_refunded"], m["disputed"] = true, o.Amount, o.Refunded, o.Disputed
	if m["balance_transaction"] = "txn_" + number; expand == "balance_transaction" {
		m["balance_transaction"] = o.balance()
	}
	return m
}

func (o *Object) balance() members {
	m := members{"id": "txn_" + o.ID[3:], "object": "balance_transaction", "amount": o.Amount, "currency": o.Currency, "fee": 30, "status": "pending"}
	if o.Converted != 0 {
		m["amount"], m["currency"] = o.Converted, "eur"
	}
	if o.Available {
		m["status"] = "available"
	}
	return m
}
