package console

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/receipt"
)

var manyActions = flag.Int("actions", 50_000, "the size of BenchmarkPage's large log")

// fill spreads n actions, and as many sub-agents, over a month. Both sizes get the same rare and open ones,
// and fill the same rows of each page.
func (r *rig) fill(n int) (first string) {
	const workers, days = 250, 30
	r.mandate(receipt.Mandate{Agent: "agent-0", Currency: "USD", Budget: "1000000000", ApproveAbove: "5000"})
	for i := range 20 {
		first = r.unknown(pay("rare", "pay", fmt.Sprint("lost:", 1000+i), 100, "USD", "rare")).Ref
	}
	r.issue(receipt.Mandate{ID: "team", Agent: "planner", Currency: "USD", Budget: "1000000000", MayDelegate: true})
	for day := range days {
		var group sync.WaitGroup
		for worker := range workers {
			group.Go(func() {
				for i := n*day/days + worker; i < n*(day+1)/days; i += workers {
					in := pay(fmt.Sprint("agent-", i%10), "pay", fmt.Sprint("order:", 1000+i), 100, "USD", "shop")
					in.Context.Task = fmt.Sprint("task-", i/10)
					claim, err := r.log.Claim(r.Context(), in)
					if err == nil {
						_, err = r.log.Settle(r.Context(), claim.Claim, chain.Outcome{Status: receipt.Succeeded, ProviderID: fmt.Sprint("ch_", i)})
					}
					if err == nil { // and a sub-agent, whose mandate ends within the day
						_, _, err = r.log.Delegate(r.Context(), receipt.Mandate{Parent: "team", Agent: fmt.Sprint("planner/", i), Expires: r.log.Now().Add(time.Hour)})
					}
					if err != nil {
						r.Error(err)
						return
					}
				}
			})
		}
		group.Wait()
		r.anchor()
		r.log.Advance(24 * time.Hour)
	}
	return first
}

// measureIndex logs how long an index takes to build, and how much memory is freed when it is dropped.
func (r *rig) measureIndex() {
	x, size, began := newIndex((*engine.Log)(r.log.Log)), r.size(), time.Now()
	for x.read < size {
		_, err := x.advance(r.Context(), size)
		r.must(err)
	}
	took, with := time.Since(began), liveHeap()
	runtime.KeepAlive(x)
	r.Logf("the index read %d receipts in %s, and holds %d KiB", size, took, (with-liveHeap())>>10)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC() // twice, to empty the pools too
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkPage reports the time of each page of a large log over its time with a
// thousand actions. The two take turns, so that load on the machine cancels out.
func BenchmarkPage(b *testing.B) {
	var people [2]*person
	var refs [2]string
	for i, n := range []int{1000, *manyActions} {
		r := newRig(b)
		refs[i] = r.fill(n)
		people[i] = r.as("on-call")
		r.measureIndex()
		for strings.Contains(people[i].get(200, "/mandates"), "has read") {
			continue
		}
	}
	for _, page := range [][2]string{
		{"needs", "/"}, {"overview", "/overview"}, {"action", "/actions/"}, {"actions", "/actions"},
		{"agent", "/actions?agent=agent-3"}, {"task", "/actions?task=task-7"}, {"payee", "/actions?payee=rare"},
		{"provider-id", "/actions?id=ch_7"}, {"state", "/actions?state=failed"}, {"time", "/actions?until=2026-06-07T12:00"},
		{"order", "/actions?id=1500"}, {"nothing", "/actions?id=nothing"}, {"mandates", "/mandates"}, {"mandate", "/mandate?id=team"},
	} {
		b.Run(page[0], func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, p := range people {
					path, began := page[1], time.Now()
					if page[0] == "action" {
						path += refs[i]
					}
					p.get(200, path)
					took[i] += time.Since(began)
				}
			}
			b.ReportMetric(float64(took[1])/float64(took[0]), "large/small")
		})
	}
}
