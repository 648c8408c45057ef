//go:build torture && linux

package torture

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// A call is a claim, or the outcome of an attempt.
type call struct {
	scope   int
	outcome receipt.Status
	attempt int
}

type reply struct {
	status  chain.Status
	attempt int
}

const (
	scopes = 12
	uses   = 7 // of one mandate, which ties the actions together
)

// books are the model's state. It shares no code with the rules.
type books [scopes]struct {
	state   receipt.Status
	attempt int
}

var blocks = map[receipt.Status]chain.Status{receipt.Pending: chain.Pending, receipt.Succeeded: chain.Skip, receipt.Unknown: chain.Unknown}

func (b books) step(in call, out reply) (bool, books) {
	action := &b[in.scope]
	if in.outcome != "" {
		ok := action.state == receipt.Pending && action.attempt == in.attempt
		action.state = in.outcome
		return ok, b
	}
	if want, blocked := blocks[action.state]; blocked {
		return out == reply{want, action.attempt}, b
	}
	used := 0
	for _, other := range b {
		if blocks[other.state] != "" {
			used++
		}
	}
	if used == uses {
		return out.status == chain.Denied, b
	}
	action.state, action.attempt = receipt.Pending, action.attempt+1
	return out == reply{chain.Proceed, action.attempt}, b
}

var model = porcupine.Model{
	Init: func() any { return books{} },
	Step: func(state, in, out any) (bool, any) { return state.(books).step(in.(call), out.(reply)) },
}

// A history is what callers saw, on one logical clock.
type history struct {
	clock atomic.Int64
	mu    sync.Mutex
	calls []porcupine.Operation
}

func (h *history) record(caller int, in call, fn func() reply) {
	op := porcupine.Operation{ClientId: caller, Input: in, Call: h.clock.Add(1)}
	op.Output = fn()
	op.Return = h.clock.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, op)
}

func (h *history) act(t *testing.T, caller int, g guard, r *rand.Rand) {
	var answer chain.Answer
	var err error
	in := call{scope: r.IntN(scopes)}
	h.record(caller, in, func() reply {
		if answer, err = g.Claim(t.Context(), order(fmt.Sprint(in.scope))); answer.Status == "" {
			t.Error(err)
		}
		return reply{answer.Status, answer.Attempt}
	})
	if answer.Status != chain.Proceed {
		return
	}
	// Mostly failures, so that the actions stay in contention.
	in.attempt, in.outcome = answer.Attempt, pick(r, append(slices.Repeat([]receipt.Status{receipt.Failed, receipt.Declined}, 10), receipt.Succeeded, receipt.Unknown))
	h.record(caller, in, func() reply {
		if _, err := g.Settle(t.Context(), answer.Claim, chain.Outcome{Status: in.outcome}); err != nil {
			t.Error(err)
		}
		return reply{}
	})
}

// routes returns the ways by which the callers of one history reach the log.
func routes(t *testing.T, c cli, through string) (guards []guard) {
	open := func(place, token string) *chain.Log {
		log, err := chain.Open(t.Context(), place, &chain.Options{Token: token})
		must(t, err)
		t.Cleanup(func() { must(t, log.Close()) })
		return log
	}
	if through == "library" {
		return []guard{open(c.dir, "")}
	}
	s := c.serve(t)
	if guards = []guard{s, open(s.URL, s.Token)}; through == "both" {
		guards = append(guards, open(c.dir, ""), c.serve(t)) // guests of the holder
	}
	return guards
}

func TestLinearizable(t *testing.T) {
	results := newTally(t)
	for _, through := range []string{"library", "HTTP", "both"} {
		for round := range length(3, 50) {
			t.Run(fmt.Sprint(through, round), func(t *testing.T) {
				c, l := newLog(t)
				must(t, second(c.run(nil, "mandate", "issue", "--agent", "bot", "--uses", fmt.Sprint(uses))))
				guards, r, h := routes(t, c, through), dice(t), new(history)
				var running sync.WaitGroup
				for caller := range 8 {
					own := rand.New(rand.NewPCG(r.Uint64(), 0))
					running.Go(func() {
						for range 40 {
							h.act(t, caller, pick(own, guards), own)
						}
					})
				}
				running.Wait()
				must(t, errors.Join(h.check(), second(l.compare(c))))
				results.add("histories through "+through, 1)
				for _, op := range h.calls {
					results.add("calls: "+cmp.Or(string(op.Output.(reply).status), "outcomes"), 1)
				}
			})
		}
	}
}

func (h *history) check() error {
	if result := porcupine.CheckOperationsTimeout(model, h.calls, time.Minute); result != porcupine.Ok {
		return fmt.Errorf("the history is %s: %v", result, h.calls)
	}
	return nil
}

func TestTwoLogsAreNotLinearizable(t *testing.T) {
	h, r := new(history), dice(t)
	for caller := range 2 {
		c, _ := newLog(t)
		g := routes(t, c, "library")[0]
		for range scopes {
			h.act(t, caller, g, r)
		}
	}
	if porcupine.CheckOperations(model, h.calls) {
		t.Error("the model cannot tell two logs from one")
	}
}
