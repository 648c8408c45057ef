package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// settleTries and settlePause bound how long Do tries to record an outcome.
const (
	settleTries = 4
	settlePause = 50 * time.Millisecond
)

// Do runs fn at most once for an intent, whatever crashes, retries or races.
// A nil error means that the action has succeeded: just now if the answer's
// Status is [Proceed], or earlier if it is [Skip]. Either way it holds the result.
//
// fn gets the idempotency key to send, and a context that ends with the lease.
// If it is sure that nothing took effect, it wraps its error in [Failed] or
// [Declined], and the next call proceeds. Any other error, or a panic, is an
// unknown outcome: the error matches [Unknown], and so does every retry's until
// the action is resolved. The outcome is recorded even if ctx has ended.
//
// Identical calls on one Log wait for the first, and share what comes of it.
func (l *Log) Do(ctx context.Context, in Intent, fn func(context.Context, Answer) (Outcome, error)) (Answer, error) {
	req, err := l.engine().Prepare(api.Intent(in))
	if err != nil {
		return Answer{}, err
	}
	flight, err := l.engine().Lead(ctx, req)
	if errors.Is(err, engine.ErrOwnFlight) {
		return Answer{Status: Pending, Code: "already_open", Reason: rules.ReasonUnderWay}, fmt.Errorf("%w: Do was called inside the same action", Pending)
	} else if err != nil {
		return Answer{}, err
	}
	defer flight.End(nil)

	given, err := l.engine().Ask(ctx, req)
	answer, err := verdict(&given, err)
	if answer.Status == Skip {
		return answer, nil
	} else if err != nil {
		return answer, err
	}
	// Past the lease the waiters need wait no more: the log will say unknown.
	defer time.AfterFunc(req.Lease(), func() { flight.End(nil) }).Stop()
	answer, err = l.attempt(flight.Within(ctx), req, given, fn)
	if err != nil && ctx.Err() == nil && answer.Status == Proceed && answer.Settled.IsZero() {
		flight.End(err)
	}
	return answer, err
}

// attempt runs fn under an authorization, and records what came of it.
func (l *Log) attempt(ctx context.Context, req *engine.Request, given engine.Answer, fn func(context.Context, Answer) (Outcome, error)) (out Answer, err error) {
	outcome, fnErr := Outcome{}, errors.New("the function ended its goroutine")
	defer func() {
		if p := recover(); p != nil {
			fnErr = fmt.Errorf("panic: %v\n\n%s", p, debug.Stack())
		}
		outcome.Actor = cmp.Or(outcome.Actor, req.Actor())
		out, err = l.conclude(context.WithoutCancel(ctx), given, outcome, fnErr)
	}()
	lease, cancel := context.WithTimeout(ctx, min(req.Lease(), given.Expires.Sub(l.engine().Now())))
	defer cancel()
	if lease.Err() != nil {
		fnErr = Failed(fmt.Errorf("not started: %w", lease.Err()))
		return out, err
	}
	outcome, fnErr = fn(lease, answerOf(&given))
	return out, err
}

func (l *Log) conclude(ctx context.Context, given engine.Answer, o Outcome, fnErr error) (Answer, error) {
	switch o.Status = cmp.Or(o.Status, receipt.Succeeded); {
	case fnErr != nil:
		o.Status, o.Reason = statusOf(fnErr), cmp.Or(o.Reason, fnErr.Error())
	case o.Status != receipt.Succeeded:
		fnErr = fmt.Errorf("the outcome is %s", o.Status)
	}
	action, err := l.record(ctx, given.Claim, o)
	given.Result = o.Result
	answer := answerOf(&given)
	switch {
	case action.State == receipt.Succeeded && o.Status != receipt.Failed && o.Status != receipt.Declined:
		given.SetEffect(&action)
		answer = answerOf(&given)
		fnErr = errors.Join(fnErr, err)
	case action.State == receipt.Failed:
		fnErr = errors.Join(fnErr, err)
	default:
		answer.Status, answer.Code = Unknown, "unresolved"
		answer.Reason = "the action may have taken effect; do not send it again, but wait or ask a person"
		if action.State == receipt.Disputed {
			answer.Reason = rules.ReasonDisputed
		}
		fnErr = errors.Join(answer.err(), fnErr, err)
	}
	if fnErr == nil {
		return answer, nil
	}
	// What was definite for this action is not so for one that encloses it.
	return answer, &marked{receipt.Unknown, fnErr}
}

// record tries hard, because an outcome that is lost needs a person.
func (l *Log) record(ctx context.Context, claim string, o Outcome) (action receipt.Action, err error) {
	for try := range settleTries {
		time.Sleep(time.Duration(try) * settlePause)
		if action, err = l.Settle(ctx, claim, o); err == nil {
			return action, nil
		}
		if wire.Code(err) != "" { // the details are at fault, and the status may still stand
			action, _ = l.Settle(ctx, claim, Outcome{Status: o.Status, Result: o.Result, Reason: err.Error(), Actor: o.Actor})
			return action, fmt.Errorf("the outcome's details were not recorded: %w", err)
		}
	}
	return action, fmt.Errorf("the outcome was not recorded: %w", err)
}

// Failed marks an error as a definite failure, for [Log.Do]: no request of this
// attempt took effect. The next attempt keeps the idempotency key. A timeout, a
// reset or a 5xx is not definite. Failed(nil) is nil.
func Failed(err error) error { return mark(receipt.Failed, err) }

// Declined marks an error as a failure that the provider stored under the
// idempotency key and would replay, such as a card decline. Only this gives the
// next attempt a new key. Declined(nil) is nil.
func Declined(err error) error { return mark(receipt.Declined, err) }

type marked struct {
	status receipt.Status
	error
}

func mark(status receipt.Status, err error) error {
	if err == nil {
		return nil
	}
	return &marked{status, err}
}

func (m *marked) Unwrap() error { return m.error }

// statusOf takes the outermost mark. It does not look inside errors that were
// joined: one definite failure says nothing of the others.
func statusOf(err error) receipt.Status {
	for ; err != nil; err = errors.Unwrap(err) {
		if m, ok := err.(*marked); ok { //nolint:errorlint // errors.As would look inside a join
			return m.status
		}
	}
	return receipt.Unknown
}
