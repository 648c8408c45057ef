package fair

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxConnections = 4096
	// grace is how long a new connection has to make its first call before it can be closed.
	grace = 250 * time.Millisecond
)

// Connections returns how many a listener may keep open: the number of files that the process may
// still open, divided by oneIn. The rest are for the store, which fails a commit if it
// cannot open one.
func Connections(oneIn int) int { return min(max(spareFiles()/oneIn, 4), maxConnections) }

// A Listener keeps a bounded number of connections open. To make room for another it closes
// one that has no admitted call under way: a stranger's if it can, and the longest idle first.
// Give its ConnContext to the http.Server.
type Listener struct {
	net.Listener
	limit  int
	closed atomic.Bool

	mu    sync.Mutex
	conns map[*conn]struct{}
	calls map[string]int // admitted and under way, by caller
	total int
}

type conn struct {
	net.Conn
	listener *Listener
	// The listener's lock guards these.
	idleSince time.Time
	calls     int
	known     bool // a call on it has been admitted
}

// Limit wraps a listener.
func Limit(l net.Listener, connections int) *Listener {
	return &Listener{Listener: l, limit: connections, conns: map[*conn]struct{}{}, calls: map[string]int{}}
}

// Accept waits while every connection is in use. Those behind it wait in the system's queue.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, listener: l}
	for {
		added, idle := l.add(c)
		switch {
		case added:
			return c, nil
		case idle != nil:
			_ = idle.Close()
		case l.closed.Load():
			_ = c.Conn.Close()
			return nil, net.ErrClosed
		default:
			time.Sleep(5 * time.Millisecond)
		}
	}
}

// Close stops accepting, and leaves the open connections as they are.
func (l *Listener) Close() error {
	l.closed.Store(true)
	return l.Listener.Close()
}

// add takes a connection in if there is room. If not, it may return one to close.
func (l *Listener) add(c *conn) (added bool, idle *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if len(l.conns) < l.limit {
		c.idleSince, l.conns[c] = now, struct{}{}
		return true, nil
	}
	for other := range l.conns {
		switch {
		case other.calls > 0 || now.Sub(other.idleSince) < grace:
		case idle == nil, idle.known && !other.known, idle.known == other.known && other.idleSince.Before(idle.idleSince):
			idle = other
		}
	}
	delete(l.conns, idle) // from here on, Admit refuses its calls
	return false, idle
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.conns, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}

// CloseWrite lets net/http end a connection so that an early reply is not lost to a reset.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

type connKey struct{}

// ConnContext is for http.Server's field of that name.
func (l *Listener) ConnContext(ctx context.Context, c net.Conn) context.Context {
	if secure, ok := c.(*tls.Conn); ok {
		c = secure.NetConn()
	}
	return context.WithValue(ctx, connKey{}, c)
}

// Admit keeps a request's connection open until done is called. It refuses a caller that has
// three times as many calls under way as there is room left for, so some is always left for
// the others; and a call whose connection is being closed. The caller "" is the only one
// that a listener has, and so is not limited.
func Admit(ctx context.Context, who string) (done func(), ok bool) {
	c, limited := ctx.Value(connKey{}).(*conn)
	if !limited {
		return func() {}, true
	}
	l := c.listener
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, open := l.conns[c]; !open || who != "" && l.calls[who] >= 3*(l.limit-l.total) {
		return nil, false
	}
	c.known, c.calls, l.calls[who], l.total = true, c.calls+1, l.calls[who]+1, l.total+1
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		c.idleSince, c.calls, l.total = time.Now(), c.calls-1, l.total-1
		if l.calls[who]--; l.calls[who] == 0 {
			delete(l.calls, who)
		}
	}, true
}
