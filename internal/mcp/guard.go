package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/receipt"
)

// A call is a tools/call request that is guarded.
type call struct {
	*toolrule.Call
	params object
}

// readParams refuses what the server could read otherwise than we do.
func readParams(r *request) (object, error) {
	params, err := jsonval.ParseObject(r.params)
	switch err = cmp.Or(err, params.Exact("name", "arguments", "_meta", "task", "requestState", "inputResponses")); {
	case err != nil:
		return nil, err
	case r.method != methodCall:
		return nil, fmt.Errorf("the method must be spelled %s", methodCall)
	case params.Text("name") == "":
		return nil, errors.New("the tool's name is missing")
	}
	return params, nil
}

func (p *proxy) callTool(r *request) reply {
	params, err := readParams(r)
	if err != nil {
		return failure(codeInvalidParams, "the tool did not run: %v", err)
	}
	if p.Ledger && params.Text("name") == ledgerTool {
		return p.own(params, p.readLedger(r.ctx, params.Child("arguments")))
	}
	t := p.describe(r.ctx, params.Text("name"), params)
	if err := p.guard.CheckName(r.ctx, t, func(name string) bool { return p.lists(r.ctx, name, params) }); err != nil {
		return p.own(params, p.refusal(err))
	}
	if mode, err := p.Rules.Mode(t); err != nil {
		return failure(codeInvalidParams, "the tool did not run: %v", err)
	} else if mode == toolrule.Pass {
		return p.exchange(r, toolRequest(t, params), nil)
	}
	read, err := p.guard.Read(t, params.Get("arguments"))
	if err != nil {
		return p.own(params, p.refusal(err))
	}
	meta := params.Child("_meta")
	ctx, traced := tracing.Serve(r.ctx, methodCall, http.Header{"Traceparent": {meta.Text("traceparent")}, "Tracestate": {meta.Text("tracestate")}})
	defer traced.EndCall("", 0)
	r.ctx = ctx

	c := &call{read, params}
	c.Paid, c.Waiting = meta.Has("x402/payment"), r.pass
	c.Ask = func(ctx context.Context, tool string, args object) object { return p.askTool(ctx, tool, args, params) }
	a, instead := p.authorize(r.ctx, c)
	if a == nil {
		return p.own(params, instead)
	}
	return p.run(r, c, a)
}

// run sends a call under its attempt, and records what comes of it.
func (p *proxy) run(r *request, c *call, a *attempt) reply {
	if r.ctx.Err() != nil {
		out := reply{lost: context.Cause(r.ctx)}
		if a.begun {
			return p.conclude(a, out)
		}
		p.settle(a, chain.Outcome{Status: receipt.Failed, Code: "not_sent", Reason: out.lost.Error()})
		return out
	}
	began := time.Now()
	out := p.exchange(r, c.authorized(a.answer), func(late reply) {
		// An error now may be only the cancel, striking halfway.
		if o := a.judge(late); o.Status == receipt.Succeeded {
			o.Code = rules.Unheard
			p.settle(a, o)
		}
	})
	if sent := tracing.Since(r.ctx, "send", began); sent != (tracing.Span{}) { // judging reads the whole result
		o := a.judge(out)
		sent.End(a.answer.Ref, string(o.Status), o.Code)
	}
	switch result := jsonval.AsObject(out.result); {
	case result.Text("resultType") == "input_required":
		a.begun = true
		p.parked.Store(c.resumeKey(result.Text("requestState"), len(result.Child("inputRequests")) > 0), a)
	case taskID(result) != "":
		a.begun = true
		p.tasks.Store(taskID(result), a)
		p.noteTask(taskID(result), result)
	case a.begun && a.sort(out).Code == toolrule.NotRun: // the client may bring the input again
		p.parked.Store(c.resumes(), a)
	case out.lost != nil:
		return p.own(c.params, jsonval.AsObject(p.conclude(a, out).result))
	default:
		return p.conclude(a, out)
	}
	return out
}

// authorize returns the attempt under which the call may be sent, or else the
// result that the model gets instead.
func (p *proxy) authorize(ctx context.Context, c *call) (*attempt, object) {
	if a, err := p.resume(ctx, c); err != nil {
		return nil, p.refusal(err)
	} else if a != nil {
		return a, nil
	}
	answer, err := p.guard.Claim(ctx, c.Call)
	if err != nil {
		return nil, p.refusal(err)
	} else if answer.Status == chain.Skip {
		c.Paid = c.Paid || jsonval.AsObject(answer.Result).Child("_meta").Has("x402/payment-response")
		return nil, replayed(c.Tool, answer, p.guard.ReplayNote(ctx, c.Call, answer))
	}
	return &attempt{Call: c.Call, answer: answer, trace: ctx}, nil
}

// resume returns the attempt that asked for the input which c brings, if its
// claim still stands. Only one call can take it.
func (p *proxy) resume(ctx context.Context, c *call) (*attempt, error) {
	parked, ok := p.parked.LoadAndDelete(c.resumes())
	if !ok {
		return nil, nil
	}
	ctx, cancel := toolrule.LogContext(ctx)
	defer cancel()
	a := parked.(*attempt)
	action, err := p.Log.Action(ctx, a.answer.Ref)
	if err != nil {
		p.parked.Store(c.resumes(), a)
		return nil, err
	}
	if action.State != receipt.Pending || action.Claim != a.answer.Claim {
		return nil, nil
	}
	a.Paid = a.Paid || c.Paid
	return a, nil
}

// resumeKey ties the call that brings input to the one that asked for it.
func (c *call) resumeKey(state string, input bool) string {
	return string(jsonval.Encode([]any{c.Key, state, input && state == ""}))
}

func (c *call) resumes() string {
	return c.resumeKey(c.params.Text("requestState"), len(c.params.Child("inputResponses")) > 0)
}

// authorized returns the call as the server gets it. A key of the caller's own stays.
func (c *call) authorized(answer chain.Answer) *message {
	params, args := c.params, c.Arguments(answer)
	if name := c.KeyMeta(); name != "" && answer.Would == "" && !params.Child("_meta").Has(name) {
		params = withMeta(params, name, answer.IdempotencyKey)
	}
	if len(args) > 0 || params.Has("arguments") {
		params = params.With("arguments", args)
	}
	return toolRequest(c.Tool, params)
}

func toolRequest(t toolrule.Tool, params object) *message {
	req := ownRequest(methodCall, jsonval.Encode(params))
	if stateless(params) {
		req.header = mirror(http.Header{}, t.Input, params.Child("arguments"))
	}
	return req
}

// askTool calls a read-only tool for the guard, if the server has it.
func (p *proxy) askTool(ctx context.Context, name string, args, clients object) object {
	if !p.describe(ctx, name, clients).Listed {
		return nil
	}
	result := jsonval.AsObject(p.ask(ctx, methodCall, object{}.With("name", name).With("arguments", args), clients).result)
	if result.Is("isError", "true") {
		return nil
	}
	return toolrule.Data(result)
}

// refusal is the result for a call that did not run.
func (p *proxy) refusal(err error) object {
	r, ok := errors.AsType[*toolrule.Refusal](err)
	if !ok {
		r = toolrule.Unanswered(err)
	}
	if r.Cause != nil {
		p.Warn("a tool did not run, because the log did not answer: %v", r.Cause)
	}
	return withStatus(notice(r.Text), r.Status, r.Ref)
}

// own gives a result of ours the form that the client's params ask for.
func (p *proxy) own(params, result object) reply {
	if stateless(params) {
		result = result.With("resultType", "complete")
	} else if params.Has("task") {
		result = p.newLocalTask(result)
	}
	return reply{result: jsonval.Encode(result)}
}
