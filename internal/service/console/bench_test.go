package console

import (
	"flag"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

var manyActions = flag.Int("actions", 50_000, "the size of BenchmarkPage's large log")

// fill spreads n actions over a month. Both sizes get the same rare and open ones,
// and fill the same rows of each page.
func (r *rig) fill(n int) (first string) {
	const workers, days = 250, 30
	r.mandate(receipt.Mandate{Agent: "agent-0", Currency: "USD", Budget: "1000000000", ApproveAbove: "5000"})
	for i := range 20 {
		first = r.unknown(pay("rare", "pay", fmt.Sprint("lost:", 1000+i), 100, "USD", "rare")).Ref
	}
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

// BenchmarkPage reports the time of each page of a large log over its time with a
// thousand actions. The two take turns, so that load on the machine cancels out.
func BenchmarkPage(b *testing.B) {
	var people [2]*person
	var refs [2]string
	for i, n := range []int{1000, *manyActions} {
		r := newRig(b)
		refs[i] = r.fill(n)
		people[i] = r.as("on-call")
	}
	for _, page := range [][2]string{
		{"needs", "/"}, {"overview", "/overview"}, {"action", "/actions/"}, {"actions", "/actions"},
		{"agent", "/actions?agent=agent-3"}, {"task", "/actions?task=task-7"}, {"payee", "/actions?payee=rare"},
		{"provider-id", "/actions?id=ch_7"}, {"state", "/actions?state=failed"}, {"time", "/actions?until=2026-06-07T12:00"},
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
