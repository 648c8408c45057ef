package toolrule

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	stripeScope = "stripe:"
	// noCurrency is ISO 4217's code for none. A payment that cannot be priced is recorded
	// in it: so it pauses others as any payment does, and fits no budget.
	noCurrency = "XXX"
	// lookAlikeTime is how long the same money in other words is refused, unless there
	// is a repeat window. lookupWait bounds our reads of Stripe for one call.
	lookAlikeTime = 24 * time.Hour
	lookupWait    = 15 * time.Second
)

// nameStripe completes the intent of a call under the built-in rules, whose file cannot
// say what an operation does.
func (g *Guard) nameStripe(ctx context.Context, c *Call) (err error) {
	if c.write, err = readWrite(c.Tool.Name, c.args); err != nil {
		return badCall(err)
	}
	w := c.write
	if c.Tool.Name == toolWrite && !w.harmless {
		c.rule.Repeat = new(false)
	}
	if !w.guarded {
		return g.keepName(ctx, c)
	}
	asking, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	if err := w.resolve(asking, c.Ask); err != nil {
		return badCall(err)
	}
	if err := cmp.Or(g.price(ctx, c), g.keepName(ctx, c)); err != nil || c.adopted {
		return err
	}
	same, err := g.compare(ctx, c, "")
	if same != nil {
		c.adopt(*same)
	}
	return err
}

// price gives the intent its payment, and a scope that is what the payment is about.
func (g *Guard) price(ctx context.Context, c *Call) error {
	w, in := c.write, &c.Intent
	in.Scope = stripeScope + cmp.Or(strings.Join(w.parties, ","), w.operation)
	unpriced := &receipt.Payment{Amount: "0", Currency: noCurrency}
	if w.asked != "" && strings.Trim(w.asked, "0123456789") == "" {
		unpriced.Amount = cmp.Or(strings.TrimLeft(w.asked, "0"), "0")
	}
	if in.Payment = w.payment; w.unpriced {
		in.Payment = unpriced
	}
	if w.operation == refundOperation { // it is named by its payment and amount alone, by whichever tool
		var args object
		if w.asked != "" {
			args = args.With("amount", convert(jsonval.Encode(w.asked), kindNumber))
		}
		in.Type = toolRefund
		err := setArgs(in, args)
		for _, pay := range []*receipt.Payment{nil, unpriced} { // as v0.1.0 named it, and as we do when Stripe is silent
			name := nameOf(*in)
			name.Payment = pay
			c.former = append(c.former, name)
		}
		return err
	}
	if w.payment == nil || w.request == nil || w.request.Prior == nil {
		return nil
	}
	// To confirm or capture an intent draws nothing if making it has drawn as much.
	for a, err := range g.Log.List(ctx, chain.Query{Agent: in.Agent, ProviderID: w.request.Prior.ID}) {
		if err != nil {
			return err
		}
		if a.State == receipt.Succeeded && a.Amount() != "" && a.Intent.Payment.Currency == w.payment.Currency && !money.Less(a.Amount(), w.payment.Amount) {
			in.Payment = nil
		}
	}
	return nil
}

// compare holds a call against the agent's latest actions, but for the one named own. One
// payment can have several names: Stripe shows it or does not, its remainder shrinks, and
// v0.1.0 named each spelling apart. So compare returns the name of the same call, or refuses
// a call that could be an earlier action in other words.
func (g *Guard) compare(ctx context.Context, c *Call, own string) (same *receipt.Intent, doubt error) {
	now := (*engine.Log)(g.Log).Now()
	since := now.Add(-cmp.Or(c.Intent.RepeatAfter, lookAlikeTime))
	seen, unscoped := 0, 0
	for a, err := range g.Log.List(ctx, chain.Query{Agent: c.Intent.Agent}) {
		if seen++; err != nil {
			return nil, err
		} else if seen > latestOfAgent && a.Created.Before(since) {
			break
		}
		if a.Ref == own || a.State == receipt.Failed || a.Intent.Type != c.Intent.Type && a.Intent.Type != toolWrite || c.aged(&a, now) {
			continue
		}
		if a.Intent.ID = ""; sameName(a.Intent, nameOf(c.Intent)) {
			if own == "" {
				return nil, nil // the log itself will answer
			}
			continue
		}
		recent := a.State != receipt.Succeeded || a.Updated.After(since)
		if party, scoped := strings.CutPrefix(a.Intent.Scope, stripeScope); !scoped {
			if unscoped++; unscoped > latestOfType {
				continue
			}
		} else if a.Intent.Scope != c.Intent.Scope && !slices.Contains(c.write.aliases, party) && (!recent || !c.write.mayBe(party)) {
			continue
		}
		switch relation, err := g.relate(ctx, c, a); {
		case err != nil:
			return nil, err
		case relation == sameCall:
			return &a.Intent, nil
		case relation >= sameParty && a.State != receipt.Succeeded && (a.Intent.Payment == nil || a.Intent.Scope != c.Intent.Scope) && c.Intent.Payment != nil:
			// The log pauses only for a payment in the same scope.
			doubt = &Refusal{Status: chain.Denied, Ref: a.Ref, Text: fmt.Sprintf(
				"DENIED: the tool did not run now: payment %s may be for the same thing, and may have taken effect; wait until it is settled, or ask a person", a.Ref)}
		case relation == sameMoney && recent && a.State == receipt.Succeeded:
			doubt = &Refusal{Status: chain.Conflict, Ref: a.Ref, Text: fmt.Sprintf(
				"CONFLICT: the tool did not run: action %s has already moved this money, in other words; do not send it again, and if a second payment is meant, ask a person", a.Ref)}
		}
	}
	return nil, doubt
}

// mayBe reports whether a refund's payment, which Stripe did not show, could be the one
// with that id: a charge and its PaymentIntent are one payment.
func (w *write) mayBe(id string) bool {
	return w.operation == refundOperation && !w.resolved && w.rail.KindOf(id) != w.rail.KindOf(w.request.Object)
}

// A relation is how close an earlier action is to a call.
type relation int

const (
	unrelated relation = iota
	sameParty
	sameMoney
	sameCall
)

func (g *Guard) relate(ctx context.Context, c *Call, a receipt.Action) (relation, error) {
	args, err := g.body(ctx, a, a.Intent.ArgsDigest)
	if err != nil {
		return unrelated, err
	}
	erased := args == nil && a.Intent.ArgsDigest != ""
	if a.Intent.Type == toolRefund {
		args = args.With("payment_intent", strings.TrimPrefix(a.Intent.Scope, stripeScope))
	}
	w, paid := c.write, a.Intent.Payment
	sameSum := paid != nil && w.payment != nil && paid.Amount == w.payment.Amount && paid.Currency == w.payment.Currency
	was, _ := readWrite(a.Intent.Type, args)
	switch {
	case erased && a.Intent.Scope == c.Intent.Scope && (sameSum || a.Intent.ArgsDigest == c.Intent.ArgsDigest):
		return sameMoney, nil
	case erased || was == nil || !was.guarded || was.operation != w.operation:
		return unrelated, nil
	}
	certain := slices.Equal(was.parties, w.parties) || len(was.parties) == 1 && slices.Contains(w.aliases, was.parties[0])
	if !certain && len(was.parties) == 1 && w.mayBe(was.parties[0]) {
		refund, err := g.body(ctx, a, a.ResultDigest)
		shown := Data(refund).Text(map[bool]string{true: "payment_intent", false: "charge"}[strings.HasPrefix(w.request.Object, "pi_")])
		if certain = shown == w.request.Object; err != nil || shown != "" && !certain {
			return unrelated, err
		}
	} else if !certain {
		return unrelated, nil
	}
	sameAccount := len(was.account) == 0 || len(w.account) == 0 || digest(was.account) == digest(w.account)
	switch {
	case !sameAccount && w.operation != refundOperation: // an object's id is enough to tell its account
		return unrelated, nil
	case certain && (was.whole == w.whole || w.operation == refundOperation && was.asked == w.asked):
		return sameCall, nil
	case sameSum, was.asked == w.asked && w.asked != "" && (was.payment == nil || w.payment == nil || was.payment.Currency == w.payment.Currency),
		was.asked == w.asked && w.operation == refundOperation:
		return sameMoney, nil
	}
	return sameParty, nil
}

// recheck gives up a claim if, between compare and the claim, another caller has done the
// same in other words. Payments in one scope are never open together, so none can slip past both.
func (g *Guard) recheck(ctx context.Context, c *Call, answer chain.Answer) error {
	same, err := g.compare(ctx, c, answer.Ref)
	if same != nil {
		err = &Refusal{Status: chain.Pending, Text: "PENDING: the tool did not run now: the same call has just been made; make it again for the result"}
	}
	if err = g.stands(ctx, err); err != nil {
		_, _ = g.Log.Settle(ctx, answer.Claim, chain.Outcome{Status: receipt.Failed, Code: "not_sent", Reason: err.Error()}) // or else it becomes unknown
	}
	return err
}

// Recall prepares a call for Sort where it was claimed in one request to the service, and its
// reply comes in another.
func (g *Guard) Recall(ctx context.Context, c *Call) (err error) {
	if !g.Rules.stripe {
		return nil
	}
	if c.write, err = readWrite(c.Tool.Name, c.args); err != nil || !c.write.guarded {
		return err
	}
	return g.price(ctx, c)
}
