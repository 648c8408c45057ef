package chain

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// The pauses between the tries of a claim that waits.
const (
	firstPause   = 10 * time.Millisecond
	longestPause = time.Second
)

// unconfirmedMissing is the code of a retry that waits for [Options].Reconcile.
const unconfirmedMissing = "missing_unconfirmed"

// Claim asks leave to act. The error is nil only when the answer is [Proceed],
// so `if err == nil { pay() }` is safe. Any other answer comes with its [Status]
// as the error; an error with no status means that the log could not answer.
//
// After Proceed, act before Expires and then call [Log.Settle].
func (l *Log) Claim(ctx context.Context, in Intent) (Answer, error) {
	req, err := l.request(in)
	if err != nil {
		return Answer{}, err
	}
	return l.claim(ctx, req)
}

func (l *Log) request(in Intent) (*request, error) {
	in.Actor = cmp.Or(in.Actor, l.opts.Actor)
	return in.request()
}

func (l *Log) claim(ctx context.Context, req *request) (Answer, error) {
	giveUp, reconciled := time.Now().Add(req.given.Wait), l.opts.Reconcile == nil
	looked := reconciled // at this action itself, and not at one that paused it
	for pause := firstPause; ; {
		last := !time.Now().Before(giveUp)
		req.quiet, req.recheck = !last || !reconciled, !looked
		answer, err := l.backend.claim(ctx, req)
		blocker := cmp.Or(answer.BlockedBy, answer.Ref)
		switch {
		case err != nil:
			return Answer{}, err
		case !looked && answer.Code == unconfirmedMissing:
			if err := l.opts.Reconcile(ctx, l, answer.Ref); err != nil {
				answer.Reason = "it was found missing, but that cannot be confirmed now (" + err.Error() + "); try again later, or ask a person"
				return answer, answer.err()
			}
			looked = true
		case answer.Status == Proceed || answer.Status == Skip || !req.quiet:
			return answer, answer.err()
		case !reconciled && blocker != "" && (answer.Status == Pending || answer.Status == Unknown || answer.Code == "paused"):
			_ = l.opts.Reconcile(ctx, l, blocker) // the log gives the answer either way
			looked = looked || answer.BlockedBy == ""
		case !last && (answer.Status == Pending || answer.Code == "awaiting_approval"):
			select {
			case <-ctx.Done():
				return answer, errors.Join(answer.err(), ctx.Err())
			case <-time.After(min(pause, time.Until(giveUp))):
			}
			pause, reconciled = min(2*pause, longestPause), l.opts.Reconcile == nil
			looked = reconciled
			continue
		default:
			giveUp = time.Time{} // waiting will not help; ask once more, for the record
		}
		reconciled = true
	}
}

func (w *writer) claim(ctx context.Context, req *request) (answer Answer, err error) {
	err = w.submit(ctx, &req.draft, req.bodies, func(b *batch) (err error) {
		answer, err = b.claim(req)
		return err
	})
	if err != nil || answer.ResultDigest == "" {
		return answer, err
	}
	if !answer.ResultOmitted {
		if answer.Result, err = readBody(ctx, w, answer.Ref, answer.ResultDigest); err != nil || answer.Result != nil {
			return answer, err
		}
		if err = excuseResult(ctx, w, answer.Ref, answer.ResultDigest); err != nil {
			return answer, err
		}
	}
	answer.ResultOmitted = true
	answer.Reason += "; the log has only the digest of its result"
	return answer, nil
}

func (b *batch) claim(req *request) (Answer, error) {
	r := req.draft
	r.Time, r.Expires = b.now, b.now.Add(req.lease)
	ruling, err := b.state.Claim(&r)
	switch {
	case err != nil:
		return Answer{}, err
	case ruling.Repeat:
		return proceed(ruling.Action, req.fingerprint), nil
	case ruling.Writes == "":
		if !req.quiet || ruling.Answer == rules.Skip {
			b.notes = append(b.notes, newNote(req.note(ruling), req.fingerprint))
		}
		return newAnswer(ruling), nil
	case req.recheck && r.Attempt > 1 && ruling.Action.Code == string(receipt.Missing):
		// The payment may have landed since it was found missing, and its key may be gone.
		return Answer{Status: Unknown, Code: unconfirmedMissing, Ref: r.Ref, IdempotencyKey: ruling.Action.IdempotencyKey, Attempt: ruling.Action.Attempt}, nil
	}
	e, err := b.add(&r, req.bodies...)
	if err != nil {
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
	return proceed(&action, req.fingerprint), err
}
