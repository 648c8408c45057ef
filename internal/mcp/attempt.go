package mcp

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

// Recording an outcome is retried, because an action without one becomes unknown.
const (
	settleTries = 4
	settlePause = 100 * time.Millisecond
)

// An attempt is a call that was told to proceed. It may span several requests.
type attempt struct {
	*call
	answer chain.Answer
	sent   bool
	paid   atomic.Bool // one of its requests carried a signed payment

	mu       sync.Mutex
	recorded receipt.Status
}

// judge says what a final reply proves. An error proves nothing by itself: a
// server reports a timeout after the charge just as it reports a bad argument.
func (a *attempt) judge(out reply) chain.Outcome {
	switch {
	case out.turnedAway && !a.paid.Load():
		return chain.Outcome{Status: receipt.Failed, Code: "turned_away", Reason: out.text()}
	case errors.Is(out.lost, errCancelled):
		return chain.Outcome{Status: receipt.Unknown, Code: "cancelled", Reason: out.lost.Error()}
	case out.lost != nil:
		return chain.Outcome{Status: receipt.Unknown, Code: "no_answer", Reason: out.lost.Error()}
	}
	r, result, text := a.rule, jsonval.AsObject(out.result), out.text()
	o := chain.Outcome{Status: receipt.Unknown, Code: "tool_error", Reason: text}
	switch kind := result.Text("resultType"); {
	case out.fault == nil && (jsonval.Absent(out.result) || len(result) == 0 && string(out.result) != "{}" || taskID(result) != "" || kind != "" && kind != "complete"):
		o.Code = "no_result"
	case out.fault == nil && (!result.Has("isError") || result.Is("isError", "false")) && !r.Errors.match(text):
		return a.success(result)
	case r.Declined.match(text):
		o.Status = receipt.Declined
	case r.Failed.match(text):
		o.Status = receipt.Failed
	case a.paid.Load(): // a settlement that is merely slow also comes back as a demand
	case out.demandsPayment():
		o.Status, o.Code = receipt.Failed, "payment_required"
	case *r.ClosedWorld:
		o.Status = receipt.Failed
	}
	return o
}

func (a *attempt) success(result object) chain.Outcome {
	if meta := result.Child("_meta"); meta.Has(relatedTask) { // the task will be gone by the time of a replay
		result = result.With("_meta", meta.Without(relatedTask))
	}
	o := chain.Outcome{Status: receipt.Succeeded, Result: jsonval.Encode(result)}
	if a.rule.ProviderID != "" {
		value, _ := data(result).Find(a.rule.ProviderID)
		id, _ := jsonval.Scalar(value)
		var c syntax.Checker
		if c.Text("provider_id", id); c.Err == nil {
			o.ProviderID = id
		}
	}
	return o
}

// conclude records a final reply, and returns it as the model should see it.
func (p *proxy) conclude(a *attempt, out reply) reply {
	const warning = "UNKNOWN: the action may have taken effect; do not send it again, but wait or ask a person"
	o := a.judge(out)
	p.settle(a, o)
	result := jsonval.AsObject(out.result)
	doubtful := o.Status == receipt.Unknown && a.rule.Mode == modeOnce
	if out.lost != nil {
		if !errors.Is(out.lost, errCancelled) {
			p.Warn("%s: %v", a.name, out.lost)
		}
		result = withNote(nil, "no answer came from the tool").With("isError", true)
	}
	switch {
	case out.fault != nil:
		return out
	case doubtful:
		result = label(withNote(result, warning+" (action "+a.answer.Ref+")"), chain.Unknown, a.answer.Ref)
	case o.Status == receipt.Succeeded && a.clamped(a.answer):
		result = withNote(result, a.clampNote(a.answer))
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
	ctx, cancel := p.logContext()
	defer cancel()
	var err error
	for try := range settleTries {
		time.Sleep(time.Duration(try) * settlePause)
		if _, err = p.Log.Settle(ctx, a.answer.Claim, o); err == nil {
			a.recorded = o.Status
			return
		}
	}
	p.Warn("the outcome of %s was not recorded (%v); when the log is back, run 'counterfoil settle %s --status %s'", a.name, err, a.answer.Claim, o.Status)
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
