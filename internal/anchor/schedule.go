package anchor

import (
	"context"
	"errors"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	firstPoll   = 100 * time.Millisecond
	longestPoll = 15 * time.Second
	firstRetry  = 5 * time.Second
)

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Await is Send, repeated while its transaction is not final, for up to wait.
// It calls waiting, if set, with each such answer.
func Await(ctx context.Context, access Access, t Target, wait time.Duration, waiting func(error)) (receipt.Receipt, error) {
	began := time.Now()
	for pause := firstPoll; ; pause = min(2*pause, longestPoll) {
		r, err := t.Send(ctx, access)
		left := wait - time.Since(began)
		if !errors.Is(err, ErrNotFinal) || left <= 0 {
			return r, err
		}
		if waiting != nil {
			waiting(err)
		}
		if !sleep(ctx, min(pause, left)) {
			return r, errors.Join(err, ctx.Err())
		}
	}
}

// A Schedule keeps a log anchored with one target.
type Schedule struct {
	Log    *chain.Log
	Target Target
	Every  time.Duration
	// Failed is called after each failed try, with the pause before the next.
	Failed func(err error, retry time.Duration)

	sleep func(context.Context, time.Duration) bool
}

// Run returns when ctx ends.
func (s Schedule) Run(ctx context.Context) {
	if s.sleep == nil {
		s.sleep = sleep
	}
	// A restart keeps to the schedule, so that a crash loop costs no fees.
	var pause time.Duration
	if at, err := StandingWith(ctx, s.Log, s.Target); err == nil && at.Last.Size > 0 {
		pause = min(s.Every, s.Every-(*engine.Log)(s.Log).Now().Sub(at.Last.Time))
	}
	for retry := firstRetry; s.sleep(ctx, max(pause, 0)); {
		switch err := s.round(ctx); {
		case ctx.Err() != nil:
			return
		case err == nil:
			pause, retry = s.Every, firstRetry
		case errors.Is(err, ErrNotFinal):
			pause, retry = min(longestPoll, s.Every), firstRetry
		case errors.Is(err, errSpent):
			pause = s.Every
			s.Failed(err, pause)
		default:
			pause, retry = min(retry, s.Every), min(2*retry, s.Every)
			s.Failed(err, pause)
		}
	}
}

func (s Schedule) round(ctx context.Context) error {
	// An EVM target is always called: it may have a transaction to finish, and checks Due itself.
	if s.Target.Type() != attest.TypeEVM {
		if at, err := StandingWith(ctx, s.Log, s.Target); err != nil || !at.Due {
			return err
		}
	}
	_, err := s.Target.Send(ctx, Held(s.Log))
	return err
}
