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
		select {
		case <-ctx.Done():
			return r, errors.Join(err, ctx.Err())
		case <-time.After(min(pause, left)):
		}
	}
}

// A Schedule keeps a log anchored with one target.
type Schedule struct {
	Target Target
	Every  time.Duration

	next  time.Time // nothing is sent before then
	retry time.Duration
}

// Round anchors the log if its time has come. It returns when it next has work to do, or
// the zero time if it has none until the log grows. After an error, that is the next try.
func (s *Schedule) Round(ctx context.Context, log *chain.Log) (next time.Time, err error) {
	now := (*engine.Log)(log).Now
	if s.next.IsZero() {
		// A restart keeps to the schedule, so that a crash loop costs no fees.
		s.next, s.retry = now(), firstRetry
		if at, err := StandingWith(ctx, log, s.Target); err == nil && at.Last.Size > 0 {
			s.next = s.next.Add(min(s.Every, s.Every-s.next.Sub(at.Last.Time)))
		}
	}
	if !now().Before(s.next) {
		if err = s.send(ctx, log); ctx.Err() != nil {
			return s.next, nil
		}
		if s.next = now().Add(s.pauseAfter(err)); errors.Is(err, ErrNotFinal) {
			return s.next, nil
		} else if err != nil {
			return s.next, err
		}
	}
	if at, err := StandingWith(ctx, log, s.Target); err == nil && !at.Due {
		return time.Time{}, nil
	}
	return s.next, nil
}

func (s *Schedule) pauseAfter(err error) (pause time.Duration) {
	switch {
	case err == nil:
		pause, s.retry = s.Every, firstRetry
	case errors.Is(err, ErrNotFinal):
		pause, s.retry = min(longestPoll, s.Every), firstRetry
	case errors.Is(err, errSpent):
		pause = s.Every
	default:
		pause, s.retry = min(s.retry, s.Every), min(2*s.retry, s.Every)
	}
	return pause
}

func (s *Schedule) send(ctx context.Context, log *chain.Log) error {
	// An EVM target is always called: it may have a transaction to finish, and checks Due itself.
	if s.Target.Type() != attest.TypeEVM {
		if at, err := StandingWith(ctx, log, s.Target); err != nil || !at.Due {
			return err
		}
	}
	_, err := s.Target.Send(ctx, Held(log))
	return err
}
