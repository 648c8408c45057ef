package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// sendTime bounds one send. No resend begins once a call has taken as long.
	sendTime = time.Minute
	// settleTries is how often an outcome is offered to a log that fails.
	settleTries = 4
)

// resendPauses are the waits before each look that follows a lost reply. Each look
// but the last may be followed by another send.
var resendPauses = [...]time.Duration{0, 250 * time.Millisecond, time.Second, 2 * time.Second}

// An attempt is an authorization that this process may send under.
type attempt struct {
	chain.Answer
	payment *receipt.Payment
	// deadline is the end of the lease, by this process's own clock.
	deadline time.Time

	// What came of the last send.
	sends   int
	reply   *rail.Reply
	verdict rail.Verdict
}

// proceed sends a request that has been authorized, and records what came of it.
func (x *exchange) proceed(a *attempt) outcome {
	x.sending.Store(a.Ref, a)
	defer x.sending.CompareAndDelete(a.Ref, a)
	switch clear, err := x.isClear(a.Ref); {
	case err != nil:
		x.abandon(a.Claim)
		return x.unanswered(err)
	case !clear:
		x.abandon(a.Claim)
		return x.askAgain("")
	}
	began := time.Now()
	if x.send(a); a.verdict.Exists && a.isAnswered() { // the reply is a success, but not the effect itself
		if found := x.look(a.Ref); found.State == receipt.Succeeded {
			x.give(&found, "")
			return outcome{reply: a.reply, status: chain.Proceed, ref: a.Ref}
		}
	}
	for i := 0; a.isLost(); i++ {
		time.Sleep(resendPauses[i])
		if found := x.look(a.Ref); found.State == receipt.Succeeded {
			return x.deliver(&found)
		}
		if i == len(resendPauses)-1 || !a.mayResend() || time.Since(began) >= sendTime || !x.dispatch(a) {
			break
		}
		x.send(a)
	}
	var action receipt.Action
	if !x.needsResend(a) {
		action = x.settle(a, x.hasHungUp())
	}
	switch {
	case a.isAnswered():
		return outcome{reply: a.reply, status: chain.Proceed, ref: a.Ref}
	case action.State == receipt.Succeeded: // another gateway, or the reconciler, has learnt more
		return x.deliver(&action)
	case a.verdict.Status == receipt.Failed:
		out := x.unavailable("the provider could not be reached, so nothing was sent", errors.New(a.verdict.Reason))
		out.status, out.ref = chain.Proceed, a.Ref
		return out
	}
	return x.refuse(chain.Unknown, a.Ref, "unresolved", "this request may have taken effect"+text.Prefixed(": ", a.verdict.Reason)+
		"; do not send it in another form, but wait and send the same request again, or ask a person")
}

// needsResend reports whether only another send can show what came of a request, since
// nothing can look it up. Its attempt is then left pending, for a retry to take over.
func (x *exchange) needsResend(a *attempt) bool {
	return !x.call.Tagged && a.sends > 1 && a.isLost() && a.mayResend()
}

// isClear reports whether a request that has been authorized may be sent, by matching it once
// more. Another gateway may have claimed the same money in other words since the first time. Both
// actions are in the log before either is sent, so the later of the two sees the earlier, and
// gives way.
func (x *exchange) isClear(ref string) (bool, error) {
	like := x.like
	like.Claimed = ref
	precedents, err := x.engine.Precedents(x.ctx, like)
	return err == nil && !precedents.Crowded && x.match(&precedents).ruling == ownAction, err
}

// abandon fails an attempt that was never sent.
func (x *exchange) abandon(claim string) {
	x.record(claim, chain.Outcome{Status: receipt.Failed, Code: notSent})
}

func (x *exchange) send(a *attempt) {
	ctx, cancel := context.WithTimeout(x.ctx, min(sendTime, time.Until(a.deadline)))
	defer cancel()
	a.sends++
	ctx, traced := tracing.Start(ctx, "send")
	defer func() { traced.End(a.Ref, string(a.verdict.Status), a.verdict.Code) }()
	a.reply, a.verdict = x.call.Send(ctx, a.Answer, a.sends)
	if a.sends > 1 && a.verdict.Status == receipt.Failed { // that says nothing of the first send
		a.verdict.Status = receipt.Unknown
	}
}

// isAnswered reports whether the provider's reply tells the agent the truth. That
// includes a reply that accepts the request without finishing it.
func (a *attempt) isAnswered() bool {
	return a.reply != nil && (a.verdict.Status != receipt.Unknown ||
		a.reply.Status/100 == 2 && (a.verdict.ProviderID != "" || a.verdict.Exists || a.reply.Status == http.StatusAccepted))
}

// isLost reports whether the request may have taken effect with no reply to say so.
func (a *attempt) isLost() bool { return a.verdict.Status == receipt.Unknown && !a.isAnswered() }

// mayResend is false once the provider has said all that it will under this key.
func (a *attempt) mayResend() bool {
	if a.verdict.Exists || a.verdict.Code == reconcile.Stored500 {
		return false
	}
	return a.reply == nil || a.reply.Status/100 != 4 || a.reply.Status == http.StatusConflict || a.reply.Status == http.StatusTooManyRequests
}

// dispatch reports whether the request may be sent again. The log takes a dispatch
// only while the attempt is pending, and from then on no refusal of an earlier send,
// and no operator, can fail it. The request itself may hold secrets, and is not kept.
func (x *exchange) dispatch(a *attempt) bool {
	if x.call.Bytes == "" || x.call.KeyLife <= x.config.Lease || time.Until(a.deadline) <= 0 {
		return false
	}
	body, _ := json.Marshal(map[string]string{"request_digest": x.call.Bytes, "idempotency_key": a.IdempotencyKey, "claim": a.Claim})
	_, err := x.log.Append(x.ctx, receipt.Receipt{Kind: receipt.KindDispatch, Claim: a.Claim, Actor: Tool,
		Dispatch: &receipt.Dispatch{ID: a.IdempotencyKey, Digest: canon.Sum(body), Expires: a.Expires}}, body)
	return err == nil
}

// settle records the last verdict. A success is marked as unheard if the agent has hung up, so
// that the repeat window starts only when a retry is given it.
func (x *exchange) settle(a *attempt, unheard bool) receipt.Action {
	o := a.verdict.Outcome
	if o.Status == receipt.Succeeded && unheard {
		o.Code = rules.Unheard
	}
	if whole := x.call.Payment; a.payment != nil && a.payment.Amount != whole.Amount && o.Confirmed.Amount != "" {
		o.Confirmed.Amount = lessDrawn(o.Confirmed.Amount, whole.Amount, a.payment.Amount)
	}
	return x.record(a.Claim, o)
}

// record returns the action afterwards. If the log will not take the outcome, the
// action stays open, and the reconciler ends it.
func (x *exchange) record(claim string, o chain.Outcome) receipt.Action {
	o.Actor = Tool
	for try := 1; ; try++ {
		action, err := x.log.Settle(x.ctx, claim, o)
		if err == nil {
			return action
		}
		if try == settleTries {
			x.Server.Logger.Error("an outcome could not be recorded", "claim", claim, "status", o.Status, "provider_id", o.ProviderID, "error", err)
			return action
		}
		time.Sleep(resendPauses[try])
	}
}
