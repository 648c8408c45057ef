package chain_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// BenchmarkMandate reports what a claim under a mandate costs against one without,
// on one log and in turns, after a history of so many actions under that mandate.
func BenchmarkMandate(b *testing.B) {
	for _, history := range []int{0, 100_000} {
		l := logtest.New(b)
		_, err := l.Issue(b.Context(), receipt.Mandate{Agent: "bound", Currency: "USD", Payees: []string{"acme"}, MaxAmount: "100",
			Budget: "1000000000000", Period: "day", PeriodBudget: "1000000000000", Uses: 1 << 40}, nil)
		must(b, err)
		round := 0
		claim := func(agent string, callers, each int) time.Duration {
			round++
			began := time.Now()
			var wg sync.WaitGroup
			for caller := range callers {
				wg.Go(func() {
					for i := range each {
						in := payment(fmt.Sprint(round, "/", caller, "/", i), "100")
						in.Agent = agent
						if _, err := l.Do(b.Context(), in, returning(chain.Outcome{}, nil)); err != nil {
							b.Error(err)
						}
					}
				})
			}
			wg.Wait()
			return time.Since(began)
		}
		claim("bound", 200, history/200)
		for _, callers := range []int{1, 64} {
			b.Run(fmt.Sprintf("history=%d/callers=%d", history, callers), func(b *testing.B) {
				var bound, free time.Duration
				for b.Loop() {
					bound += claim("bound", callers, 8)
					free += claim("free", callers, 8)
				}
				b.ReportMetric(float64(bound)/float64(free), "x-without")
			})
		}
	}
}
