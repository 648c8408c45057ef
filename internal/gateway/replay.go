package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// showTime is how long a provider may take to show what it has made.
const showTime = time.Minute

// replay answers the retry of a success.
func (x *exchange) replay(a *receipt.Action, identical bool) outcome {
	switch {
	case !identical:
		return x.give(a, "")
	case !x.config.RefuseIdentical:
		return x.give(a, rules.IdenticalStep)
	}
	return x.refuseIdentical(a, x.sameMoney(a))
}

// refuseIdentical answers with a conflict where --identical refuse forbids the replay. No caller
// will ever be given that success, so the refusal starts the repeat window in its place.
func (x *exchange) refuseIdentical(a *receipt.Action, reason string) outcome {
	if !x.hasHungUp() {
		_, _ = x.reclaim(a, "") // after an error the window has not started, which is the safe side
	}
	return x.refuse(chain.Conflict, a.Ref, "conflict", reason)
}

// undoing says what has become of a success that no longer stands, or returns "".
// current is the provider's reply to a read of it, if there is one.
func (x *exchange) undoing(a *receipt.Action, current *rail.Reply) (string, error) {
	if status := x.call.Ended(current); status != "" {
		return "now has the status " + status, nil
	}
	_, back, err := engine.Reversals(a, func(ref string) (receipt.Action, error) { return x.log.Action(x.ctx, ref) })
	if err != nil || back.Sign() == 0 || back.Cmp(money.Int(rules.Spent(a))) < 0 {
		return "", err
	}
	return "has since been given back in full", nil
}

// deliver gives the agent the success of its own request, whose reply was lost.
func (x *exchange) deliver(a *receipt.Action) outcome {
	out := x.give(a, "")
	if out.status == chain.Skip {
		out.status = chain.Proceed
	}
	return out
}

// give returns an ordinary reply of the provider. It is fetched afresh, since a stored
// status goes stale and a stored reply has no secrets. Only once there is something to
// give is the replay recorded, because that may start the window.
func (x *exchange) give(a *receipt.Action, step string) outcome {
	ctx, cancel := context.WithTimeout(x.ctx, lookTime)
	defer cancel()
	reply, err := x.call.Fetch(ctx, a.ProviderID)
	fresh := err == nil && reply.Status/100 == 2
	if gone, ok := errors.AsType[*rail.ReplyError](err); ok && gone.Absent {
		return x.refuseAbsent(a)
	}
	stored := a.ResultDigest != "" && !a.ResultOmitted
	if x.hasHungUp() || !fresh && !stored && !errors.Is(err, errors.ErrUnsupported) {
		return x.refuseUnfetched(a)
	}
	// Whoever asks again for what they have undone most likely wants a new one, and would take a replay for that.
	if step == rules.IdenticalStep {
		if undone, err := x.undoing(a, reply); err != nil {
			return x.unanswered(err)
		} else if undone != "" {
			return x.refuseIdentical(a, "this could be a repeat of "+cmp.Or(a.ProviderID, "an earlier request")+", which "+undone+
				"; nothing was sent. If this is meant to take its place, ask a person")
		}
	}
	answer, err := x.reclaim(a, step)
	switch {
	case answer.Status == "":
		return x.unanswered(err)
	case answer.Status != chain.Skip:
		return x.askAgain(a.Ref)
	case !fresh && x.call.Replay != nil:
		reply = x.call.Replay(&answer)
	case !fresh:
		reply = storedReply(&answer)
	}
	return outcome{reply: reply, status: chain.Skip, ref: a.Ref}
}

func (x *exchange) refuseUnfetched(a *receipt.Action) outcome {
	return x.refuse(chain.Pending, a.Ref, "already_succeeded", "this request is already done"+text.Prefixed(", as ", a.ProviderID)+
		", but the provider's reply cannot be fetched now; wait, and send the same request again")
}

// refuseAbsent answers the retry of a success that the provider says it does not have.
// The stored reply would pass off a payment made with a test key as one made with the live key.
func (x *exchange) refuseAbsent(a *receipt.Action) outcome {
	if x.engine.Now().Sub(a.Updated) < showTime {
		return x.refuseUnfetched(a)
	}
	return x.refuseIdentical(a, "this request was done as "+a.ProviderID+", which the provider does not show; it may have been deleted, "+
		"or made with another key, such as a test key. Nothing was sent; do not send it in another form, but ask a person")
}

// storedReply has only the provider's id if the reconciler found the success, or it was erased.
func storedReply(answer *chain.Answer) *rail.Reply {
	body := answer.Result
	if body == nil {
		body, _ = json.Marshal(map[string]string{"id": answer.ProviderID})
	}
	return &rail.Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

// reclaim claims an earlier action's own intent, so that the log records the retry.
func (x *exchange) reclaim(a *receipt.Action, step string) (chain.Answer, error) {
	answer, err := x.log.Claim(x.ctx, x.intentOf(a, step))
	if answer.Status == chain.Proceed { // it has failed just now, or this is a trial; either way nothing is sent under it
		x.abandon(answer.Claim)
	}
	return answer, err
}

func (x *exchange) intentOf(a *receipt.Action, step string) chain.Intent {
	in := &a.Intent
	return chain.Intent{Agent: in.Agent, Type: in.Type, Scope: in.Scope, ID: in.ID, ArgsDigest: in.ArgsDigest,
		Payment: in.Payment, Reverses: in.Reverses, Tagged: a.Tagged, Actor: x.intent.Actor,
		Context: receipt.Context{Task: x.intent.Context.Task, Tool: Tool, Operation: x.call.Place, Step: step}}
}
