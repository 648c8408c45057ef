package toolrule

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// The log may hold a call under another name than it has now: v0.1.0 named calls
// by their arguments as written, and a server may change its schema. The same
// spelling is found however old it is. Other spellings are looked for among the
// tool's latest actions, within these bounds.
const (
	latestOfAgent = 2000
	latestOfType  = 200
)

// nameOf returns the members by which the log knows an action.
func nameOf(in chain.Intent) receipt.Intent {
	return receipt.Intent{Agent: in.Agent, Type: in.Type, Scope: in.Scope, ID: in.ID, ArgsDigest: in.ArgsDigest, Payment: in.Payment}
}

func sameName(a, b receipt.Intent) bool { return a.Fingerprint() == b.Fingerprint() }

// adopt makes the call a claim of an action that the log already has.
func (c *Call) adopt(name receipt.Intent) {
	in := &c.Intent
	if c.adopted = true; !samePayment(in.Payment, name.Payment) {
		in.RepeatAfter = 0 // a repeat under that name would not draw what this call pays
	}
	if in.ArgsDigest != name.ArgsDigest {
		in.Args, in.ArgsDigest = nil, name.ArgsDigest
	}
	in.Type, in.Scope, in.ID, in.Payment = name.Type, name.Scope, name.ID, name.Payment
}

func samePayment(a, b *receipt.Payment) bool { return a == b || a != nil && b != nil && *a == *b }

// aged reports whether a success has certainly outlived the call's repeat window. It
// serves where the log cannot judge that, because the action has another payment.
func (c *Call) aged(a *receipt.Action, now time.Time) bool {
	heard := a.State == receipt.Succeeded && a.ResultDigest != "" && a.Code != rules.Unheard
	return heard && c.Intent.RepeatAfter > 0 && now.Sub(a.Updated) >= c.Intent.RepeatAfter
}

// find returns the action with a name, or nil. It claims nothing.
func (g *Guard) find(ctx context.Context, name receipt.Intent) (*receipt.Action, error) {
	ref, err := (*engine.Log)(g.Log).Find(ctx, name)
	if err != nil || ref == "" {
		return nil, err
	}
	a, err := g.Log.Action(ctx, ref)
	return &a, err
}

// keepName gives the call the name of an earlier action that is the same call.
func (g *Guard) keepName(ctx context.Context, c *Call) error {
	current := nameOf(c.Intent)
	others, err := g.respellings(ctx, c)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Concat(c.former, others[current.Fingerprint()]), func(name receipt.Intent) bool { return sameName(name, current) })
	if len(names) == 0 && !c.Tool.Unreachable {
		return nil
	}
	var failed *receipt.Action
	for _, name := range append(names, current) {
		switch a, err := g.find(ctx, name); {
		case err != nil:
			return err
		case a == nil, !samePayment(name.Payment, current.Payment) && c.aged(a, (*engine.Log)(g.Log).Now()):
		case a.State == receipt.Failed:
			failed = a
		default:
			if !sameName(name, current) {
				c.adopt(name)
			}
			return nil
		}
	}
	if failed != nil && (c.rule.Key != "" || c.rule.KeyMeta != "") {
		c.adopt(failed.Intent) // its retry must carry the same idempotency key
	} else if failed == nil && c.Tool.Unreachable {
		return g.checkFirst(ctx, c)
	}
	return nil
}

// checkFirst refuses a call whose schema we lack if it could be an earlier action,
// which was named with the schema's help.
func (g *Guard) checkFirst(ctx context.Context, c *Call) error {
	for a, err := range g.Log.List(ctx, chain.Query{Agent: c.Intent.Agent, Type: c.Intent.Type, Scope: c.Intent.Scope}) {
		if err != nil {
			return err
		} else if a.State != receipt.Failed {
			return badCall(errors.New("the server did not list its tools, so this call cannot be told from an earlier one; try again"))
		}
	}
	return nil
}

// respellings returns the names of the tool's latest actions that its schema now
// spells otherwise, under the fingerprints that they would get. It reads the log
// once for each schema.
func (g *Guard) respellings(ctx context.Context, c *Call) (map[string][]receipt.Intent, error) {
	if len(c.Tool.Input.Without("type")) == 0 && !g.Rules.stripe {
		return nil, nil
	}
	key := canon.Sum(jsonval.Encode([]any{c.Intent.Agent, c.Intent.Type, c.Tool.Input}))
	if known, ok := g.respelled.Load(key); ok {
		return known.(map[string][]receipt.Intent), nil
	}
	latest, err := g.latest(ctx, c.Intent.Agent, c.Intent.Type)
	if err != nil {
		return nil, err
	}
	names, sp := map[string][]receipt.Intent{}, newSpeller(c.Tool.Input)
	for _, a := range latest {
		args, err := g.body(ctx, a, a.Intent.ArgsDigest)
		if err != nil {
			return nil, err
		}
		var in chain.Intent
		if counted, err := c.rule.counted(c.rule.naming(sp, args)); args == nil || err != nil || setArgs(&in, counted) != nil {
			continue
		}
		if now := a.Intent; in.ArgsDigest != now.ArgsDigest {
			now.ArgsDigest = in.ArgsDigest
			names[now.Fingerprint()] = append(names[now.Fingerprint()], a.Intent)
		}
	}
	g.respelled.Store(key, names)
	return names, nil
}

// latest returns an agent's newest actions of a type.
func (g *Guard) latest(ctx context.Context, agent, actionType string) (actions []receipt.Action, err error) {
	seen := 0
	for a, err := range g.Log.List(ctx, chain.Query{Agent: agent}) {
		if seen++; err != nil || seen > latestOfAgent || len(actions) == latestOfType {
			return actions, err
		} else if a.Intent.Type == actionType {
			actions = append(actions, a)
		}
	}
	return actions, nil
}

// body returns an action's arguments or result, or nil if the log does not keep them.
func (g *Guard) body(ctx context.Context, a receipt.Action, digest string) (object, error) {
	if digest == "" {
		return nil, nil
	}
	data, err := g.Log.Body(ctx, a.Ref, digest)
	return jsonval.AsObject(data), err
}
