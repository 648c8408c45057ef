package stripetest

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"
)

// A write changes the books, and returns the object for the reply or a refusal. It
// is given the object in the path, if there is one.
type write func(c *call, o *Object) (*Object, *answer)

// writes are by kind, and for an existing object by kind and verb.
var writes = map[string]write{
	Intents: (*call).pay, Charges: (*call).pay, Transfers: (*call).pay, Payouts: (*call).pay, Topups: (*call).pay,
	Refunds: (*call).refund, Charges + "/refunds": (*call).refund, Charges + "/refund": (*call).refund, Transfers + "/reversals": (*call).refund,
	Invoices: (*call).invoice, InvoiceItems: (*call).invoiceItem, CreditNotes: (*call).creditNote,
	Subscriptions: (*call).create, Customers: (*call).create,

	Intents + "/confirm": from((*call).confirm, "unconfirmed", "failed"),
	Intents + "/capture": from((*call).capture, "held"), Charges + "/capture": from((*call).capture, "held"),
	Intents + "/increment_authorization": from((*call).update, "held"),
	Intents + "/cancel":                  from(become("canceled"), "unconfirmed", "failed", "held"),
	Payouts + "/cancel":                  from(become("canceled"), "pending"),
	Refunds + "/cancel":                  from(become("canceled"), "pending"),
	Invoices + "/finalize":               from(become("open"), "draft"),
	Invoices + "/send":                   from(become("open"), "draft", "open"),
	Invoices + "/pay":                    from((*call).confirm, "draft", "open", "failed"),
	Invoices + "/void":                   from(become("canceled"), "open", "failed"),
	CreditNotes + "/void":                from(become("canceled"), "succeeded"),
}

// run carries a write out. outcome is what becomes of any payment in it.
func (c *call) run(at time.Time, outcome string) answer {
	c.at, c.outcome = at, outcome
	do, target := writes[c.kind], c.own(c.id, c.kind)
	switch {
	case c.verb != "":
		do = writes[c.kind+"/"+c.verb]
	case c.id != "" && c.method == http.MethodDelete:
		do = become("canceled")
	case c.id != "":
		do = (*call).update
	}
	if do == nil || prefixes[c.kind] == "" {
		return noRoute()
	} else if c.id != "" && target == nil {
		return noObject()
	}
	o, refusal := do(c, target)
	if refusal != nil {
		return *refusal
	}
	if o.Status == "pending" && outcome == "pending" {
		c.after(time.Hour, func(time.Time) { o.Status = strings.Replace(o.Status, "pending", "succeeded", 1) })
	}
	if outcome == "failed" {
		declined := problem(http.StatusPaymentRequired, "card_error", "card_declined")
		if o.Kind == Intents {
			declined.with("payment_intent", c.render(o, Intents, nil))
		}
		return declined
	}
	if c.verb == "refund" || o == target {
		return answer{http.StatusOK, c.render(target, c.kind, c.expansion())}
	}
	return answer{http.StatusOK, c.render(o, o.Kind, c.expansion())}
}

// from allows a write only on an object with one of the statuses.
func from(do write, statuses ...string) write {
	return func(c *call, o *Object) (*Object, *answer) {
		if !slices.Contains(statuses, o.Status) {
			return nil, new(invalid(strings.TrimSuffix(c.kind, "s")+"_unexpected_state", ""))
		}
		return do(c, o)
	}
}

func become(status string) write {
	return func(_ *call, o *Object) (*Object, *answer) {
		o.Status = status
		return o, nil
	}
}

// draft returns the object that the request's parameters describe.
func (c *call) draft(kind string) Object {
	o := Object{Kind: kind, Account: c.account, Status: c.outcome, Created: c.at, Amount: c.number("amount"), Currency: c.form.Get("currency"),
		Customer: c.form.Get("customer"), Destination: cmp.Or(c.form.Get("transfer_data[destination]"), c.form.Get("destination")), requestKey: c.key}
	c.setMetadata(&o)
	return o
}

func (c *call) setMetadata(o *Object) {
	for name := range c.form {
		key, ok := strings.CutPrefix(strings.TrimSuffix(name, "]"), "metadata[")
		switch value := c.form.Get(name); {
		case !ok:
		case key == "counterfoil_action_ref":
			o.Ref = value
		case key == "counterfoil_key":
			o.Key = value
		case o.Metadata == nil:
			o.Metadata = map[string]string{key: value}
		default:
			o.Metadata[key] = value
		}
	}
}

func (c *call) create(*Object) (*Object, *answer) { return c.add(c.draft(c.kind)), nil }

func (c *call) update(o *Object) (*Object, *answer) {
	if c.form.Has("amount") && (o.Kind != Intents || o.Status == "succeeded") {
		return nil, new(invalid("payment_intent_unexpected_state", "amount"))
	}
	o.Amount = cmp.Or(c.number("amount"), o.Amount)
	c.setMetadata(o)
	return o, nil
}

func (c *call) pay(*Object) (*Object, *answer) {
	o := c.draft(c.kind)
	if o.Amount <= 0 {
		return nil, new(invalid("parameter_invalid_integer", "amount"))
	}
	if o.Manual = c.is("capture_method", "manual") || c.is("capture", "false"); c.kind == Intents && !c.is("confirm", "true") && c.outcome != "failed" {
		o.Status = "unconfirmed"
		return c.add(o), nil
	}
	return c.confirm(c.add(o))
}

func (c *call) confirm(o *Object) (*Object, *answer) {
	if o.Status = c.outcome; o.Manual && c.outcome == "succeeded" {
		o.Status = "held"
	}
	return o, nil
}

func (c *call) capture(o *Object) (*Object, *answer) {
	amount := cmp.Or(c.number("amount_to_capture"), c.number("amount"), o.Amount-o.Captured)
	if amount > o.Amount-o.Captured {
		return nil, new(invalid("amount_too_large", "amount_to_capture"))
	}
	if c.outcome == "failed" {
		return o, nil
	}
	if o.Captured += amount; !c.is("final_capture", "false") {
		o.Status = c.outcome
	}
	c.setMetadata(o)
	return o, nil
}

// refunded returns the id of the payment that a request refunds, if it does.
func (c *call) refunded() string {
	if strings.HasPrefix(c.verb, "refund") || c.verb == Reversals {
		return c.id
	} else if c.kind != Refunds {
		return ""
	}
	return cmp.Or(c.form.Get("payment_intent"), c.form.Get("charge"))
}

// refund takes a stated amount of a payment that the books lack, which spares a test making one.
func (c *call) refund(*Object) (*Object, *answer) {
	o := c.draft(Refunds)
	if o.Reverses = c.refunded(); c.verb == Reversals {
		o.Kind = Reversals
	}
	if paid := c.find(o.Reverses); paid != nil {
		left := paid.received() - paid.Refunded
		switch o.Currency = paid.Currency; {
		case paid.Account != c.account:
			return nil, new(noObject())
		case left <= 0:
			return nil, new(invalid("charge_already_refunded", ""))
		case o.Amount > left:
			return nil, new(invalid("", "amount"))
		case !c.form.Has("amount"):
			o.Amount = left
		}
	}
	if o.Amount <= 0 {
		return nil, new(invalid("parameter_invalid_integer", "amount"))
	}
	return c.add(o), nil
}

func (c *call) invoice(*Object) (*Object, *answer) {
	o := c.draft(Invoices)
	o.Status, o.AutoAdvance = "draft", c.is("auto_advance", "true")
	for _, item := range c.Objects {
		if item.Kind == InvoiceItems && item.Customer == o.Customer && !item.Available && c.is("pending_invoice_items_behavior", "include") {
			o.Amount, item.Available = o.Amount+item.Amount, true
		}
	}
	return c.add(o), nil
}

func (c *call) invoiceItem(*Object) (*Object, *answer) {
	o := c.draft(InvoiceItems)
	if id := c.form.Get("invoice"); id != "" {
		invoice := c.own(id, Invoices)
		if invoice == nil || invoice.Status != "draft" {
			return nil, new(invalid("invoice_not_editable", "invoice"))
		}
		invoice.Amount, o.Available = invoice.Amount+o.Amount, true
	}
	return c.add(o), nil
}

func (c *call) creditNote(*Object) (*Object, *answer) {
	o, invoice := c.draft(CreditNotes), c.own(c.form.Get("invoice"), Invoices)
	if invoice == nil {
		return nil, new(noObject())
	}
	o.Amount, o.Currency, o.Reverses = cmp.Or(o.Amount, c.number("refund_amount")), invoice.Currency, invoice.ID
	return c.add(o), nil
}
