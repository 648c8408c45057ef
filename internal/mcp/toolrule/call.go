package toolrule

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Call is one call of a tool, and the action that it is.
type Call struct {
	Tool Tool
	Mode string
	// Intent is what is claimed. Guard.Claim may still change it, to the name under
	// which the log already has the action.
	Intent chain.Intent
	// Key is equal for calls of one tool with the same arguments.
	Key string

	// The caller may set these before Guard.Claim.

	// Paid says that the call carries a signed payment.
	Paid bool
	// Ask calls a read-only tool of the same server, and returns its data or nil.
	Ask func(ctx context.Context, tool string, args jsonval.Object) jsonval.Object
	// Waiting is called before a claim starts to wait for another call or an approval.
	Waiting func()

	rule  *rule
	write *write // set under the rules for Stripe
	args  object // as the tool will get them
	cites string // the action_ref that a repeat on purpose names
	// former are names that the call may have had. The first is made of the arguments
	// as they were written, which is how v0.1.0 named it.
	former  []receipt.Intent
	adopted bool // Intent is that of an earlier action
}

// Read works out which action a call is, from its tool and its arguments alone.
// Its error is a *Refusal.
func (g *Guard) Read(t Tool, arguments json.RawMessage) (*Call, error) {
	c := &Call{Tool: t, rule: g.Rules.of(t)}
	if c.Mode = c.rule.Mode; c.Mode == Pass {
		return c, nil
	}
	_, misfit := g.Rules.Fit(t)
	if err := cmp.Or(misfit, c.read(g.Base, arguments, g.Rules.stripe)); err != nil {
		return g.unruled(t, arguments, badCall(err))
	}
	return c, nil
}

func (c *Call) read(base chain.Intent, arguments json.RawMessage, stripe bool) error {
	args, err := jsonval.ParseObject(arguments)
	if err == nil && args != nil {
		err = canon.Check(arguments, canon.MaxDepth)
	}
	if err != nil {
		return fmt.Errorf("arguments: %w", err)
	}
	f := &filler{args: args}
	c.cites, c.args = citation(f.find(RepeatArgument)), args.Without(RepeatArgument)
	if name := c.rule.Admission; name != "" {
		base.Admission, _ = jsonval.Scalar(f.find(name))
		c.args = c.args.Without(name)
	}
	base.Context.Tool, base.RepeatAfter = c.Tool.Name, c.rule.window(base.RepeatAfter)
	if in, err := c.intent(base, args, c.args); err == nil {
		c.former = append(c.former, nameOf(in))
	}
	if stripe && c.rule.Args == nil {
		c.rule.Ignore = approvalArguments
	}
	if stripe && c.Tool.Name == toolRefund && !args.Has("payment_intent") { // the rule's scope needs one of the two
		args = args.With("payment_intent", args.Get("charge"))
	}
	sp := newSpeller(c.Tool.Input)
	c.Intent, err = c.intent(base, sp.fullest(args), c.rule.naming(sp, c.args))
	c.Intent.Reason = c.rule.extras(sp, c.args)
	c.Key = string(jsonval.Encode([]any{c.Tool.Name, nameOf(c.Intent), c.Intent.Reason, c.cites}))
	return cmp.Or(f.err, err)
}

// intent applies the rule. Its templates draw on fields, and those of args that
// count become the intent's.
func (c *Call) intent(in chain.Intent, fields, args object) (chain.Intent, error) {
	r, f := c.rule, &filler{args: fields}
	in.Type, in.Scope, in.ID = cmp.Or(f.fill(r.Type), c.Tool.Name), cmp.Or(f.fill(r.Scope), in.Scope), f.fill(r.ID)
	in.Mandate, in.Context.Task = cmp.Or(f.fill(r.Mandate), in.Mandate), cmp.Or(f.fill(r.Task), in.Context.Task)
	if r.Payment != nil {
		in.Payment = r.Payment.read(f)
		in.Payment.Currency = syntax.Currency(in.Payment.Currency)
	}
	counted, err := r.counted(args)
	err = cmp.Or(f.err, err, setArgs(&in, counted))
	return in, err
}

// counted returns the arguments that tell one action from another.
func (r *rule) counted(args object) (counted object, err error) {
	f := &filler{args: args}
	if r.Args == nil {
		counted = args
	}
	for _, path := range r.Args {
		if value := f.find(path); !jsonval.Absent(value) {
			counted = counted.Put(path, value)
		}
	}
	left := append([]string{r.Key}, r.Ignore...)
	if r.Payment != nil { // these count as the payment, where 5 is "5" and usd is USD
		left = append(left, r.Payment.Amount.argument(), r.Payment.Currency.argument())
	}
	for _, path := range left {
		if path != "" {
			f.find(path) // refuses the name in another letter case
			counted = counted.Drop(path)
		}
	}
	return counted, f.err
}

func setArgs(in *chain.Intent, args object) (err error) {
	if in.Args, in.ArgsDigest = nil, ""; len(args) > 0 {
		in.Args = jsonval.Encode(args)
		in.ArgsDigest, err = receipt.Digest(in.Args)
	}
	return err
}

// Clamped reports whether a mandate has lowered the amount.
func (c *Call) Clamped(answer chain.Answer) bool {
	pay := c.Intent.Payment
	return pay != nil && pay.UpTo && answer.Amount != "" && answer.Amount != pay.Amount
}

// Arguments returns what the tool is sent: the caller's own spelling, with any
// lowered amount and the idempotency key. A key of the caller's own stays. A call that only
// a trial log let through gets none, or the provider would skip what the log did not.
func (c *Call) Arguments(answer chain.Answer) jsonval.Object {
	args, r := c.args, c.rule
	if c.Clamped(answer) {
		args = r.Payment.clamp(args, answer.Amount)
	}
	if own, _ := args.Find(r.Key); r.Key != "" && answer.Would == "" && (jsonval.Absent(own) || string(own) == `""`) {
		args = args.Put(r.Key, answer.IdempotencyKey)
	}
	return args
}

// KeyMeta returns the name in MCP's _meta under which the idempotency key goes, or "".
func (c *Call) KeyMeta() string { return c.rule.KeyMeta }
