package stripetest

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// searchLag is Stripe's worst: a search says nothing of the last hour.
const searchLag = time.Hour

// A call is one request, for the path /v1/KIND/ID/VERB/INNER.
type call struct {
	*Fake
	method, kind, id, verb, inner string
	account, key                  string
	form                          url.Values

	// at is when a write takes effect, and outcome the status that its payment gets.
	at      time.Time
	outcome string
}

func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.form.Get(name), 10, 64)
	return n
}

func (c *call) is(name, value string) bool { return strings.EqualFold(c.form.Get(name), value) }

func (c *call) expansion() (paths expansion) {
	for name, values := range c.form {
		if strings.HasPrefix(name, "expand[") {
			paths = append(paths, values...)
		}
	}
	return paths
}

// own returns an object of this account, or nil.
func (c *call) own(id, kind string) *Object {
	if o := c.find(id); o != nil && o.Account == c.account && o.shows(kind) && o.idAs(kind) == id {
		return o
	}
	return nil
}

func (c *call) get() answer {
	kind, id := c.kind, c.id
	if c.verb == Reversals {
		kind, id = Reversals, c.inner
	}
	switch {
	case slices.Contains(c.Forbidden, c.kind):
		return problem(http.StatusForbidden, "invalid_request_error", "")
	case kind == "accounts":
		return c.listAccounts()
	case kind == "events" || kind == "disputes":
		return c.listAbout()
	case prefixes[kind] == "":
		return noRoute()
	case id == "search" && strings.Count(c.form.Get("query"), " OR ") >= 10:
		return invalid("", "query")
	case id == "" || id == "search":
		expand, _ := c.expansion().into("data")
		return c.page(func(o *Object) bool { return o.shows(kind) && c.wants(o) }, func(o *Object) members { return c.render(o, kind, expand) })
	}
	if o := c.own(id, kind); o != nil {
		return answer{http.StatusOK, c.render(o, kind, c.expansion())}
	}
	return noObject()
}

// wants applies a list's filters, or a search's query.
func (c *call) wants(o *Object) bool {
	switch query, parent := c.form.Get("query"), cmp.Or(c.form.Get("charge"), c.form.Get("payment_intent")); {
	case c.id == "search":
		return c.now().Sub(o.Created) >= searchLag &&
			(strings.Contains(query, `metadata["counterfoil_action_ref"]:"`+o.Ref+`"`) || strings.Contains(query, `metadata["counterfoil_key"]:"`+o.Key+`"`))
	case c.verb == Reversals:
		return o.Reverses == c.id
	case parent != "":
		return c.find(parent) != nil && c.find(o.Reverses) == c.find(parent)
	}
	return true
}

// page lists objects, newest first.
func (c *call) page(keep func(*Object) bool, render func(*Object) members) answer {
	from, to, limit := c.number("created[gte]"), c.number("created[lte]"), min(cmp.Or(int(c.number("limit")), 10), 100)
	objects, data := c.Objects, []members{}
	if _, digits, ok := strings.Cut(c.form.Get("starting_after"), "_"); ok {
		n, _ := strconv.Atoi(digits)
		objects = objects[:min(max(n-1, 0), len(objects))]
	}
	for _, o := range slices.Backward(objects) {
		if at := o.Created.Unix(); at < from || to != 0 && at > to || o.Account != c.account || !keep(o) {
			continue
		} else if len(data) == limit {
			return list(data, true)
		}
		data = append(data, render(o))
	}
	return list(data, false)
}

func list(data []members, more bool) answer {
	return answer{http.StatusOK, members{"object": "list", "data": data, "has_more": more}}
}

func (c *call) listAccounts() answer {
	data := []members{}
	for _, id := range c.Accounts {
		data = append(data, members{"id": id, "object": "account"})
	}
	return list(data, false)
}

// listAbout lists the event that each object's making gave, or a charge's dispute.
func (c *call) listAbout() answer {
	if c.kind == "disputes" {
		return c.page(func(o *Object) bool { return o.Disputed && c.find(c.form.Get("charge")) == o }, func(o *Object) members {
			return members{"id": "dp_" + o.number(), "object": "dispute", "charge": o.idAs(Charges), "status": cmp.Or(o.Dispute, "lost")}
		})
	}
	return c.page(func(*Object) bool { return true }, func(o *Object) members {
		return members{"id": "evt_" + o.number(), "object": "event", "type": strings.TrimSuffix(o.Kind, "s") + ".created",
			"request": members{"idempotency_key": o.requestKey}, "data": members{"object": c.render(o, o.Kind, nil)}}
	})
}
