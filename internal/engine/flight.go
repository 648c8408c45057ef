package engine

import (
	"context"
	"errors"
	"sync"
)

// ErrOwnFlight means that a caller would wait for the very call that it is inside.
var ErrOwnFlight = errors.New("called inside the same action")

// A Flight is a call in this process for which identical calls wait.
type Flight struct {
	log         *Log
	fingerprint string
	once        sync.Once
	over        chan struct{}
	failure     error
}

// Lead waits until no identical request is in flight, and starts a flight for this
// one. If one that it waited for ended with a failure, it returns that instead: the
// log has the answer to anything else, but would let a failure run again.
func (l *Log) Lead(ctx context.Context, req *Request) (*Flight, error) {
	mine := &Flight{log: l, fingerprint: req.fingerprint, over: make(chan struct{})}
	for {
		found, waiting := l.flights.LoadOrStore(req.fingerprint, mine)
		first := found.(*Flight)
		if !waiting {
			return mine, nil
		}
		if ctx.Value(first) != nil {
			return nil, ErrOwnFlight
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-first.over:
		}
		if first.failure != nil {
			return nil, first.failure
		}
	}
}

// Within marks a context as inside the flight.
func (f *Flight) Within(ctx context.Context) context.Context { return context.WithValue(ctx, f, true) }

// End releases the calls that wait, with a failure for them to share or nil. Only its first call counts.
func (f *Flight) End(failure error) {
	f.once.Do(func() {
		f.failure = failure
		f.log.flights.Delete(f.fingerprint)
		close(f.over)
	})
}
