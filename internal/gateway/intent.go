package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// Tool is the context's tool in every claim of a gateway.
const Tool = rules.Gateway

// args are an action's arguments: all that the request asked for.
type args struct {
	Params json.RawMessage `json:"params,omitempty"`
	Text   json.RawMessage `json:"text,omitempty"`
}

// describe derives the intent from the call.
func (x *exchange) describe() (err error) {
	c := x.call
	x.intent = chain.Intent{Agent: x.caller.Agent, Type: c.Type, Args: args{c.Params, c.Text}, Payment: c.Payment,
		Mandate: x.request.Header.Get(mandateHeader), Lease: x.config.Lease, Tagged: c.Tagged, Actor: x.caller.Actor(""),
		Context: receipt.Context{Task: x.request.Header.Get(taskHeader), Tool: Tool, Operation: c.Place, Step: stepOf(c),
			InputsDigest: digest(c.Type, c.Account, c.Parties, c.Params)}}
	scope := rules.RailScope{Parties: partiesOf(x.config.Rail.Name(), c), Payee: namesOf(c.Onward), Rest: c.Payment != nil && !c.Stated}
	if c.ID != "" { // it holds for one operation, so an order can be charged and then refunded
		x.intent.ID, scope.ID = c.Type+":"+c.ID, plain(c.ID)
	}
	if c.OwnKey != "" {
		x.intent.Context.Event = rules.KeyEvent + digest(x.config.Rail.Name(), c.Account, c.OwnKey)[:32]
	}
	if c.Prior != nil && c.Payment != nil {
		scope.Money = rules.MoneyOf(c.Payment)
		if x.intent.Payment, err = x.undrawn(); x.isDrawn() {
			x.intent.Mandate = "" // one with a currency covers only payments
		}
	}
	x.intent.Scope, x.intent.Mandate = scope.String(), cmp.Or(x.caller.Ended, x.intent.Mandate)
	x.like = engine.Likeness{KeyEvent: x.intent.Context.Event, Unpriced: c.Unpriced,
		Alone:  c.ID == "" || c.Prior != nil, // an amount must not change under a confirm or a capture
		Intent: receipt.Intent{Agent: x.intent.Agent, Type: c.Type, Scope: x.intent.Scope, ID: x.intent.ID, Payment: x.intent.Payment}}
	return cmp.Or(err, x.findReversed())
}

// findReversed names the payment that the call gives back, if the log has it.
func (x *exchange) findReversed() error {
	for _, id := range x.call.Reverses {
		paid, err := x.paymentWith(id)
		if err != nil {
			return err
		} else if paid != nil {
			x.intent.Reverses = paid.Ref
			x.mayNotReverse = paid.Intent.Agent != x.caller.Agent && !slices.Contains(x.caller.MayReverse, paid.Intent.Agent)
			break
		}
	}
	return nil
}

// stepOf names the bytes of a request, so that another gateway can tell that it has the same.
func stepOf(c *Call) string { return text.Prefixed("request:", c.Bytes) }

// digest quotes its parts, so that none can run into the next.
func digest(parts ...any) string { return canon.Sum(fmt.Appendf(nil, "%q", parts)) }

func (x *exchange) argsDigest() string {
	sum, _ := receipt.Digest(x.intent.Args) // the claim reports arguments that have none
	return sum
}

// partiesOf names whom a call is about. Calls that name nobody share only their operation.
func partiesOf(rail string, c *Call) string {
	first := slices.DeleteFunc(slices.Clone(c.Parties), func(party string) bool { return slices.Contains(c.Onward, party) })
	who := cmp.Or(namesOf(first), "("+plain(c.Operation)+")")
	if c.Account != "" {
		who = plain(c.Account) + "/" + who
	}
	return rail + "/" + who
}

func namesOf(parties []string) string {
	var names []string
	for _, party := range parties {
		names = append(names, plain(party))
	}
	if all := strings.Join(names, ","); len(all) <= 200 {
		return all
	}
	return plain(strings.Join(parties, ","))
}

// plain returns an id as it is, and a digest of other text, such as an e-mail
// address: a scope is signed in clear and for good. The log compares scopes in any
// letter case, so the digest leaves that out.
func plain(name string) string {
	const idBytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.:"
	if name != "" && len(name) <= 64 && strings.Trim(name, idBytes) == "" {
		return name
	}
	return "~" + digest(strings.ToLower(name))[:24]
}

// ownIntent returns the intent for an action of the request's own.
func (x *exchange) ownIntent(p *engine.Precedents) chain.Intent {
	in := x.intent
	if in.ID == "" {
		in.ID = x.standInID(p.Paid)
	}
	return in
}

// standInID makes up an id for a request that has no business id. It derives it from the request's
// money, and from the last success of that money with no id, whose repeat window has passed.
// Racing requests derive the same name however they are worded, and so does a restored log. Should
// a request that was found missing land after its rewording, the shared name makes that a dispute.
func (x *exchange) standInID(paid []engine.Precedent) string {
	var last engine.Precedent
	for i := range paid {
		if !hasID(&paid[i]) && paid[i].Seq > last.Seq {
			last = paid[i]
		}
	}
	return "auto:" + digest(x.call.Type, x.intent.Scope, rules.MoneyOf(x.call.Payment), last.Intent.ID)[:32]
}

// isGateways is false for an action that an agent claimed at a service. There it chooses
// the id, the amount and the provider's id, so none of them may count here.
func isGateways(a *receipt.Action) bool {
	_, ok := rules.RailScopeOf(&a.Intent)
	return ok
}

func hasID(e *engine.Precedent) bool { return scopeOf(e).ID != "" }

func scopeOf(e *engine.Precedent) rules.RailScope {
	scope, _ := rules.ParseRailScope(e.Intent.Scope)
	return scope
}

// paymentWith returns the payment that succeeded with a provider's id, or nil.
func (x *exchange) paymentWith(providerID string) (*receipt.Action, error) {
	ref, err := x.engine.Owner(x.ctx, receipt.Intent{Payment: &receipt.Payment{Provider: x.config.Rail.Name()}}, providerID)
	if err != nil || ref == "" {
		return nil, err
	}
	action, err := x.log.Action(x.ctx, ref)
	return &action, err
}

// undrawn returns the part of the call's payment that has not drawn on a budget yet.
// An object that can be paid without the gateway drew when it was made.
func (x *exchange) undrawn() (*receipt.Payment, error) {
	whole := x.call.Payment
	made, err := x.paymentWith(x.call.Prior.ID)
	if err != nil || made == nil || made.State != receipt.Succeeded || !x.isOwn(made) || !isGateways(made) ||
		made.Intent.Payment.Currency != whole.Currency || whole.Payee != "" && made.Intent.Payment.Payee != whole.Payee {
		return whole, err
	}
	if !exceeds(whole.Amount, cmp.Or(x.call.Prior.Amount, "0")) {
		return nil, nil
	}
	// Small increases must not add up to a payment that would be denied, or need approval.
	for _, id := range packet.Mandates(made.Grant) {
		budget, err := x.engine.Account(x.ctx, id)
		if err != nil || exceeds(whole.Amount, budget.Limits.MaxAmount) || exceeds(whole.Amount, budget.Limits.ApproveAbove) {
			return whole, err
		}
	}
	return x.paymentOf(money.Minus(whole.Amount, x.call.Prior.Amount)), nil
}

// isDrawn reports whether all of the call's money has drawn on a budget before.
func (x *exchange) isDrawn() bool { return x.call.Payment != nil && x.intent.Payment == nil }

// paymentOf returns the call's payment with another amount.
func (x *exchange) paymentOf(amount string) *receipt.Payment {
	p := *x.call.Payment
	p.Amount = amount
	return &p
}

func exceeds(amount, limit string) bool {
	return limit != "" && money.Int(amount).Cmp(money.Int(limit)) > 0
}

// lessDrawn returns a confirmed amount without the part of the whole that was not claimed.
func lessDrawn(confirmed, whole, claimed string) string {
	n := money.Int(confirmed)
	if n.Sub(n, money.Int(whole)).Add(n, money.Int(claimed)).Sign() < 0 {
		return "0"
	}
	return n.String()
}
