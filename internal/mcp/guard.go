package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/receipt"
)

// logWait bounds one question to the log.
const logWait = 30 * time.Second

// logContext ignores the client's cancel. A claim that is interrupted may still be
// recorded, and then nobody would settle it.
func (p *proxy) logContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(p.life), logWait)
}

func (p *proxy) callTool(r *request) reply {
	c, err := p.readCall(r)
	if err != nil {
		return failure(jsonrpc.CodeInvalidParams, "the tool did not run: %v", err)
	}
	if c.rule.Mode == modePass {
		return p.exchange(r, c.request(c.params), nil)
	}
	if err := c.readIntent(p.Base); err != nil {
		return p.own(c, badCall(err))
	}
	a, instead := p.authorize(r, c)
	if a == nil {
		return p.own(c, instead)
	}
	if r.ctx.Err() != nil {
		if !a.sent {
			p.settle(a, chain.Outcome{Status: receipt.Failed, Code: "not_sent", Reason: context.Cause(r.ctx).Error()})
			return reply{lost: context.Cause(r.ctx)}
		}
		return p.conclude(a, reply{lost: context.Cause(r.ctx)})
	}
	a.sent = true
	out := p.exchange(r, c.authorized(a.answer), func(late reply) {
		// An error now may be only the cancel, striking halfway.
		if o := a.judge(late); o.Status == receipt.Succeeded {
			p.settle(a, o)
		}
	})
	switch result := jsonval.AsObject(out.result); {
	case result.Text("resultType") == "input_required":
		p.parked.Store(c.resumeKey(result.Text("requestState"), len(result.Child("inputRequests")) > 0), a)
	case taskID(result) != "":
		p.tasks.Store(taskID(result), a)
		p.noteTask(taskID(result), result)
	case out.lost != nil:
		return p.own(c, jsonval.AsObject(p.conclude(a, out).result))
	default:
		return p.conclude(a, out)
	}
	return out
}

// authorize returns the attempt under which the call may be sent, or else the
// result that the model gets instead.
func (p *proxy) authorize(r *request, c *call) (*attempt, object) {
	ctx, cancel := p.logContext()
	defer cancel()
	if a, err := p.resume(ctx, c); err != nil {
		return nil, p.unanswered(err)
	} else if a != nil {
		return a, nil
	}
	if c.cites != "" && c.rule.Mode == modeOnce {
		if instead := p.checkRepeat(ctx, c); instead != nil {
			return nil, instead
		}
	}
	switch answer, err := p.claim(ctx, r, c); {
	case err == nil:
		a := &attempt{call: c, answer: answer}
		a.paid.Store(c.carriesPayment())
		return a, nil
	case answer.Status == chain.Skip:
		return nil, p.replay(c, answer)
	case answer.Status != "" && answer.Status != chain.Proceed:
		return nil, refusal(answer)
	default:
		return nil, p.unanswered(err)
	}
}

func (p *proxy) claim(ctx context.Context, r *request, c *call) (chain.Answer, error) {
	in := c.intent
	if c.rule.Mode == modeAlways {
		// An approval is of one fingerprint, so a call that awaits one keeps its id.
		in.ID = "call:" + rand.Text()
		if id, ok := p.unrun.LoadAndDelete(c.key); ok {
			in.ID = id.(string)
		}
	}
	in.Wait = 0
	answer, err := p.Log.Claim(ctx, in)
	if p.Base.Wait > 0 && (answer.Status == chain.Pending || answer.Code == "awaiting_approval") {
		r.pass()
		in.Wait = p.Base.Wait
		answer, err = p.Log.Claim(r.ctx, in)
	}
	if c.rule.Mode == modeAlways && answer.Request != "" {
		p.unrun.Store(c.key, in.ID)
	}
	return answer, err
}

// resume returns the attempt that asked for the input which c brings, if its
// claim still stands. Only one call can take it.
func (p *proxy) resume(ctx context.Context, c *call) (*attempt, error) {
	key := c.resumeKey(c.params.Text("requestState"), len(c.params.Child("inputResponses")) > 0)
	parked, ok := p.parked.LoadAndDelete(key)
	if !ok {
		return nil, nil
	}
	a := parked.(*attempt)
	action, err := p.Log.Action(ctx, a.answer.Ref)
	if err != nil {
		p.parked.Store(key, a)
		return nil, err
	}
	if action.State != receipt.Pending || action.Claim != a.answer.Claim {
		return nil, nil
	}
	if c.carriesPayment() {
		a.paid.Store(true)
	}
	return a, nil
}

// replay returns the recorded result, labelled.
func (p *proxy) replay(c *call, answer chain.Answer) object {
	note := fmt.Sprintf("this is a replay. The action was already done at %s, and the tool did not run again (action %s).",
		answer.Settled.Format(time.RFC3339), answer.Ref)
	result := jsonval.AsObject(answer.Result)
	switch {
	case result.List("content") != nil || result.Has("structuredContent"):
	case len(answer.Result) > 0: // recorded by something other than a proxy
		result = object{}.With("content", []object{textBlock(string(answer.Result))})
	default:
		note += " Its result was not kept."
	}
	if c.tool.structured && !result.Has("structuredContent") {
		result = result.With("isError", true) // or the client would discard it, note and all
	}
	if c.clamped(answer) {
		note += " Note that " + c.clampNote(answer) + "."
	}
	if c.rule.repeatable() && !c.carriesPayment() && !result.Child("_meta").Has("x402/payment-response") {
		note += fmt.Sprintf(" If you were retrying, stop here. Only if you mean to do it once more, add the argument %q: %q.", repeatArgument, p.lastRepeat(c, answer.Ref))
	}
	return label(withNote(result, note), chain.Skip, answer.Ref)
}

func (c *call) clampNote(answer chain.Answer) string {
	return fmt.Sprintf("the mandate lowered %s to %s", c.rule.Payment.Amount.argument(), c.rule.Payment.written(answer.Amount))
}

func refusal(answer chain.Answer) object {
	text := fmt.Sprintf("%s: the tool did not run now: %s", answer.Status, answer.Reason)
	if answer.Code == "awaiting_approval" {
		text += ", or ask a person; then make the same call again (request " + answer.Request + ")"
	} else if answer.Ref != "" {
		text += " (action " + answer.Ref + ")"
	}
	return notice(answer.Status, answer.Ref, text)
}

func (p *proxy) unanswered(err error) object {
	if fault, ok := errors.AsType[*receipt.Error](err); ok && fault.Code == "bad_receipt" {
		return badCall(err)
	}
	p.Warn("a tool did not run, because the log did not answer: %v", err)
	return notice("", "", "the tool did not run, because its guard did not answer; wait or ask a person")
}

func badCall(err error) object { return notice("", "", "the tool did not run: "+err.Error()) }

// notice is a tool's error in our words. It is a result, not a JSON-RPC error,
// because clients show only results to the model.
func notice(status chain.Status, ref, text string) object {
	return label(withNote(nil, text).With("isError", true), status, ref)
}

// label puts the status and the action_ref in _meta, for programs.
func label(result object, status chain.Status, ref string) object {
	if result = withMeta(result, "counterfoil/status", cmp.Or(string(status), "ERROR")); ref != "" {
		result = withMeta(result, "counterfoil/action_ref", ref)
	}
	return result
}

// own gives a result of ours the form that the client expects.
func (p *proxy) own(c *call, result object) reply {
	if stateless(c.params) {
		result = result.With("resultType", "complete")
	} else if c.params.Has("task") {
		result = p.newLocalTask(result)
	}
	return reply{result: jsonval.Encode(result)}
}
