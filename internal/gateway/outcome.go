package gateway

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// An outcome is what an agent is told.
type outcome struct {
	reply  *rail.Reply
	status chain.Status // "" for a call that is not guarded
	ref    string
	code   string // of a refusal of the gateway's own
	// provisional says that the log may soon give a better answer, so ask it again.
	provisional bool
}

func (o outcome) write(w http.ResponseWriter) {
	if o.reply.Header == nil {
		o.reply.Header = http.Header{}
	}
	for name, value := range map[string]string{statusHeader: string(o.status), refHeader: o.ref} {
		if o.reply.Header.Del(name); value != "" {
			o.reply.Header.Set(name, value)
		}
	}
	o.reply.Write(w)
}

var refusals = map[chain.Status]rail.Refusal{
	chain.Pending: rail.Waiting, chain.Unknown: rail.Unknown, chain.Conflict: rail.Conflict, chain.Denied: rail.Denied,
}

// refuse puts the verdict and the action in the message too, since some SDKs show nothing else.
func (x *exchange) refuse(status chain.Status, ref, code, reason string) outcome {
	message := fmt.Sprintf("Counterfoil %s: %s", status, reason)
	if ref != "" {
		message += " (action " + ref + ")"
	}
	return outcome{reply: x.config.Rail.Refuse(refusals[status], code, message), status: status, ref: ref, code: code}
}

// conflict refuses a request that could repeat an earlier action. It claims the request
// under that action's id, so that the log signs a refusal where an auditor will look.
func (x *exchange) conflict(m match) outcome {
	in, e := x.intent, m.earlier
	// Do not claim where the log would not refuse: it would record the earlier action's very
	// intent as a replay, and it sees no conflict with another agent's id.
	if e.State == receipt.Succeeded && x.isOwn(&e.Action) && (in.Type != e.Intent.Type || in.Scope != e.Intent.Scope || x.argsDigest() != e.Intent.ArgsDigest) {
		in.ID = e.Intent.ID
		if answer, _ := x.log.Claim(x.ctx, in); answer.Status == chain.Proceed { // the earlier action has failed since it was read
			x.abandon(answer.Claim)
		}
	}
	return x.refuse(chain.Conflict, e.Ref, "conflict", m.reason)
}

// askAgain is the outcome of a call that was overtaken while it was being judged.
func (x *exchange) askAgain(ref string) outcome {
	out := x.refuse(chain.Pending, ref, "already_open", "a request like this one is under way; wait, and send the same request again")
	out.provisional = true
	return out
}

func (x *exchange) invalid(err error) outcome {
	return outcome{reply: x.config.Rail.Refuse(rail.Invalid, "bad_request", "Counterfoil sent nothing: "+err.Error()),
		status: chain.Denied, code: "bad_request"}
}

// unavailable keeps the cause from the agent: it may name files, hosts and other agents' actions.
func (x *exchange) unavailable(what string, err error) outcome {
	x.Server.Logger.Error(what, "error", err)
	return outcome{reply: x.config.Rail.Refuse(rail.Unavailable, api.Unavailable, "Counterfoil: "+what+"; wait, and send the same request again"),
		status: chain.Pending}
}

// unanswered is the outcome of an error from the log.
func (x *exchange) unanswered(err error) outcome {
	if e, ok := errors.AsType[*receipt.Error](err); ok && (e.Code == "bad_receipt" || e.Code == "too_large") {
		return x.invalid(err)
	} else if ok && e.Code == "sealed" {
		out := x.unavailable("the log has moved", err)
		out.reply = x.config.Rail.Refuse(rail.Unavailable, api.Unavailable, "Counterfoil: the log has moved, so nothing was sent; point the gateway at the new one")
		return out
	}
	return x.unavailable("the log could not answer, so nothing was sent", err)
}
