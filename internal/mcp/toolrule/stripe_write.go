package toolrule

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// This file turns a call of Stripe's MCP server into a request of Stripe's API. What
// the request means is the rail's to say.

const (
	toolRefund = "create_refund"
	toolWrite  = "stripe_api_write"
	toolRead   = "stripe_api_read"

	operationArgument = "stripe_api_operation_id"
	refundOperation   = "refund"
)

var (
	// moneyTools move money by no route that the rail lists.
	moneyTools = []string{"send_money", "transfer_money"}
	// accountArguments choose the account, for a read as for a write.
	accountArguments = []string{"stripe_context", "livemode"}
	// approvalArguments carry a person's approval, which is no part of the action.
	approvalArguments = []string{"human_confirmation", "approval_token", "parameters.human_confirmation", "parameters.approval_token"}
)

// A write is a call that changes something at Stripe.
type write struct {
	rail    *rail.Rail
	request *rail.Request // nil if the rail does not list it
	account object

	operation string
	// harmless says that the rail lets it pass, and guarded that it may move money.
	harmless, guarded bool
	// parties are whom or what it is about. aliases are other ids of that same object.
	parties, aliases []string
	resolved         bool
	// asked is the amount as the call gives it, in Stripe's units; "" if it gives none.
	asked string
	// payment is nil if no money moves, or if it is unpriced: see rail.Request.
	payment  *receipt.Payment
	unpriced bool
	// whole is equal for two spellings of one request.
	whole string
}

// readWrite reads a call of any of Stripe's tools, without asking Stripe.
func readWrite(tool string, args object) (*write, error) {
	r, err := rail.Builtin("stripe")
	if err != nil {
		return nil, err
	}
	w := &write{rail: r, account: args.Only(accountArguments...), operation: tool}
	for _, path := range approvalArguments {
		args = args.Drop(path)
	}
	params := args.Without(accountArguments...)
	switch {
	case tool == toolRefund:
		w.operation = "PostRefunds"
	case tool == toolWrite:
		w.operation = args.Text(operationArgument)
		if params = nil; args.Has("parameters") {
			params, err = jsonval.ParseObject(convert(args.Get("parameters"), kindObject|kindNull))
		}
		if err = cmp.Or(err, args.Exact(operationArgument, "parameters")); err != nil {
			return nil, err
		}
	case !slices.Contains(moneyTools, tool):
		return w, nil
	}
	if amount, ok := jsonval.Scalar(params.Get("amount")); ok {
		w.asked = trimZeros(amount)
		params = params.With("amount", w.asked)
	}
	if method, path, rest := routeOf(r, w.operation, params); path != "" {
		if w.request, err = r.ReadCall(method, path, jsonval.Encode(rest)); err == nil {
			w.take()
			w.whole = string(w.request.Params) + string(w.request.Text)
			return w, nil
		} else if w.request = nil; !errors.Is(err, rail.ErrUnlisted) {
			return nil, err
		}
	}
	if tool != toolWrite || params.Has("amount") {
		w.readUnlisted(params)
	}
	return w, nil
}

// take copies what the rail has read.
func (w *write) take() {
	q := w.request
	if w.harmless, w.guarded = q.Mode == rail.Pass, q.Mode == rail.Guard; w.guarded {
		w.operation, w.parties, w.payment, w.unpriced = q.Operation, q.Parties, q.Payment, q.Unpriced
	}
}

// pathNames returns what Stripe's operation ids and parameters may call the id of an
// object in a collection. The first is the name in the operation that reads one.
func pathNames(collection string) []string {
	one := strings.TrimSuffix(collection, "s")
	usual := map[string]string{"payment_intent": "intent", "setup_intent": "intent", "credit_note": "id", "subscription": "subscription_exposed_id"}
	return []string{cmp.Or(usual[one], one), one, "id"}
}

// operationID spells a route as Stripe's OpenAPI file does: PostChargesChargeRefunds.
func operationID(method string, words ...string) (id string) {
	for word := range strings.SplitSeq(strings.ToLower(method)+"_"+strings.Join(words, "_"), "_") {
		id += strings.ToUpper(word[:min(1, len(word))]) + word[min(1, len(word)):]
	}
	return id
}

// routeOf finds the rail's route for an operation id, and moves the object's id from
// the parameters into the path. The path is "" if there is none.
func routeOf(r *rail.Rail, operation string, params object) (method, path string, rest object) {
	is := func(method string, words ...string) bool {
		return strings.EqualFold(operationID(method, words...), strings.TrimSpace(operation))
	}
	for _, route := range r.Routes {
		for _, pattern := range route.Match {
			method, path, _ = strings.Cut(pattern, " ")
			words := strings.Split(path, "/")[2:]
			at := slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "{") })
			if at < 0 && is(method, words...) {
				return method, path, params
			} else if at < 1 {
				continue
			}
			placeholder, names := words[at], pathNames(words[at-1])
			if slices.ContainsFunc(names, func(name string) bool { words[at] = name; return is(method, words...) }) {
				id := cmp.Or(params.Text(names[0]), params.Text(names[1]), params.Text(names[2]))
				return method, strings.Replace(path, placeholder, url.PathEscape(id), 1), params.Without(names...)
			}
		}
	}
	return "", "", nil
}

var plainID = text.Pattern(`^[\w.@+-]{1,200}$`)

// readUnlisted reads a payment by the names that Stripe's APIs usually give its parts.
func (w *write) readUnlisted(params object) {
	w.guarded, w.unpriced = true, true
	w.operation, w.whole = strings.ToLower(w.operation), digest(params)
	currency := cmp.Or(params.Text("currency"), params.Child("amount").Text("currency"))
	if value, ok := jsonval.Scalar(params.Child("amount").Get("value")); ok {
		w.asked = trimZeros(value)
	}
	// A payout is the plainest request from which the rail converts an amount.
	if q, err := w.rail.ReadCall(http.MethodPost, "/v1/payouts", jsonval.Encode(map[string]string{"amount": w.asked, "currency": currency})); err == nil && q.Payment != nil {
		w.payment, w.unpriced = &receipt.Payment{Amount: q.Payment.Amount, Currency: q.Payment.Currency}, false
	}
	parties := params.Only("to", "recipient", "destination", "payee", "customer")
	if len(parties) == 0 {
		parties = params.Without(w.rail.Text...).Without("amount", "currency", "memo", "note", "reason", "metadata")
	} else if id := cmp.Or(parties.Text(parties[0].Name), parties.Child(parties[0].Name).Text("recipient")); len(parties) == 1 && plainID().MatchString(id) {
		if w.parties = []string{id}; w.payment != nil {
			w.payment.Payee = id
		}
		return
	}
	w.parties = []string{digest(parties)[:16]}
}

func digest(o object) string {
	canonical, _ := canon.Transform(jsonval.Encode(o))
	return canon.Sum(canonical)
}

// resolve reads the object that the write is about, for its currency, its amount and its
// other id. If the server will not show it, the write stays as the call gave it.
func (w *write) resolve(ctx context.Context, ask func(context.Context, string, object) object) error {
	if w.request == nil || w.request.Object == "" || ask == nil {
		return nil
	}
	err := w.request.Resolve(ctx, func(ctx context.Context, _, target string) (*rail.Reply, error) {
		found := w.fetch(ctx, ask, target)
		if w.resolved = found != nil; !w.resolved {
			return nil, errors.ErrUnsupported
		}
		return &rail.Reply{Status: http.StatusOK, Body: jsonval.Encode(found)}, nil
	})
	if !w.resolved {
		return nil
	}
	w.take()
	w.aliases = append([]string{w.request.Object}, w.request.Reverses...)
	return err
}

// fetch asks for an object, such as /v1/charges/ch_1, in each way that versions of the server offer.
func (w *write) fetch(ctx context.Context, ask func(context.Context, string, object) object, target string) object {
	path, rawQuery, _ := strings.Cut(target, "?")
	words := strings.Split(path, "/")
	if len(words) != 4 {
		return nil
	}
	collection, id := words[2], w.request.Object
	var params object
	// Only the first level is expanded: a restricted key may not see what lies below.
	if query, _ := url.ParseQuery(rawQuery); query.Has("expand[0]") {
		first, _, _ := strings.Cut(query.Get("expand[0]"), ".")
		params = params.With("expand", []string{first})
	}
	name := pathNames(collection)[0]
	read := w.account.With(operationArgument, operationID(http.MethodGet, collection, name))
	for _, try := range []struct {
		tool string
		args object
	}{
		{toolRead, read.With("parameters", params.With("id", id))},
		{toolRead, read.With("parameters", object{}.With(name, id))},
		{"fetch_stripe_resources", w.account.With("id", id)},
	} {
		if found := ask(ctx, try.tool, try.args); found.Text("id") == id && (found.Has("currency") || found.Has("object")) {
			return found
		}
	}
	return nil
}
