package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

// repeatArgument is where a model cites the action that it means to repeat.
const repeatArgument = "counterfoil_repeat"

// repeatID names the one repeat of an action, so that a repeat too is safe to retry.
func repeatID(ref string) string { return "repeat:" + ref }

// checkRepeat gives the call a new id if it cites a success of the same call.
func (p *proxy) checkRepeat(ctx context.Context, c *call) object {
	if !c.rule.repeatable() || c.carriesPayment() {
		return notice(chain.Denied, "", "the tool did not run: this call cannot be repeated on purpose; if it must happen again, ask a person")
	}
	cited, err := p.Log.Action(ctx, c.cites)
	if _, refused := errors.AsType[*receipt.Error](err); err != nil && !refused {
		return p.unanswered(err)
	}
	was, in := cited.Intent, c.intent
	if err != nil || was.Agent != in.Agent || was.Type != in.Type || was.Scope != in.Scope || was.ArgsDigest != in.ArgsDigest || was.Payment != nil {
		return badCall(fmt.Errorf("%s does not name an earlier action of this same call; leave it out", repeatArgument))
	}
	if cited.State != receipt.Succeeded {
		return notice(chain.Denied, cited.Ref, "the tool did not run: only an action that is known to be done can be repeated; wait or ask a person")
	}
	c.intent.ID = repeatID(cited.Ref)
	return nil
}

// lastRepeat follows an action's repeats to the last that is done, which is the
// one to cite. It only reads. If it stops early, citing what it returns is a
// replay, and so does no harm.
func (p *proxy) lastRepeat(c *call, ref string) string {
	ctx, cancel := p.logContext()
	defer cancel()
	for in := c.intent; ; {
		next, _ := (*engine.Log)(p.Log).Find(ctx, receipt.Intent{Agent: in.Agent, Type: in.Type, Scope: in.Scope, ArgsDigest: in.ArgsDigest, ID: repeatID(ref)})
		if a, err := p.Log.Action(ctx, next); err != nil || a.State != receipt.Succeeded {
			return ref
		}
		ref = next
	}
}
