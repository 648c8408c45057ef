package rail

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Request is an agent's request as the rail reads it. Only Mode and Account are
// set unless the mode is [Guard]. If Object is set, the money, the parties and
// Params are final only after [Request.Resolve].
type Request struct {
	Mode Mode
	// Operation is what it does, however that is spelled. Type is the action type:
	// the rail's name, a dot and the operation.
	Operation, Type string
	// Account is "" for the credential's own.
	Account string
	// Object is the id of the existing object that it is about, as it was given.
	Object string

	// Payment is in ISO 4217 minor units. It is nil if no money moves, or if the
	// request is Unpriced: money moves, but nothing tells how much.
	Payment  *receipt.Payment
	Unpriced bool
	// Stated says that the request gave the amount. One that was read from the
	// object can differ on a retry, and can be 0.
	Stated bool
	// Parties are whom or what it is about, in order. Onward are the payees among them
	// if it names a payer too. A retry may add or drop those.
	Parties, Onward []string
	// Reverses are the provider's ids of the payment that it gives back.
	Reverses []string
	Prior    *Prior

	// ID is the business id. OwnKey is an idempotency key that no SDK made up.
	ID, OwnKey string
	// Text is the free text and Params all else that counts, each as canonical JSON.
	Params, Text []byte

	// Tagged says that a lookup can prove that it had no effect.
	Tagged bool
	// Place must be the operation in the claim's context. See [Place].
	Place string
	// KeyLife is how long the provider keeps the idempotency key; 0 if it takes none.
	KeyLife time.Duration

	scope
	rail                *Rail
	route               *Route
	method, path, query string
	inQuery             members
	// empty says that a JSON request had no body.
	empty bool
	// subject is Object's id once resolved: a charge's is its PaymentIntent's.
	subject string
}

// A Prior is an object that may have drawn on a budget when it was made.
type Prior struct {
	ID string
	// Amount is the object's amount before this request, in ISO 4217 minor units.
	Amount string
	// Differs says that the request would set the amount to another than this.
	Differs bool
}

func (q *Request) interpret(ids []string) error {
	if err := q.findRoute(); err != nil || q.Mode != Guard {
		return err
	}
	r, rt := q.rail, q.route
	q.Operation = rt.operation(q.method, q.path)
	q.Type, q.Place = r.Name+"."+q.Operation, q.placeName()
	q.Tagged = r.Findable(rt) && (rt.Tag == nil || q.tagFits())
	if key := r.keyOf(rt); key.At != "" {
		q.KeyLife = time.Duration(key.Life)
		switch given := strings.Trim(q.first(List{key.At}), `"`); {
		case !slices.ContainsFunc(r.madeUp, func(p *regexp.Regexp) bool { return p.MatchString(given) }):
			q.OwnKey = given
		case !randomUUID().MatchString(given):
			// Only an SDK makes up such a key, afresh for each call. Taken for a business id, it
			// would make each retry a new order.
			ids = slices.DeleteFunc(slices.Clone(ids), func(source string) bool { return strings.EqualFold(source, key.At) })
		}
	}
	own := rt.ID
	if rt.RandomIDs && randomUUID().MatchString(q.first(own)) {
		own = nil
	}
	q.ID = strings.Join(q.names(slices.Concat(List{"header:" + idHeader}, ids, own)), ",")
	q.ID = strings.TrimSpace(q.ID) // a stray space must not make a new order
	if len(q.ID) > maxIDText || len(q.OwnKey) > maxIDText || !utf8.ValidString(q.ID+q.OwnKey) {
		return fmt.Errorf("an id or an idempotency key must be UTF-8, and at most %d bytes long", maxIDText)
	}
	if err := q.findObject(); err != nil {
		return err
	}
	return q.derive()
}

var randomUUID = text.Pattern(`(?i)^[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}$`)

// keptKey returns the caller's idempotency key if it is sent as it is.
func (q *Request) keptKey() string {
	if key := q.rail.keyOf(q.route); key.Kept {
		return q.first(List{key.At})
	}
	return ""
}

func (q *Request) findObject() error {
	var given []string
	for _, source := range q.route.Object {
		given = append(given, q.names(List{source})...)
	}
	switch given = slices.Compact(given); {
	case len(q.route.Object) == 0:
		return nil
	case len(given) != 1:
		return fmt.Errorf("the request must have exactly one of %s", strings.Join(q.route.Object, ", "))
	case !segment().MatchString(given[0]) || len(given[0]) > maxIDText:
		return fmt.Errorf("%.60q is not an id", given[0])
	}
	q.Object, q.subject = given[0], given[0]
	return nil
}

// A Getter reads a path, with its query, in an account.
type Getter func(ctx context.Context, account, target string) (*Reply, error)

// Resolve reads the object that the request is about, if there is one, and derives
// from it what the request leaves out. The provider's refusal is a [*ReplyError],
// and the sender's fault is [ErrUnreadable].
func (q *Request) Resolve(ctx context.Context, get Getter) error {
	if q.Object == "" {
		return nil
	}
	kinds := q.route.ObjectKinds
	if len(kinds) == 0 {
		kinds = List{q.route.Kind}
	}
	k := q.rail.Kinds[kinds[0]]
	if named := q.rail.KindOf(q.Object); named != nil && slices.Contains(kinds, named.Name) {
		k = named
	}
	if k.Get != "" {
		o, err := k.Retrieve(ctx, get, q.Account, q.Object, q.scope.path)
		if err != nil {
			return err
		}
		q.object, q.subject = o.tree, cmp.Or(o.Parent, o.ID)
		if q.route.Reverses {
			q.Reverses = slices.DeleteFunc([]string{o.ID, o.Alias, q.first(q.route.PaidAs)}, func(id string) bool { return id == "" })
		}
	} else if q.route.Reverses {
		q.Reverses = []string{q.Object}
	}
	if err := q.derive(); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return nil
}

// derive sets all that can depend on the object.
func (q *Request) derive() error {
	rt := q.route
	payers, payees := q.names(rt.Payer), q.names(rt.Payee)
	if q.Parties = partiesOf([]string{q.subject}); q.subject == "" {
		all := slices.Concat(payers, payees)
		for _, source := range rt.Parties {
			all = append(all, q.names(List{source})...)
		}
		if q.Parties = partiesOf(all); len(payers) > 0 {
			q.Onward = partiesOf(payees)
		}
	}
	if err := q.price(); err != nil {
		return err
	}
	if q.Payment != nil {
		q.Payment.Payer, q.Payment.Payee = partyName(payers), cmp.Or(partyName(payees), q.Account)
	}
	err := q.splitParameters()
	if rt.UnknownParties {
		q.Parties = append(q.Parties, gist(q.Params)[:keyLength])
	}
	return err
}

// splitParameters sets Text and Params.
func (q *Request) splitParameters() (err error) {
	r, rt, body := q.rail, q.route, clone(q.body)
	for _, source := range slices.Concat(r.Ignored, rt.Object, List{r.keyOf(rt).At}) {
		take(body, source)
	}
	text := members{}
	for _, path := range slices.Concat(r.Text, rt.Text) {
		if taken := take(body, path); len(taken) > 0 {
			text[path] = taken
		}
	}
	q.normalize(body)
	r.hidePrivate(body)
	params := members{"operation": q.Operation, "parameters": body}
	for name, value := range map[string]string{"account": q.Account, "object": q.subject, "query": q.query} {
		if value != "" {
			params[name] = value
		}
	}
	for name, value := range q.scope.path {
		if !slices.Contains(rt.Object, "path:"+name) {
			params["path:"+name] = value
		}
	}
	if rt.Operation != "" && slices.ContainsFunc(rt.Match, func(p string) bool { return strings.HasSuffix(p, "*") }) {
		params["path"] = q.method + " " + q.path
	}
	if q.Text, err = canon.Transform(jsonval.Encode(text)); err == nil {
		q.Params, err = canon.TransformLossless(jsonval.Encode(params))
	}
	return err
}

// normalize respells what the provider reads alike: "usd" and "USD", "42.5" and "42.50".
func (q *Request) normalize(body any) {
	respell := func(paths List, spell func(string) string) {
		for _, path := range paths {
			holders, name := parents(body, path)
			for _, m := range holders {
				switch v := m[name].(type) {
				case string, json.Number:
					m[name] = spell(textOf(v))
				}
			}
		}
	}
	respell(q.route.Currency, strings.ToUpper)
	respell(slices.Concat(q.route.Amount, q.route.Plus, q.route.Quantity), func(number string) string {
		if strings.Contains(number, ".") {
			return strings.TrimSuffix(strings.TrimRight(number, "0"), ".")
		}
		return number
	})
}
