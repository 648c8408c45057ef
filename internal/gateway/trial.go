package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// On a trial log the gateway changes nothing that the agent or the provider would see. It
// still claims and settles each request, so that the log counts what a real one would have
// stopped, and a real log that takes over knows what has been paid.

// watch sends a request as it came. Only a log that cannot answer stops it: a trial log
// that has been taken over is sealed, and nothing may run unknown to its successor.
func (x *exchange) watch() outcome {
	precedents, err := x.engine.Precedents(x.ctx, x.like)
	if err != nil {
		return x.unanswered(err)
	}
	m, in := x.match(&precedents), x.ownIntent(&precedents)
	if m.ruling == replay || m.ruling == identical {
		in = x.intentOf(&m.earlier.Action, "")
	}
	answer, err := x.log.Claim(x.ctx, in)
	if err != nil {
		return x.unanswered(err)
	}
	if answer.Would == "" && (m.ruling == wait || m.ruling == conflict) {
		_, _ = x.reclaim(&m.earlier.Action, "") // the log saw nothing to stop, so have it count a repeat of that
	}
	a := &attempt{Answer: answer, payment: in.Payment, deadline: time.Now().Add(x.config.Lease)}
	x.send(a)
	x.settle(a, x.hasHungUp())
	if a.reply == nil {
		panic(http.ErrAbortHandler) // as the provider did, so that the SDK does as it would
	}
	return outcome{reply: a.reply, status: chain.Proceed, ref: a.Ref}
}

// trialRail is a fileRail that refuses nothing and adds nothing.
type trialRail struct{ *fileRail }

// forTrial leaves a rail that is written in Go as it is.
func forTrial(r Rail) Rail {
	if f, ok := r.(*fileRail); ok {
		return trialRail{f}
	}
	return r
}

func (t trialRail) Read(ctx context.Context, r *http.Request, body []byte) (*Call, *rail.Reply, error) {
	req, err := t.file.Read(r, body, t.idPaths)
	if err == nil && req.Mode == rail.Login {
		return nil, t.file.LoginReply(t.Token(r)), nil
	}
	if err != nil || req.Mode != rail.Guard || t.client.Resolve(ctx, req) != nil {
		reply, err := t.client.Forward(ctx, r, body)
		return nil, reply, err
	}
	req.Tagged = false
	return &Call{Request: req, Send: func(ctx context.Context, answer chain.Answer, sends int) (*rail.Reply, rail.Verdict) {
		reply, err := t.client.Forward(ctx, r, body)
		prepared, unfit := req.Prepare(answer) // only to sort the reply
		if unfit != nil {
			return reply, rail.Verdict{Outcome: chain.Outcome{Status: receipt.Unknown, Reason: unfit.Error()}}
		}
		return reply, prepared.Sort(reply, err, sends)
	}}, nil, nil
}
