package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

// A call is a parsed tools/call request.
type call struct {
	name   string
	params object
	tool   tool
	rule   *rule

	// Set by readIntent.
	args   object // as the server will get them
	cites  string // the action_ref that a repeat on purpose names
	intent chain.Intent
	key    string // equal for calls that are the same action
}

func (p *proxy) readCall(r *request) (*call, error) {
	params, err := jsonval.ParseObject(r.Params)
	if err = cmp.Or(err, params.Exact("name", "arguments", "_meta", "task", "requestState", "inputResponses")); err != nil {
		return nil, err
	}
	c := &call{name: params.Text("name"), params: params}
	switch {
	case r.Method != methodCall:
		return nil, fmt.Errorf("the method must be spelled %s", methodCall)
	case c.name == "":
		return nil, errors.New("the tool's name is missing")
	}
	c.tool = p.describe(r, c.name, params)
	if _, ruled := p.Rules.Tools[c.name]; !ruled && !c.tool.listed {
		for name := range p.Rules.Tools {
			if strings.EqualFold(name, strings.TrimSpace(c.name)) {
				return nil, fmt.Errorf("the tool's name must be spelled %q", name)
			}
		}
	}
	c.rule = p.Rules.of(c.name, c.tool)
	return c, nil
}

// readIntent works out which action the call is. Neither the request's id nor
// its _meta has a part in that: both change when a client retries.
func (c *call) readIntent(in chain.Intent) error {
	raw, r := c.params.Get("arguments"), c.rule
	args, err := jsonval.ParseObject(raw)
	if err == nil && args != nil {
		err = canon.Check(raw, canon.MaxDepth)
	}
	if err != nil {
		return fmt.Errorf("arguments: %w", err)
	}
	f := &filler{args: args}
	c.cites, _ = jsonval.Scalar(f.find(repeatArgument))
	c.args = args.Without(repeatArgument)
	if r.Admission != "" {
		in.Admission, _ = jsonval.Scalar(f.find(r.Admission))
		c.args = c.args.Without(r.Admission)
	}
	in.Type, in.Scope, in.ID = cmp.Or(f.fill(r.Type), c.name), cmp.Or(f.fill(r.Scope), in.Scope), f.fill(r.ID)
	in.Mandate, in.Context.Task = cmp.Or(f.fill(r.Mandate), in.Mandate), cmp.Or(f.fill(r.Task), in.Context.Task)
	in.Context.Tool = c.name
	if r.Payment != nil {
		in.Payment = r.Payment.read(f)
	}
	if counted := c.counted(f); len(counted) > 0 {
		in.Args = jsonval.Encode(counted)
		in.ArgsDigest, err = receipt.Digest(in.Args)
		f.fail(err)
	}
	signed := receipt.Intent{Agent: in.Agent, Type: in.Type, Scope: in.Scope, ID: in.ID, ArgsDigest: in.ArgsDigest}
	if in.Payment != nil {
		in.Payment.Currency = syntax.Currency(in.Payment.Currency)
		signed.Payment = in.Payment
	}
	c.intent, c.key = in, string(jsonval.Encode([]any{c.name, signed, c.cites}))
	return f.err
}

// counted returns the arguments that tell one action from another.
func (c *call) counted(f *filler) (counted object) {
	r := c.rule
	if r.Args == nil {
		counted = c.args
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
			f.find(path) // for its checks
			counted = counted.Drop(path)
		}
	}
	return counted
}

// carriesPayment reports whether the client has attached a signed x402 payment.
func (c *call) carriesPayment() bool { return c.params.Child("_meta").Has("x402/payment") }

func (c *call) clamped(answer chain.Answer) bool {
	return c.intent.Payment != nil && c.intent.Payment.UpTo && answer.Amount != "" && answer.Amount != c.intent.Payment.Amount
}

// authorized returns the call as the server gets it. A key of the caller's own stays.
func (c *call) authorized(answer chain.Answer) *jsonrpc.Request {
	params, args, r := c.params, c.args, c.rule
	if c.clamped(answer) {
		args = r.Payment.clamp(args, answer.Amount)
	}
	if own, _ := args.Find(r.Key); r.Key != "" && (jsonval.Absent(own) || string(own) == `""`) {
		args = args.Put(r.Key, answer.IdempotencyKey)
	}
	if r.KeyMeta != "" && !params.Child("_meta").Has(r.KeyMeta) {
		params = withMeta(params, r.KeyMeta, answer.IdempotencyKey)
	}
	if len(args) > 0 || params.Has("arguments") {
		params = params.With("arguments", args)
	}
	return c.request(params)
}

func (c *call) request(params object) *jsonrpc.Request {
	req := ownRequest(methodCall, jsonval.Encode(params))
	if stateless(params) {
		req.Extra = mirror(http.Header{}, c.tool.input, params.Child("arguments"))
	}
	return req
}

// resumeKey ties the call that brings input to the one that asked for it.
func (c *call) resumeKey(state string, input bool) string {
	return string(jsonval.Encode([]any{c.key, state, input && state == ""}))
}
