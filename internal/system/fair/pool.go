// Package fair shares a process's memory and connections among its callers, so that
// the total is bounded and no one caller can take it all.
package fair

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Small is the size, in bytes, up to which a message needs no room in a pool. The limit
// on connections bounds those.
const Small = 64 << 10

// A Pool is room that callers take turns to use. Each may hold one share at most, and
// waits for its own share before it queues with the others. So a caller that stalls
// holds up only itself.
type Pool struct {
	share int64
	total *semaphore.Weighted

	mu      sync.Mutex
	callers map[string]*caller // those that hold room or wait for it
}

type caller struct {
	share  *semaphore.Weighted
	leases int
}

// NewPool returns a pool of so many shares.
func NewPool(shares int, share int64) *Pool {
	return &Pool{share: share, total: semaphore.NewWeighted(int64(shares) * share), callers: map[string]*caller{}}
}

func (p *Pool) take(ctx context.Context, who string, n int64) (release func(), err error) {
	p.mu.Lock()
	c := p.callers[who]
	if c == nil {
		c = &caller{share: semaphore.NewWeighted(p.share)}
		p.callers[who] = c
	}
	c.leases++
	p.mu.Unlock()
	leave := func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if c.leases--; c.leases == 0 {
			delete(p.callers, who)
		}
	}
	if err := c.share.Acquire(ctx, n); err != nil {
		leave()
		return nil, err
	}
	if err := p.total.Acquire(ctx, n); err != nil {
		c.share.Release(n)
		leave()
		return nil, err
	}
	return func() { p.total.Release(n); c.share.Release(n); leave() }, nil
}

// A Lease is one call's use of a pool. It takes room once: two calls that each held
// some and waited for more would wait for ever.
type Lease struct {
	Pool *Pool
	Who  string
	// Exact is for a call that holds one large thing at most, and so takes only the room
	// for that. Any other takes a whole share, and must keep within it.
	Exact bool

	mu      sync.Mutex
	asked   bool
	ended   bool
	release func()
}

// Take waits for room for n. After the first call, and after Release, it does nothing.
func (l *Lease) Take(ctx context.Context, n int64) error {
	l.mu.Lock()
	again := l.asked || l.ended
	l.asked = true
	l.mu.Unlock()
	if again {
		return nil
	}
	if !l.Exact || n > l.Pool.share {
		n = l.Pool.share
	}
	release, err := l.Pool.take(ctx, l.Who, n)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.asked = err == nil; err == nil && l.ended {
		release()
	} else {
		l.release = release
	}
	return err
}

// Held reports whether the lease holds room, for which others may be waiting.
func (l *Lease) Held() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.release != nil
}

// Release ends the lease. Releasing twice is harmless.
func (l *Lease) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended = true; l.release != nil {
		l.release()
		l.release = nil
	}
}

type leaseKey struct{}

// WithLease returns a context in which [Reserve] takes from a lease. Only the store knows
// how large a stored result is, and only the server knows for whom it is being read.
func WithLease(ctx context.Context, l *Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, l)
}

// Reserve is called before n bytes are read into memory. It waits for room if they are
// more than Small, and the context has a lease.
func Reserve(ctx context.Context, n int64) error {
	if l, ok := ctx.Value(leaseKey{}).(*Lease); ok && n > Small {
		return l.Take(ctx, n)
	}
	return nil
}

// Who returns the caller of the context's lease, or "".
func Who(ctx context.Context) string {
	if l, ok := ctx.Value(leaseKey{}).(*Lease); ok {
		return l.Who
	}
	return ""
}
