package chain_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// The history spans two blocks of an index, with retries in other tasks and a
// clock that steps back.
func TestIndexesAgreeWithReadingEverything(t *testing.T) {
	l := logtest.New(t)
	start := l.Now()
	for round := range 10 {
		var wg sync.WaitGroup
		for worker := range 320 {
			wg.Go(func() {
				rng := rand.New(rand.NewPCG(uint64(round), uint64(worker)))
				n := rng.IntN(round+1)*320 + worker
				in := payment(fmt.Sprint(n), "1")
				in.Agent, in.Payment.Payee, in.Context.Task = fmt.Sprint("bot", n%2), fmt.Sprint("shop", n%7), fmt.Sprint("task", rng.IntN(3))
				_, _ = l.Do(t.Context(), in, returning(chain.Outcome{ProviderID: fmt.Sprint("p", n), Status: []receipt.Status{receipt.Succeeded, receipt.Failed}[rng.IntN(2)]}, nil))
			})
		}
		wg.Wait()
		l.Advance(time.Duration(60-round%3/2*150) * time.Minute)
	}
	list := func(q chain.Query) (actions []receipt.Action) {
		for a, err := range l.List(t.Context(), q) {
			must(t, err)
			actions = append(actions, a)
		}
		return actions
	}
	all, since, until := list(chain.Query{}), start.Add(time.Hour), start.Add(150*time.Minute)
	if all[0].Seq < 4096 {
		t.Fatalf("the history ends at %d", all[0].Seq)
	}
	for _, c := range []struct {
		q    chain.Query
		want func(receipt.Action) bool
	}{
		{chain.Query{Agent: "bot1"}, func(a receipt.Action) bool { return a.Intent.Agent == "bot1" }},
		{chain.Query{Task: "task2"}, func(a receipt.Action) bool { return a.Task == "task2" }},
		{chain.Query{Payee: "shop3", Before: 3000}, func(a receipt.Action) bool { return a.Intent.Payment.Payee == "shop3" && a.Seq < 3000 }},
		{chain.Query{ProviderID: "p17"}, func(a receipt.Action) bool { return a.ProviderID == "p17" }},
		{chain.Query{States: []receipt.Status{receipt.Failed}}, func(a receipt.Action) bool { return a.State == receipt.Failed }},
		{chain.Query{Since: since, Until: until}, func(a receipt.Action) bool { return !a.Created.Before(since) && a.Created.Before(until) }},
	} {
		want := slices.DeleteFunc(slices.Clone(all), func(a receipt.Action) bool { return !c.want(a) })
		if got := list(c.q); len(want) == 0 || !slices.EqualFunc(got, want, func(a, b receipt.Action) bool { return a.Ref == b.Ref }) {
			t.Errorf("%+v: %d actions, want %d", c.q, len(got), len(want))
		}
	}
}
