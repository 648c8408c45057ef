package mcp

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/receipt"
)

// Recording an outcome is retried, because an action without one becomes unknown.
const (
	settleTries = 4
	settlePause = 100 * time.Millisecond
)

// An attempt is a call that was told to proceed. It may span several requests.
type attempt struct {
	*toolrule.Call
	answer chain.Answer
	trace  context.Context // of the request that claimed it; it may have ended
	begun  bool            // the tool has asked for input or made a task, so it has started

	mu       sync.Mutex
	recorded receipt.Status
}

// sort says what a reply proves of its own request.
func (a *attempt) sort(out reply) chain.Outcome {
	result := jsonval.AsObject(out.result)
	switch kind := result.Text("resultType"); {
	case out.proof == notSent, out.proof == turnedAway && !a.Paid: // else the server has seen a signed payment
		return chain.Outcome{Status: receipt.Failed, Code: toolrule.NotRun, Reason: out.text()}
	case errors.Is(out.lost, errCancelled):
		return chain.Outcome{Status: receipt.Unknown, Code: "cancelled", Reason: out.lost.Error()}
	case out.lost != nil:
		return chain.Outcome{Status: receipt.Unknown, Code: "no_answer", Reason: out.lost.Error()}
	case out.fault == nil && (len(result) == 0 && string(out.result) != "{}" || taskID(result) != "" || kind != "" && kind != "complete"):
		return chain.Outcome{Status: receipt.Unknown, Code: "no_result", Reason: out.text()}
	}
	o := a.Sort(toolrule.Reply{Text: out.text(), Data: toolrule.Data(result), DemandsPayment: out.demandsPayment(),
		IsError: out.fault != nil || result.Has("isError") && !result.Is("isError", "false")})
	if o.Status == receipt.Succeeded {
		if meta := result.Child("_meta"); meta.Has(relatedTask) { // the task will be gone by the time of a replay
			result = result.With("_meta", meta.Without(relatedTask))
		}
		o.Result = jsonval.Encode(result)
	}
	return o
}

// judge says what a final reply proves of the attempt. That a later request was
// turned away says nothing of what the first did.
func (a *attempt) judge(out reply) chain.Outcome {
	o := a.sort(out)
	if a.begun && o.Code == toolrule.NotRun {
		o.Status, o.Code = receipt.Unknown, "tool_error"
	}
	return o
}

// conclude records a final reply, and returns it as the model should see it.
func (p *proxy) conclude(a *attempt, out reply) reply {
	o := a.judge(out)
	p.settle(a, o)
	result := jsonval.AsObject(out.result)
	if out.lost != nil {
		if !errors.Is(out.lost, errCancelled) {
			p.Warn("%s: %v", a.Tool.Name, out.lost)
		}
		result = notice("no answer came from the tool")
	}
	switch {
	case out.fault != nil && out.lost == nil:
		return out
	case o.Status == receipt.Unknown && a.Mode == toolrule.Once:
		result = withStatus(withNote(a.Tool, result, toolrule.UnknownNote(a.answer.Ref)), chain.Unknown, a.answer.Ref)
	case o.Status == receipt.Succeeded && a.Clamped(a.answer):
		result = withNote(a.Tool, result, a.ClampNote(a.answer))
	case out.lost == nil:
		return out
	}
	return reply{result: jsonval.Encode(result)}
}

// settle records an outcome, unless the attempt already has the same one or a definite one.
func (p *proxy) settle(a *attempt, o chain.Outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.recorded == o.Status || a.recorded != "" && a.recorded != receipt.Unknown {
		return
	}
	ctx, cancel := toolrule.LogContext(tracing.Within(p.life, a.trace))
	defer cancel()
	var err error
	for try := range settleTries {
		time.Sleep(time.Duration(try) * settlePause)
		if _, err = p.Log.Settle(ctx, a.answer.Claim, o); err == nil {
			a.recorded = o.Status
			return
		}
	}
	p.Warn("the outcome of %s was not recorded (%v); when the log is back, run 'counterfoil settle %s --status %s'", a.Tool.Name, err, a.answer.Claim, o.Status)
}

// abandonAll ends the attempts that wait for input or for a task. Those with a
// request open end themselves.
func (p *proxy) abandonAll() {
	for _, waiting := range []*sync.Map{&p.parked, &p.tasks} {
		for key, value := range waiting.Range {
			if a, ok := value.(*attempt); ok && waiting.CompareAndDelete(key, a) {
				p.settle(a, a.judge(reply{lost: context.Cause(p.life)}))
			}
		}
	}
}
