//go:build torture && linux

package torture

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

// badNetwork returns a judge for a proxy. Of the long stalls, one outlasts the head's
// lock and the other a node's patience.
func badNetwork(r *rand.Rand, counts *tally) func([]byte, bool) pgtest.Fault {
	var mu sync.Mutex
	return func(_ []byte, toServer bool) (fault pgtest.Fault) {
		mu.Lock()
		defer mu.Unlock()
		what := "reply"
		if toServer {
			what = "request"
		}
		switch n := r.IntN(10_000); {
		case n < 80:
			what, fault = what+" lost, with its connection", pgtest.Fault{Cut: true}
		case n < 160 && toServer:
			what, fault = "request delivered after its connection was cut", pgtest.Fault{Cut: true, Delay: time.Duration(1+r.IntN(100)) * time.Millisecond}
		case n < 600:
			what, fault.Delay = what+" delayed", time.Duration(1+r.IntN(20))*time.Millisecond
		case n < 620:
			what, fault.Delay = what+" stalled for 0.3 s", 300*time.Millisecond
		case n < 622 && *long:
			what, fault.Delay = what+" stalled for 12 or 35 s", pick(r, []time.Duration{12 * time.Second, 35 * time.Second})
		default:
			return fault
		}
		counts.add(what, 1)
		return fault
	}
}

func TestPostgresBehindABadNetwork(t *testing.T) {
	server := pgtest.New(t)
	t.Setenv("XDG_STATE_HOME", t.TempDir()) // for the key
	for _, way := range []string{"direct", "pooled"} {
		t.Run(way, func(t *testing.T) {
			name, url, err := server.Database()
			must(t, err)
			_, l := newLogAt(t, url)
			target, r, counts := server.Address(), dice(t), newTally(t)
			if way == "pooled" {
				target = server.Pooler(t, name)
			}
			proxy := pgtest.NewProxy(t, target)
			nodes := make([]*chain.Log, 2)
			for i := range nodes {
				nodes[i], err = chain.Open(t.Context(), strings.Replace(url, server.Address(), proxy.Address, 1), nil)
				must(t, err)
				defer func() { must(t, nodes[i].Close()) }()
			}
			proxy.Set(badNetwork(rand.New(rand.NewPCG(r.Uint64(), 0)), counts))
			progress, stop := persist(t, l, nodes, r, counts)
			defer stop()
			for round := 0; round < length(2, 20) && (round == 0 || inTime()); round++ {
				progress(int64(length(40, 100)))
				must(t, []func() error{server.Crash, server.Restart}[round%2]())
				counts.add([]string{"server crashed", "server restarted"}[round%2], 1)
			}
			proxy.Set(nil)
			progress(20)
			stop()
			l.audit(t, url)
			must(t, second((*engine.Log)(nodes[0]).Check(t.Context())))
			counts.add("acknowledged claims, all there", len(l.receipts))
		})
	}
}

// persist has callers act on each node, whatever errors they get, until stop. Progress
// waits until every node has answered so many more.
func persist(t *testing.T, l *ledger, nodes []*chain.Log, r *rand.Rand, counts *tally) (progress func(int64), stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	answered := make([]atomic.Int64, len(nodes))
	for i := range 4 * len(nodes) {
		node, own := i%len(nodes), rand.New(rand.NewPCG(r.Uint64(), 0))
		callers.Go(func() {
			for ctx.Err() == nil {
				if err := l.act(nodes[node], own); err == nil {
					answered[node].Add(1)
				} else if counts.add("calls that got an error", 1); errors.Is(err, chain.ErrDamaged) {
					t.Errorf("a sound database was called damaged: %v", err)
					return
				} else {
					time.Sleep(20 * time.Millisecond)
				}
			}
		})
	}
	progress = func(n int64) {
		for node := range nodes {
			for goal, giveUp := answered[node].Load()+n, time.Now().Add(hang); answered[node].Load() < goal; time.Sleep(10 * time.Millisecond) {
				if time.Now().After(giveUp) {
					t.Fatalf("node %d has stopped answering", node)
				}
			}
		}
	}
	return progress, func() { cancel(); callers.Wait() }
}
