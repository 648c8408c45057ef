package chain_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func byAgent(agent, task, id, amount string) chain.Intent {
	in := logtest.Payment("order:"+id, amount)
	in.Agent, in.ID, in.Context.Task = agent, id, task
	return in
}

func grant(t *testing.T, l *logtest.Log, m receipt.Mandate) {
	t.Helper()
	_, err := l.Issue(t.Context(), m, nil)
	must(t, err)
}

func wantDenied(t *testing.T, l *logtest.Log, in chain.Intent, want string) chain.Answer {
	t.Helper()
	a := l.Expect(in, chain.Denied)
	got := a.Code
	if a.Limit != nil {
		got += " " + a.Limit.Mandate + " " + a.Limit.Name
	}
	if got != want {
		t.Errorf("denied as %q, want %q", got, want)
	}
	return a
}

func TestARunDrawsOnItsAgentsDailyCap(t *testing.T) {
	l := logtest.New(t)
	grant(t, l, receipt.Mandate{ID: "daily", Agent: "bot", Currency: "USD", Period: "day", PeriodBudget: "1000"})
	grant(t, l, receipt.Mandate{ID: "run", Parent: "daily", Task: "run-1", Budget: "5000"})
	first := byAgent("bot", "run-1", "a", "700")
	l.Report(l.Expect(first, chain.Proceed), receipt.Succeeded)
	wantDenied(t, l, byAgent("bot", "run-1", "b", "400"), "over_limit daily period_budget")
	wantDenied(t, l, byAgent("bot", "other", "c", "400"), "over_limit daily period_budget")

	must(t, l.Revoke(t.Context(), "run"))
	ended := byAgent("bot", "run-1", "d", "1")
	wantDenied(t, l, ended, "no_mandate run revoked")
	ended.Mandate = "daily"
	wantDenied(t, l, ended, "no_mandate daily child")
	l.Expect(first, chain.Skip)
	l.Expect(byAgent("bot", "other", "e", "300"), chain.Proceed)
	l.Verified()
}

func TestAnAgentDelegatesOnlyWhereItMay(t *testing.T) {
	l := logtest.New(t)
	l.Expect(byAgent("orch/old", "", "x", "1"), chain.Proceed)
	grant(t, l, receipt.Mandate{ID: "top", Agent: "orch", Currency: "USD", Budget: "100", MayDelegate: true, Delegates: []string{"helper"}})
	grant(t, l, receipt.Mandate{ID: "plain", Agent: "solo", Currency: "USD"})
	for name, m := range map[string]receipt.Mandate{
		"a stranger":             {Parent: "top", Agent: "billing"},
		"a longer name":          {Parent: "top", Agent: "orchard"},
		"a name that is taken":   {Parent: "top", Agent: "orch/old"},
		"without leave":          {Parent: "plain", Agent: "solo/a"},
		"a stranger, one below":  {Parent: "top", Agent: "orch/a", MayDelegate: true, Delegates: []string{"billing"}},
		"another currency":       {Parent: "top", Agent: "orch/a", Currency: "EUR"},
		"the operator's mandate": {Parent: "top", ID: "plain", Agent: "solo"},
	} {
		if _, _, err := l.Delegate(t.Context(), m); !errors.Is(err, &receipt.Error{Code: "bad_mandate"}) {
			t.Errorf("%s: %v", name, err)
		}
	}
	l.Expect(byAgent("billing", "", "y", "1000"), chain.Proceed)

	for range 2 { // a retry gives no second allowance
		_, token, err := l.Delegate(t.Context(), receipt.Mandate{Parent: "top", Agent: "orch/a", Task: "t", Budget: "60"})
		if bearer, _ := (*engine.Log)(l.Log).Bearer(t.Context(), token); err != nil || bearer.Agent != "orch/a" {
			t.Fatalf("%+v, %v", bearer, err)
		}
	}
	if _, token, err := l.Delegate(t.Context(), receipt.Mandate{Parent: "top", Agent: "helper", Budget: "60"}); err != nil || token != "" {
		t.Fatalf("a listed agent got the token %q, %v", token, err)
	}
	l.Expect(byAgent("orch/a", "t", "1", "60"), chain.Proceed)
	l.Expect(byAgent("orch/a", "", "2", "1"), chain.Denied) // leaving out the task is no way out
	wantDenied(t, l, byAgent("helper", "", "3", "41"), "over_limit top budget")
	order(t, l, "freeze", "orch", "")
	wantDenied(t, l, byAgent("helper", "", "3", "1"), "frozen top agent_id")
	order(t, l, "unfreeze", "orch", "")
	must(t, l.Revoke(t.Context(), "top"))
	wantDenied(t, l, byAgent("helper", "", "3", "1"), "no_mandate top revoked")
	l.Verified()
}

// Callers race over a tree that grows and is pruned, through a holder that is replaced
// again and again. Then each node's account is added up from the actions alone.
func TestEveryNodeOfATreeAddsUp(t *testing.T) {
	l := logtest.New(t)
	grant(t, l, receipt.Mandate{ID: "a", Agent: "a", Currency: "USD", Budget: "20000", MayDelegate: true})
	var nodes sync.Map
	var count atomic.Int64
	nodes.Store(count.Add(1)-1, "a")
	rootLeft := func() int {
		root, err := (*engine.Log)(l.Log).Account(t.Context(), "a")
		must(t, err)
		left, _ := strconv.Atoi(root.Left)
		return left
	}
	// How soon the root runs dry depends on which revocations come early.
	for round := 0; round < 6 || round < 60 && rootLeft() > 1000; round++ {
		var wg sync.WaitGroup
		for worker := range 6 {
			log, dice := join(t, l), rand.New(rand.NewPCG(uint64(round), uint64(worker)))
			wg.Go(func() {
				for step := range 40 {
					picked, _ := nodes.Load(dice.Int64N(count.Load()))
					node, _ := picked.(string)
					id := fmt.Sprint(round, "-", worker, "-", step)
					switch roll := dice.IntN(20); {
					case node == "":
					case roll < 3:
						name := node + "/" + id
						m := receipt.Mandate{ID: name, Parent: node, Agent: name, Budget: fmt.Sprint(500 + dice.IntN(10000)), MayDelegate: true}
						if _, _, err := log.Delegate(t.Context(), m); err == nil {
							nodes.Store(count.Add(1)-1, name)
						}
					case roll == 3 && strings.Count(node, "/") > 1:
						_ = log.Revoke(t.Context(), node)
					default:
						in := byAgent(node, "", id, fmt.Sprint(1+dice.IntN(300)))
						if answer, err := log.Claim(t.Context(), in); err == nil && roll < 18 { // the others die before they settle
							status := []receipt.Status{receipt.Succeeded, receipt.Succeeded, receipt.Failed, receipt.Unknown}[roll%4]
							_, _ = log.Settle(t.Context(), answer.Claim, chain.Outcome{Status: status})
						}
					}
				}
				must(t, log.Close())
			})
		}
		l.Restart()
		wg.Wait()
	}

	spent, held := map[string]int{}, map[string]int{}
	for a, err := range l.List(t.Context(), chain.Query{}) {
		must(t, err)
		amount, _ := strconv.Atoi(a.Amount())
		for node := a.Intent.Agent; node != "."; node = path.Dir(node) {
			if a.State == receipt.Succeeded {
				spent[node] += amount
			} else if a.State != receipt.Failed {
				held[node] += amount
			}
		}
	}
	deepest := 0
	for a, err := range l.Mandates(t.Context()) {
		must(t, err)
		id := a.Mandate.ID
		budget, _ := strconv.Atoi(a.Budget)
		left := budget - spent[id] - held[id]
		if got := fmt.Sprint(a.Spent, " ", a.Held, " ", a.Left); got != fmt.Sprint(spent[id], held[id], left) || left < 0 {
			t.Errorf("%s has %s, and its actions add up to %d %d %d", id, got, spent[id], held[id], left)
		}
		deepest = max(deepest, strings.Count(id, "/"))
	}
	if l.Verified(); deepest < 3 || spent["a"]+held["a"] < 19000 {
		t.Errorf("the run proves little: %d deep, and %d of the root's budget drawn", deepest, spent["a"]+held["a"])
	}
	_, err := (*engine.Log)(l.Log).Check(t.Context())
	must(t, err)
}

func TestCallersThatIssueOneChildAtOnceAllGetIt(t *testing.T) {
	l := logtest.New(t)
	grant(t, l, receipt.Mandate{ID: "top", Agent: "orch", Currency: "USD", MayDelegate: true})
	var callers sync.WaitGroup
	var ids [16]string
	for i := range ids {
		callers.Go(func() {
			child, _, err := (*engine.Log)(l.Log).Delegate(t.Context(), receipt.Mandate{Parent: "top", Agent: "orch/a"}, "")
			if ids[i] = child.Mandate.ID; err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if len(slices.Compact(ids[:])) != 1 {
		t.Errorf("the children are %q", ids)
	}
	if _, err := l.Issue(t.Context(), receipt.Mandate{Parent: "top", Agent: "orch/a", Version: 2}, nil); err == nil {
		t.Error("a version that the caller gave was passed over")
	}
}
