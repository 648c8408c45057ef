package engine

import (
	"context"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// An agent signs its claim for attempt 1, which needs no question to the log. If the log
// would authorize something else (a later attempt, a numbered repeat, or a reversal that
// was named by its provider id), it answers signAgain and says what, and records nothing.
const signAgain = "sign_again"

// name returns the log's first name, for which an agent signs.
func (l *Log) name(ctx context.Context) (string, error) {
	if name := l.firstName.Load(); name != nil {
		return *name, nil
	}
	key, err := l.Key(ctx)
	if err == nil {
		l.firstName.Store(&key.Name)
	}
	return key.Name, err
}

// sign signs a draft with the agent's key, if there is one and the draft is not yet signed.
func (l *Log) sign(ctx context.Context, draft *receipt.Receipt) error {
	if l.opts.AgentKey == nil || draft.AgentSignature != nil {
		return nil
	}
	name, err := l.name(ctx)
	if err != nil {
		return err
	}
	return draft.Sign(name, l.opts.AgentKey)
}

// claimSigned puts one claim to the backend, signed if the log has an agent's key.
func (l *Log) claimSigned(ctx context.Context, req *Request) (Answer, error) {
	if l.opts.AgentKey == nil || req.given.AgentSignature != nil {
		return l.backend.claim(ctx, req)
	}
	defer func() { req.given.AgentSignature = nil }()
	draft, quiet := req.draft, req.quiet
	// Another caller may fail an attempt between two tries, but not again and again.
	for try, attempt := 0, 1; try < 8; try++ {
		draft.Attempt, draft.AgentSignature = attempt, nil
		if err := l.sign(ctx, &draft); err != nil {
			return Answer{}, err
		}
		req.given.AgentSignature, req.quiet = draft.AgentSignature, quiet
		answer, err := l.backend.claim(ctx, req)
		if err != nil || answer.Code != signAgain {
			return answer, err
		}
		if !req.couldName(answer.ToSign) || answer.Attempt == attempt && answer.ToSign.Fingerprint() == draft.Intent.Fingerprint() {
			break
		}
		draft.Intent, attempt = answer.ToSign, answer.Attempt
	}
	return Answer{}, wire.Fault("bad_agent_signature", "the log does not take the agent's signature on this claim, or asks for one on another")
}

// couldName reports whether an intent is one that the request could stand for, so that
// the log cannot get the agent's signature on any other.
func (req *Request) couldName(asked *receipt.Intent) bool {
	if asked == nil {
		return false
	}
	own := *req.draft.Intent
	if req.reversesID != "" {
		own.Reverses = asked.Reverses
	}
	if req.window > 0 && asked.ID != own.ID {
		_, n := rules.SplitRepeat(*asked)
		own = *rules.NthRepeat(&own, n)
	}
	return own.Fingerprint() == asked.Fingerprint()
}

// toSign is the answer to a claim whose signature is not over the authorization r.
func toSign(r *receipt.Receipt) Answer {
	in := *r.Intent
	in.Payment = clone(in.Payment)
	return Answer{Status: rules.Denied, Code: signAgain, Attempt: r.Attempt, ToSign: &in,
		Reason: fmt.Sprintf("the agent's signature is not one on attempt %d at this action; sign that, and claim again", r.Attempt)}
}
