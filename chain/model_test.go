package chain_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A modelAction is the plainest possible account of one action.
type modelAction struct {
	in       chain.Intent
	state    receipt.Status
	expires  time.Time
	attempts []chain.Answer
	reported map[string]bool
	heard    bool // from the latest attempt
}

func (m *modelAction) at(now time.Time) receipt.Status {
	if m.state == receipt.Pending && !now.Before(m.expires) {
		return receipt.Unknown
	}
	return m.state
}

func (m *modelAction) answer(all []*modelAction, now time.Time) chain.Status {
	switch m.at(now) {
	case receipt.Succeeded:
		return chain.Skip
	case receipt.Pending:
		return chain.Pending
	case receipt.Unknown, receipt.Disputed:
		return chain.Unknown
	}
	answer := chain.Proceed
	for _, other := range all {
		sameScope := other.in.Scope == m.in.Scope
		sameTask := m.in.Context.Task != "" && other.in.Context.Task == m.in.Context.Task
		switch state := other.at(now); {
		case (state == receipt.Unknown || state == receipt.Disputed) && (sameScope || sameTask):
			return chain.Denied
		case state == receipt.Pending && sameScope && (m.in.ID == "" || other.in.ID == ""):
			answer = chain.Pending
		}
	}
	return answer
}

func (m *modelAction) settle(attempt int, status receipt.Status) {
	key := fmt.Sprint(attempt, status)
	success, failure := status == receipt.Succeeded, status == receipt.Failed || status == receipt.Declined
	switch old := attempt < len(m.attempts)-1; {
	case m.reported[key], m.state == receipt.Disputed, old && !success:
	case old, success && m.state == receipt.Failed, failure && m.state == receipt.Succeeded:
		m.state = receipt.Disputed
	case success:
		m.state = receipt.Succeeded
	case failure:
		m.state = receipt.Failed
	case m.state == receipt.Pending:
		m.state = receipt.Unknown
	}
	m.reported[key], m.heard = true, m.heard || attempt == len(m.attempts)-1
}

// A worker that never settles has crashed; so has one whose log restarts.
func TestRandomHistoriesMatchTheModel(t *testing.T) {
	statuses := []receipt.Status{receipt.Succeeded, receipt.Failed, receipt.Failed, receipt.Failed, receipt.Declined, receipt.Unknown}
	l, answers := logtest.New(t), map[chain.Status]int{}
	for seed := range 12 {
		rng := rand.New(rand.NewPCG(uint64(seed), 0))
		var all []*modelAction
		for i := range 8 {
			in := payment(fmt.Sprint("scope", rng.IntN(4)), fmt.Sprint(i))
			in.Agent, in.Context.Task, in.ID = fmt.Sprint("bot", seed), []string{"", "", "t"}[rng.IntN(3)], []string{"", fmt.Sprint(i)}[rng.IntN(2)]
			all = append(all, &modelAction{in: in, reported: map[string]bool{}})
		}
		for step := range 250 {
			m, dice := all[rng.IntN(len(all))], rng.IntN(100)
			switch {
			case dice < 45 || len(m.attempts) == 0:
				want := m.answer(all, l.Now())
				answers[want]++
				if a := l.Expect(m.in, want); want == chain.Proceed {
					m.state, m.expires, m.attempts = receipt.Pending, l.Now().Add(5*time.Minute), append(m.attempts, a)
					m.heard = false
				}
			case dice < 75:
				attempt, status := max(0, len(m.attempts)-1-rng.IntN(5)/4), statuses[rng.IntN(len(statuses))]
				m.settle(attempt, status)
				l.Report(m.attempts[attempt], status)
			case dice < 90:
				allowed := m.at(l.Now()) == receipt.Unknown || m.state == receipt.Disputed
				allowed = allowed && (m.heard || !l.Now().Before(m.expires))
				if err := find(t, l, m.attempts[0].Ref, receipt.Failed); (err == nil) != allowed {
					t.Fatalf("seed %d step %d: failing a %s action: %v", seed, step, m.at(l.Now()), err)
				} else if allowed {
					m.state = receipt.Failed
				}
			case dice < 99:
				l.Advance(time.Duration(rng.IntN(10)-3) * time.Minute)
			default:
				l.Restart()
			}
			if len(m.attempts) > 0 {
				if got := l.Current(m.attempts[0].Ref); got.State != m.at(l.Now()) || got.Attempt != len(m.attempts) {
					t.Fatalf("seed %d step %d: %s after %d attempts, want %s after %d", seed, step, got.State, got.Attempt, m.at(l.Now()), len(m.attempts))
				}
			}
		}
	}
	for _, status := range []chain.Status{chain.Proceed, chain.Skip, chain.Pending, chain.Unknown, chain.Denied} {
		if answers[status] < 20 {
			t.Errorf("the histories reached %s only %d times", status, answers[status])
		}
	}
	l.Verified()
}
