package rail

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A Mode is what becomes of a request.
type Mode string

// The modes. Login is not written in a file: it is the mode of a request for the
// credential's token_path.
const (
	Guard  Mode = "guard"
	Pass   Mode = "pass"
	refuse Mode = "refuse"
	Login  Mode = "login"
)

// A Route says what some writes mean. The first that matches a request applies.
type Route struct {
	// Match holds patterns such as "POST /v1/charges/{id}/refunds". A last
	// segment of * stands for the rest of the path.
	Match List `json:"match"`
	// When narrows the match by parameters, and Only to requests with no others than
	// these. Case then names it among the routes with the same pattern.
	Only  List   `json:"only_parameters"`
	When  When   `json:"when"`
	Case  string `json:"case"`
	Mode  Mode   `json:"mode"`
	About string `json:"about"`
	// Refused are parameters that the request must not have.
	Refused List `json:"refused_parameters"`

	// Operation is shared by the routes that spell one operation. The default is
	// the request's method and path.
	Operation string `json:"operation"`
	// Kind is the kind of object in the reply.
	Kind string `json:"kind"`
	// Object gives the id of an existing object that the request is about. It is
	// read before the request is claimed, as one of ObjectKinds (by default, Kind).
	Object      List `json:"object"`
	ObjectKinds List `json:"object_kinds"`
	// Changes says that the request changes that object and makes no new one.
	Changes bool `json:"changes"`
	// Reverses says that the request gives back the object's money.
	Reverses bool `json:"reverses"`
	// PaidAs is another id under which the log may have the payment that it reverses.
	PaidAs List `json:"paid_as"`
	// Prepaid gives the object's amount, for which the action that made it has already drawn on a
	// budget.
	Prepaid List `json:"prepaid"`
	// SetsAmount says that the request's amount takes the place of that one.
	SetsAmount bool `json:"sets_amount"`

	// The amount is the sum of Amount and Plus. If the request has no Amount, it is
	// Default minus Less, and is sent in Amount's first place if SendAmount.
	Amount     List `json:"amount"`
	Plus       List `json:"plus"`
	Default    List `json:"default_amount"`
	Less       List `json:"less"`
	SendAmount bool `json:"send_amount"`
	Currency   List `json:"currency"`
	// With a Quantity, Amount is the price of one, and the product is rounded up.
	Quantity List `json:"quantity"`
	// Unpriced says that money moves, but that nothing tells how much.
	Unpriced bool `json:"unpriced"`
	// PaysWhen, if set, is a condition on the request and its object. Money moves only if it is
	// true.
	PaysWhen When `json:"pays_when"`

	Payer List `json:"payer"`
	Payee List `json:"payee"`
	// Parties are all else that tells whom or what the request is about.
	Parties List `json:"parties"`
	ID      List `json:"id"`
	Text    List `json:"free_text"`
	// UnknownParties says that the parties are not known, so all parameters but free text stand for them.
	UnknownParties bool `json:"unknown_parties"`
	// RandomIDs says that callers often make ID up for each try, so a random UUID is no business id.
	RandomIDs bool `json:"random_ids"`

	Key *Key `json:"key"`
	Tag *Tag `json:"tag"`
	// Done are the statuses that mean success here, besides the kind's own unless
	// the route Changes an object. Undone are those that show no such change.
	Done   List `json:"done"`
	Undone List `json:"undone"`
	// AmountMayChange says that later requests can change the amount, so it is not compared.
	AmountMayChange bool `json:"amount_may_change"`
	// Replies come before the rail's.
	Replies []Meaning `json:"replies"`
	// ReplayStored says that a replay is the stored reply, since a read of the object has another shape.
	ReplayStored bool `json:"replay_stored"`
}

// A Tag says where the provider keeps our names for an action.
type Tag struct {
	// Key takes the first idempotency key (32 characters), and Ref the action_ref (64).
	Key string `json:"key"`
	Ref string `json:"ref"`
	// Shared says that callers use Key's place too. The tag is added as a last word
	// if the whole then fits in Max characters; otherwise the request goes untagged.
	Shared bool `json:"shared"`
	Max    int  `json:"max"`
}

// matches returns the values of the {names} in the first pattern that fits.
func (rt *Route) matches(method, path string) (values map[string]string, ok bool) {
	for _, pattern := range rt.Match {
		if m, p, _ := strings.Cut(pattern, " "); m == method {
			if values, ok = matchPath(p, path); ok {
				return values, true
			}
		}
	}
	return nil, false
}

func matchPath(pattern, path string) (values map[string]string, ok bool) {
	for {
		want, restOfPattern, moreWanted := strings.Cut(pattern, "/")
		got, restOfPath, more := strings.Cut(path, "/")
		switch {
		case want == "*":
			return values, true
		case more != moreWanted || want != got && !strings.HasPrefix(want, "{"):
			return nil, false
		case strings.HasPrefix(want, "{"):
			values = with(values, strings.Trim(want, "{}"), got)
		}
		if pattern, path = restOfPattern, restOfPath; !more {
			return values, true
		}
	}
}

// allows reports whether a body has no other parameters than Only and ignored.
func (rt *Route) allows(body any, ignored List) bool {
	m, _ := body.(members)
	for name := range m {
		if len(rt.Only) > 0 && !slices.Contains(rt.Only, name) && !slices.Contains(ignored, name) {
			return false
		}
	}
	return true
}

// Priced reports whether the route's requests can have an amount.
func (rt *Route) Priced() bool { return !rt.Unpriced && len(rt.Amount)+len(rt.Default) > 0 }

func (rt *Route) operation(method, path string) string { return cmp.Or(rt.Operation, method+" "+path) }

func (r *Rail) keyOf(rt *Route) *Key { return cmp.Or(rt.Key, &r.Key) }

// A Place is where a request went. A claim gives it as its context's operation, in
// the form "POST /v1/refunds?account=self", so that a lookup knows where to look.
type Place struct {
	Route *Route
	// Type is the action type that the gateway gives such a request.
	Type string
	// Values are those of the {names} in the route's pattern.
	Values map[string]string
	// Account is "" for the credential's own. AnyAccount says that none was stated.
	Account    string
	AnyAccount bool
	// Key is the caller's own idempotency key, if it was kept.
	Key string
}

const ownAccount = "self"

func (q *Request) placeName() string {
	query := url.Values{"account": {cmp.Or(q.Account, ownAccount)}}
	for name, value := range map[string]string{"case": q.route.Case, "key": q.keptKey()} {
		if value != "" {
			query.Set(name, value)
		}
	}
	return q.method + " " + q.path + "?" + query.Encode()
}

// Place reads a context's operation. It is not ok unless that names a guarded route.
func (r *Rail) Place(operation string) (_ Place, ok bool) {
	method, target, _ := strings.Cut(operation, " ")
	path, rawQuery, _ := strings.Cut(target, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || checkPath(path) != nil {
		return Place{}, false
	}
	p := Place{Key: query.Get("key"), Account: query.Get("account"), AnyAccount: query.Get("account") == "" && r.AccountHeader != ""}
	if p.Account == ownAccount {
		p.Account = ""
	}
	for _, rt := range r.Routes {
		if values, ok := rt.matches(method, path); ok && rt.Mode == Guard && rt.Case == query.Get("case") {
			p.Route, p.Values, p.Type = rt, values, r.Name+"."+rt.operation(method, path)
			return p, true
		}
	}
	return Place{}, false
}

// Object returns the id of the object that the request changed, if it changed one.
func (p *Place) Object() string {
	if !p.Route.Changes {
		return ""
	}
	return (&scope{path: p.Values}).first(p.Route.Object)
}

// Describe returns a line for each pattern, which says what becomes of its requests.
func (r *Rail) Describe() (lines []string) {
	for _, rt := range r.Routes {
		notes := []string{string(rt.Mode)}
		if rt.Mode == Guard {
			notes = r.describeGuard(rt)
		}
		for _, pattern := range rt.Match {
			if rt.Case != "" {
				pattern += " (" + rt.Case + ")"
			}
			lines = append(lines, fmt.Sprintf("%s: %s", pattern, strings.Join(notes, ", ")))
		}
	}
	return lines
}

func (r *Rail) describeGuard(rt *Route) []string {
	notes := []string{strings.TrimSuffix("guard as "+rt.Operation, " as ")}
	switch {
	case rt.Unpriced:
		notes = append(notes, "amount not known beforehand")
	case !rt.Priced():
		notes = append(notes, "no payment")
	}
	if r.keyOf(rt).At == "" {
		notes = append(notes, "no idempotency key")
	}
	if !r.Findable(rt) {
		notes = append(notes, "cannot be looked up")
	}
	return notes
}

// Findable reports whether a lookup can show that a request had no effect.
func (r *Rail) Findable(rt *Route) bool {
	k := r.Kinds[rt.Kind]
	switch {
	case k == nil:
		return false
	case rt.Changes:
		return k.Get != "" && (rt.Tag != nil || len(rt.Undone) > 0)
	}
	return k.Find != "" && r.keyOf(rt).At != "" || k.List != "" && rt.Tag != nil
}
