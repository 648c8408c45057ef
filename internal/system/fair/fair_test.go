package fair

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
)

func TestPoolBoundsEachCallerAndAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(2, 10)
		ctx, cancel := context.WithCancel(t.Context())
		ask := func(who string, n int64, exact, wantHeld bool) *Lease {
			t.Helper()
			l := &Lease{Pool: pool, Who: who, Exact: exact}
			go func() { _ = l.Take(ctx, n) }()
			if synctest.Wait(); l.Held() != wantHeld {
				t.Fatalf("%s, asking for %d: held is %t", who, n, !wantHeld)
			}
			return l
		}
		first := ask("a", 6, true, true)
		second := ask("a", 6, true, false) // past its share
		whole := ask("b", 1, false, true)
		ask("b", 1, true, false)
		ask("c", 5, true, false).Release() // past the total; and given up while it waits
		first.Release()
		if synctest.Wait(); !second.Held() {
			t.Error("the room was not passed on")
		}
		cancel()
		synctest.Wait()
		second.Release()
		if whole.Release(); len(pool.callers) > 0 || !pool.total.TryAcquire(20) {
			t.Errorf("room or callers are left over: %v", pool.callers)
		}
	})
}

func TestListenerClosesIdleStrangersFirst(t *testing.T) {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := Limit(inner, 3)
	defer func() { _ = l.Close() }()
	connect := func() (net.Conn, context.Context) {
		client, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = client.Close() })
		accepted, err := l.Accept()
		if err != nil {
			t.Fatal(err)
		}
		return client, l.ConnContext(t.Context(), accepted)
	}
	admitted := func(ctx context.Context) bool {
		done, ok := Admit(ctx, "")
		if ok {
			done()
		}
		return ok
	}
	_, busy := connect()
	Admit(busy, "a")
	_, known := connect()
	admitted(known)
	stranger, strangers := connect()
	for c := range l.conns {
		c.idleSince = c.idleSince.Add(-grace)
	}
	connect()
	if _, err := stranger.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || admitted(strangers) || !admitted(known) || !admitted(busy) {
		t.Errorf("the wrong connection was closed (%v)", err)
	}
}

func TestOneCallerLeavesRoomForAnother(t *testing.T) {
	l := Limit(nil, 100)
	c := &conn{listener: l}
	l.add(c)
	ctx := l.ConnContext(t.Context(), c)
	for range 200 {
		Admit(ctx, "greedy")
	}
	if _, ok := Admit(ctx, "other"); !ok || l.calls["greedy"] != 75 {
		t.Errorf("calls: %v", l.calls)
	}
}
