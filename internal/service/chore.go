package service

import (
	"context"
	"time"
)

// A chore is work that a log needs whether or not anybody calls it.
type chore struct {
	every time.Duration
	round func(context.Context) (next time.Time)
}

// Every runs round at once, and then at each interval while the log is open. It must do
// only what is due, and return when more will be, or the zero time if nothing will until
// the log changes or a lease ends. A Host opens a closed log again for any of the three.
func (s *Server) Every(interval time.Duration, round func(context.Context) (next time.Time)) {
	s.chores = append(s.chores, chore{interval, round})
}

// repeat makes rounds until ctx ends.
func (c chore) repeat(ctx context.Context) {
	for ctx.Err() == nil {
		next := earlier(time.Now().Add(c.every), c.round(ctx))
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(next)):
		}
	}
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
