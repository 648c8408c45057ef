package gateway

import (
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// Nothing says whether the gateway that holds a pending action is slow or dead.
const (
	// lookAfter is how long it has before the provider is asked, and between two such looks.
	lookAfter = time.Second
	// takeOverAfter is how long it has before a retry sends for it.
	takeOverAfter = 4 * time.Second
)

// await answers a request that has met an open action. Same says that it is that action's retry.
func (x *exchange) await(e *engine.Precedent, same bool) outcome {
	var out outcome
	switch e.State {
	case receipt.Pending:
		out = x.awaitPending(e, same)
	case receipt.Disputed:
		out = x.refuse(chain.Unknown, e.Ref, "unresolved", rules.ReasonDisputed)
	default:
		what := "an earlier request for the same parties"
		if same {
			what = "this request was sent before, and"
		}
		out = x.refuse(chain.Unknown, e.Ref, "unresolved",
			what+" may have taken effect; nothing was sent now, so wait and send the same request again, or ask a person")
		out.provisional = x.lookOnce(e.Ref)
	}
	if !same || out.provisional || out.status == chain.Proceed || x.hasHungUp() {
		return out
	}
	// Claim, so that the log records the retry. If the answer is a replay, the agent must be given
	// it too, since that starts the repeat window.
	if answer, _ := x.reclaim(&e.Action, ""); answer.Status == chain.Skip {
		if done, err := x.log.Action(x.ctx, e.Ref); err == nil {
			return x.give(&done, "")
		}
	}
	return out
}

func (x *exchange) awaitPending(e *engine.Precedent, same bool) outcome {
	out := x.askAgain(e.Ref)
	out.provisional = !x.isOverdue()
	age := max(x.engine.Now().Sub(e.Updated), time.Since(x.began))
	if _, here := x.sending.Load(e.Ref); here || !out.provisional || age < lookAfter || time.Since(x.looked[e.Ref]) < lookAfter {
		return out
	}
	if found := x.look(e.Ref); same && age >= takeOverAfter && found.State == receipt.Pending {
		if taken, ok := x.takeOver(&found); ok {
			return taken
		}
	}
	return out
}

// takeOver sends a pending attempt that another process has left, if this request has
// its very bytes. Should that process be alive after all, the key makes the two sends one.
// If ok is false, the log has the answer, or will have.
func (x *exchange) takeOver(action *receipt.Action) (_ outcome, ok bool) {
	a := &attempt{payment: action.Intent.Payment, sends: 1, deadline: time.Now().Add(action.Expires.Sub(x.engine.Now())),
		Answer: chain.Answer{Status: chain.Proceed, Ref: action.Ref, Claim: action.Claim, Attempt: action.Attempt, Expires: action.Expires,
			IdempotencyKey: action.IdempotencyKey, FirstKey: receipt.IdempotencyKey(action.Intent.Fingerprint(), 0), Amount: action.Amount()}}
	if _, here := x.sending.LoadOrStore(a.Ref, a); here {
		return outcome{}, false
	}
	defer x.sending.CompareAndDelete(a.Ref, a)
	history, _ := x.log.Receipts(x.ctx, a.Ref) // after an error, nothing shows that the bytes are the same
	if !slices.ContainsFunc(history, func(r receipt.Receipt) bool { return r.Attempt == a.Attempt && r.Context.Step == stepOf(x.call) }) {
		return outcome{}, false
	}
	// The other process may have stopped between its claim and its isClear, so make that check
	// here.
	if clear, _ := x.isClear(a.Ref); !clear || !x.dispatch(a) {
		return outcome{}, false
	}
	if x.send(a); a.isLost() && a.verdict.Code != reconcile.Stored500 && !a.verdict.Exists {
		return outcome{}, false // it stays pending, so that a later retry can send it
	}
	x.settle(a, true)
	delete(x.looked, a.Ref) // the reply may have named what to look for
	return outcome{reply: a.reply, status: chain.Proceed, ref: a.Ref}, a.isAnswered() && a.verdict.Status != receipt.Succeeded
}
