package pgtest

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Fault is what a Proxy does with some bytes. The zero value passes them on.
type Fault struct {
	// Delay holds them back. A long one is a stall.
	Delay time.Duration
	// Cut ends the connection at once, as the client sees it. With a Delay, the bytes still
	// reach the server afterwards; with none, they are lost.
	Cut bool
}

// A Proxy stands on loopback between clients and a server, and mistreats their connections.
type Proxy struct {
	Address string
	judge   atomic.Pointer[func(data []byte, toServer bool) Fault]
}

// NewProxy returns one that passes everything on to an address, until Set is called.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{Address: listener.Addr().String()}
	p.Set(nil)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.relay(client, target)
		}
	}()
	return p
}

// Set has judge choose the fault for whatever is read from now on. With nil there are none.
func (p *Proxy) Set(judge func(data []byte, toServer bool) Fault) {
	if judge == nil {
		judge = func([]byte, bool) Fault { return Fault{} }
	}
	p.judge.Store(&judge)
}

func (p *Proxy) relay(client net.Conn, target string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { p.pass(server, client, client) })
	p.pass(client, server, client)
	both.Wait()
}

func (p *Proxy) pass(to, from, client net.Conn) {
	defer func() { _ = to.Close() }()
	for buffer := make([]byte, 64<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		fault := (*p.judge.Load())(buffer[:n], from == client)
		if fault.Cut {
			if _ = client.Close(); fault.Delay == 0 {
				return
			}
		}
		time.Sleep(fault.Delay)
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
