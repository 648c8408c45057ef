package chain

import (
	"cmp"
	"context"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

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
	answer, err := l.backend.claim(ctx, req)
	if err != nil {
		return Answer{}, err
	}
	return answer, answer.err()
}

func (w *writer) claim(ctx context.Context, req *request) (answer Answer, err error) {
	err = w.submit(ctx, func(b *batch) (err error) {
		answer, err = b.claim(req)
		return err
	})
	if err != nil || answer.ResultDigest == "" {
		return answer, err
	}
	if answer.ResultOmitted {
		answer.Reason += "; its result was not kept, only the digest"
		return answer, nil
	}
	if answer.Result, err = readBody(ctx, w, answer.Ref, answer.ResultDigest); err == nil && answer.Result == nil {
		err = fmt.Errorf("%w: action %s is already done, but its result is gone", ErrDamaged, answer.Ref)
	}
	return answer, err
}

func (b *batch) claim(req *request) (Answer, error) {
	r := req.draft
	r.Time, r.Expires = b.now, b.now.Add(req.lease)
	ruling, err := b.state.Claim(&r)
	switch {
	case err != nil:
		return Answer{}, err
	case ruling.Repeat:
		return proceed(ruling.Action), nil
	case ruling.Answer != rules.Proceed:
		b.notes = append(b.notes, newNote(req.note(ruling), req.fingerprint))
		return newAnswer(ruling), nil
	}
	e, err := b.add(&r, req.bodies...)
	if err != nil {
		return Answer{}, err
	}
	return proceed(&receipt.Action{Ref: r.Ref, IdempotencyKey: r.IdempotencyKey, Claim: e.ID, Attempt: r.Attempt, Expires: r.Expires}), nil
}
