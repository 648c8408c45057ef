package gateway

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// holdTime is how long a request is held while another is under way. SDKs wait for 30 seconds or more.
	holdTime = 10 * time.Second
	// readTime bounds a request to the provider that moves no money.
	readTime = 30 * time.Second
	// The pause between two questions to the log doubles from the first to the longest.
	firstPause   = 5 * time.Millisecond
	longestPause = 250 * time.Millisecond
	// notSent is the code of an attempt that the gateway gave up before sending.
	notSent = "not_sent"
)

// An exchange is one request of an agent, on its way to a reply.
type exchange struct {
	*Gateway
	// ctx outlasts the agent's connection: what has begun is finished and recorded.
	ctx     context.Context
	request *http.Request
	body    []byte
	caller  service.Caller

	call   *Call
	intent chain.Intent
	like   engine.Likeness
	// mayNotReverse says that the request would refund a payment that this token has no right to.
	mayNotReverse bool

	began  time.Time
	looked map[string]time.Time // when it last asked the provider about an action
	races  int                  // how often the log's answer was not the one foreseen
}

// run judges the request until the answer is final, or it has been held long enough.
func (x *exchange) run() outcome {
	if out, ok := x.read(); !ok {
		return out
	}
	x.warnOfNoID()
	if x.config.Trial {
		return x.watch()
	}
	x.began = time.Now()
	for pause, stale := firstPause, false; ; {
		precedents, err := x.engine.Precedents(x.ctx, x.like)
		if err != nil {
			return x.unanswered(err)
		}
		m := x.match(&precedents)
		if m.ruling == ownAction && stale {
			// The action that it waited for may have changed the amount that is left.
			if out, ok := x.read(); !ok {
				return out
			}
			stale = false
			continue
		}
		out := x.obey(m, &precedents)
		if !out.provisional || !x.hold(pause/2+rand.N(pause)) { // the jitter keeps racing requests apart
			return out
		}
		pause, stale = min(2*pause, longestPause), true
	}
}

// read works out what the request means. If ok is false, out is its reply.
func (x *exchange) read() (out outcome, ok bool) {
	ctx, cancel := context.WithTimeout(x.ctx, readTime)
	defer cancel()
	call, reply, err := x.config.Rail.Read(ctx, x.request, x.body)
	if call != nil && call.Price != nil {
		err = call.Price(ctx, x.log, x.caller.Agent)
	}
	if err != nil {
		return x.unread(err), false
	} else if call == nil {
		return outcome{reply: reply}, false
	}
	x.call = call
	if err := x.describe(); err != nil {
		return x.unanswered(err), false
	}
	return out, true
}

// warnOfNoID shows an --id that was forgotten or misspelt, once for each type of action.
// A capture or the like needs no id, since its object names it.
func (x *exchange) warnOfNoID() {
	c := x.call
	if c.ID != "" || c.Payment == nil || c.Object != "" && len(c.Reverses) == 0 {
		return
	}
	if _, done := x.warned.LoadOrStore(c.Type, true); !done {
		x.Server.Logger.Warn("a payment has no business id, so a retry with another amount or party would be paid again; "+
			"check --id, or send the header Counterfoil-Id", "action_type", c.Type, "caller", x.caller.Name)
	}
}

func (x *exchange) obey(m match, precedents *engine.Precedents) outcome {
	switch m.ruling {
	case replay, identical:
		if m.earlier.State != receipt.Succeeded {
			return x.await(m.earlier, true)
		}
		return x.replay(&m.earlier.Action, m.ruling == identical)
	case wait:
		return x.await(m.earlier, false)
	case conflict:
		return x.conflict(m)
	case unpriced:
		return x.refuse(chain.Denied, "", "unpriced", "the amount of this request cannot be known beforehand, "+
			"and this agent's payments are under a mandate; state the amount, or ask a person")
	}
	if m.ruling == ownAction && x.mayNotReverse {
		return x.refuse(chain.Denied, "", "may_not_reverse",
			"that payment is another agent's; ask a person, who can give this token leave to reverse it")
	}
	return x.claim(precedents, m.ruling == usedID)
}

// claim asks for the request's own action. Where a conflict is expected it still claims, so that
// the log records the refusal.
func (x *exchange) claim(precedents *engine.Precedents, conflictExpected bool) outcome {
	// A service does not call this gateway's Recheck, and may have no provider of its own.
	if e := precedents.Named; e != nil && isFoundMissing(&e.Action) {
		if err := x.config.Reconciler.OnClaim(x.ctx, x.log, e.Ref); err != nil {
			return x.refuse(chain.Unknown, e.Ref, "missing_unconfirmed",
				"an earlier request with this id was found missing, but that cannot be confirmed now; try again later, or ask a person")
		}
	}
	in, claimed := x.ownIntent(precedents), time.Now()
	answer, err := x.log.Claim(x.ctx, in)
	if answer.Code == "no_mandate" && x.isDrawn() { // every action needs a mandate, and the agent's are for payments
		in.Payment = x.paymentOf("0")
		answer, err = x.log.Claim(x.ctx, in)
	}
	ref := cmp.Or(answer.Ref, answer.BlockedBy)
	switch answer.Status {
	case "":
		return x.unanswered(err)
	case chain.Proceed:
		return x.proceed(&attempt{Answer: answer, payment: in.Payment, deadline: claimed.Add(in.Lease)})
	case chain.Skip:
		return x.askAgain(ref)
	}
	if e := precedents.Named; conflictExpected && e.State == receipt.Succeeded && isGateways(&e.Action) {
		answer.Reason += text.Prefixed(". That action was done as ", e.ProviderID)
	}
	out := x.refuse(answer.Status, ref, answer.Code, answer.Reason+text.Prefixed("; its request is ", answer.Request))
	x.races++
	switch {
	case answer.Status == chain.Denied:
		out.provisional = answer.BlockedBy != "" && answer.Code == "paused" && x.lookOnce(answer.BlockedBy)
	case answer.Status == chain.Pending:
		out.provisional = true
	case !conflictExpected:
		out.provisional = x.races == 1
	}
	return out
}

// hold sleeps, and reports whether the request should then be judged again.
func (x *exchange) hold(pause time.Duration) bool {
	if x.isOverdue() {
		return false
	}
	select {
	case <-time.After(pause):
		return true
	case <-x.request.Context().Done():
	case <-x.stopping:
	}
	return false
}

func (x *exchange) isOverdue() bool { return time.Since(x.began) >= holdTime }

func (x *exchange) hasHungUp() bool { return x.request.Context().Err() != nil }
