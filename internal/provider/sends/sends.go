// Package sends counts how often one call put a request on the wire. net/http and
// SDKs resend unasked, and a refusal of the second says nothing of the first.
package sends

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"
)

// A Counter counts the requests made under a context.
type Counter struct{ tried, connected atomic.Int32 }

// Watch returns a context whose requests are counted.
func (c *Counter) Watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { c.tried.Add(1) },
		GotConn: func(httptrace.GotConnInfo) { c.connected.Add(1) },
	})
}

// None says that no connection was ever made. It is false for a transport that
// does not report what it does.
func (c *Counter) None() bool { return c.tried.Load() > 0 && c.connected.Load() == 0 }

// Times returns 0 if [Counter.None], 1 if exactly one request can have been sent, and otherwise 2.
func (c *Counter) Times() int {
	switch {
	case c.None():
		return 0
	case c.connected.Load() == 1:
		return 1
	}
	return 2
}
