package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/tracing"
	"github.com/counterfoil/counterfoil/receipt"
)

// The pauses between the tries of a claim that waits.
const (
	firstPause   = 10 * time.Millisecond
	longestPause = time.Second
)

// Ask puts a claim to the log, and again while it should wait or a provider has
// been asked. A nil error says only that there is an answer, not that it is PROCEED.
func (l *Log) Ask(ctx context.Context, req *Request) (final Answer, _ error) {
	ctx, traced := tracing.Start(ctx, "claim")
	defer func() { traced.End(final.Ref, final.Status, final.Code) }()
	giveUp, reconciled := time.Now().Add(req.given.Wait), l.reconcile == nil
	// looked says that the provider was asked about this very action, and not only
	// about another that paused it.
	looked := reconciled
	var note string // why no provider was asked
	for pause := firstPause; ; {
		if req.window > 0 {
			req.window = min(req.given.RepeatAfter+max(l.Now().Sub(req.began), 0), maxWindow)
		}
		last := !time.Now().Before(giveUp)
		req.quiet, req.recheck = !last || !reconciled, !looked
		answer, err := l.claimSigned(ctx, req)
		blocker := cmp.Or(answer.BlockedBy, answer.Ref)
		switch {
		case err != nil:
			return Answer{}, err
		case !looked && answer.Code == unconfirmedMissing:
			if refusal, refused, err := l.confirmFailures(ctx, req.draft.Intent, answer); refused || err != nil {
				return refusal, err
			}
			looked = true
		case answer.Status == rules.Proceed || answer.Status == rules.Skip || answer.Code == signAgain:
			return answer, nil
		case !req.quiet:
			answer.Reason += note
			return answer, nil
		case !reconciled && blocker != "" && (answer.Status == rules.Pending || answer.Status == rules.Unknown || answer.Code == "paused"):
			note = unasked(l.reconcile(ctx, l, blocker)) // the log gives the answer either way
			looked = looked || answer.BlockedBy == ""
		case !last && (answer.Status == rules.Pending || answer.Code == "awaiting_approval"):
			select {
			case <-ctx.Done():
				return answer, ctx.Err()
			case <-time.After(min(pause, time.Until(giveUp))):
			}
			pause, reconciled = min(2*pause, longestPause), l.reconcile == nil
			looked = reconciled
			continue
		default:
			giveUp = time.Time{} // waiting will not help; ask once more, for the record
		}
		reconciled = true
	}
}

func (w *writer) claim(ctx context.Context, req *Request) (answer Answer, err error) {
	if req.reversesID != "" || req.window > 0 {
		v, err := w.view(ctx, w.opts.now())
		if err == nil {
			req, err = req.resolve(v)
		}
		if err != nil {
			return Answer{}, err
		}
	}
	j := newJob(&req.draft, req.bodies, func(b *batch) (err error) {
		answer, err = b.claim(req)
		return err
	})
	j.caller = ctx
	if err := w.await(ctx, j); err != nil {
		return Answer{}, err
	}
	if len(answer.ReversedBy) > 0 {
		v, err := w.view(ctx, w.opts.now())
		if err == nil {
			err = v.addReversals(&answer)
		}
		if err != nil {
			return Answer{}, err
		}
	}
	if answer.ResultDigest != "" {
		err = w.addResult(ctx, &answer)
	}
	return answer, err
}

// addResult gives a replay its result, or says why the log has none.
func (w *writer) addResult(ctx context.Context, answer *Answer) (err error) {
	if !answer.ResultOmitted {
		if answer.Result, err = readBody(ctx, w, answer.Ref, answer.ResultDigest); err != nil || answer.Result != nil {
			return err
		}
		if err = excuseResult(ctx, w, answer.Ref, answer.ResultDigest); err != nil {
			return err
		}
	}
	answer.ResultOmitted = true
	answer.Reason += "; the log has only the digest of its result"
	return nil
}

func (b *batch) claim(req *Request) (Answer, error) {
	req, err := req.asLogged(b.state)
	if err != nil {
		return Answer{}, err
	}
	r := req.draft
	r.Time, r.Expires, r.AgentSignature = b.now, b.now.Add(req.lease), clone(req.given.AgentSignature)
	if r.AgentSignature != nil && r.AgentSignature.Log != b.state.Head.FirstName {
		return Answer{}, wire.Fault("bad_agent_signature", "the agent signed for the log %.80q, and this is %q", r.AgentSignature.Log, b.state.Head.FirstName)
	}
	ruling, err := b.state.ClaimInTeam(&r, req.window)
	switch {
	case err != nil:
		return Answer{}, err
	case ruling.Repeat:
		return proceed(ruling.Action, req.fingerprint), nil
	case ruling.Writes == "":
		if !req.quiet || ruling.Answer == rules.Skip {
			b.repeats = append(b.repeats, newCounter(req.refusal(ruling), req.fingerprint))
		}
		return newAnswer(ruling), nil
	case r.Kind != receipt.KindRequest && !b.state.Head.Trial:
		if answer, held, err := b.unconfirmed(req, &r, ruling.Action); held || err != nil {
			return answer, err
		}
	}
	if r.Kind == receipt.KindRerun {
		return b.rerun(&r, req, ruling)
	}
	e, err := b.add(&r, req.bodies...)
	if wire.Code(err) == "bad_agent_signature" {
		return toSign(&r), nil
	} else if err != nil {
		return Answer{}, err
	}
	if r.Kind == receipt.KindRequest {
		ruling.Request = e.ID
		return newAnswer(ruling), nil
	}
	action, err := b.state.Action(r.Ref, b.now)
	if ruling.Action = &action; r.Kind == receipt.KindPresumption {
		return newAnswer(ruling), err
	}
	return letThrough(proceed(&action, req.fingerprint), ruling), err
}
