package reconcile_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/stripe"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A storm is workers that crash, a provider that fails, and nobody to help.
type storm struct {
	*rig
	dice *rand.Rand
	met  map[string]int
}

func TestAThousandPaymentsEachEndPaidOnce(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	s := &storm{rig: newRig(t), dice: rand.New(rand.NewPCG(5, 1000)), met: map[string]int{}}
	var all, left []chain.Intent
	for i := range 1000 {
		in := logtest.Payment(fmt.Sprint("order:", i), strconv.Itoa(100+i))
		if i%4 == 0 {
			in.Type = "charge"
		}
		all = append(all, in)
	}
	for round, waiting := 0, all; len(waiting)+len(left) > 0; round++ {
		if round == 300 {
			t.Fatalf("%d payments never settled", len(left))
		}
		fresh := min(100, len(waiting))
		left, waiting = append(left, waiting[:fresh]...), waiting[fresh:]
		left = slices.DeleteFunc(left, s.work)
		s.pass(round)
	}
	s.audit(all)
	for _, event := range []string{"crash before sending", "crash after sending", "crash while reconciling", "restart", "healed by a claim",
		"matched", "missing", "unknown/too_early", "unknown/processing", "unknown/lookup_failed", "found after its key was pruned"} {
		if s.met[event] == 0 {
			t.Errorf("the storm never had %q", event)
		}
	}
	t.Log(s.met)
}

// work is one try by a worker. It reports whether the worker learnt of a success.
func (s *storm) work(in chain.Intent) (done bool) {
	ctx := s.t.Context()
	answer, err := s.Claim(ctx, in)
	if err != nil {
		return answer.Status == chain.Skip
	}
	if s.dice.IntN(12) == 0 {
		s.met["crash before sending"]++
		return false
	}
	if s.fake.Fail(); s.dice.IntN(2) == 0 {
		s.fake.Fail(stripetest.Fault(1 + s.dice.IntN(int(stripetest.Processing))))
	}
	o, _ := s.send(ctx, in, answer)
	if s.dice.IntN(8) == 0 {
		s.met["crash after sending"]++
		return s.dice.IntN(10) == 0 && s.comeBack(in)
	}
	action, err := s.Settle(ctx, answer.Claim, o)
	logtest.Must(s.t, err)
	return action.State == receipt.Succeeded
}

// comeBack is a worker that is restarted at once, and whose claim asks the provider.
func (s *storm) comeBack(in chain.Intent) (done bool) {
	s.hooked = true
	answer, _ := s.Claim(s.t.Context(), in)
	if s.hooked = false; answer.Status == chain.Skip {
		s.met["healed by a claim"]++
	}
	return answer.Status == chain.Skip
}

// pass lets time go by, and reconciles: with an outage, with a crash, or in peace.
func (s *storm) pass(round int) {
	pause := []time.Duration{2 * time.Minute, 8 * time.Minute, 25 * time.Hour, 22 * time.Minute, 3 * time.Hour, 25 * time.Hour}[round%6]
	s.Advance(pause)
	if round%5 == 4 {
		s.met["restart"]++
		s.Restart()
		s.use(stripe.Provider(s.client))
	}
	if round%6 == 1 {
		s.edit(func(f *stripetest.Fake) { f.Intercept = failPage(1+round%3, 500, "{}") })
		defer s.edit(func(f *stripetest.Fake) { f.Intercept = nil })
	}
	ctx, crash := context.WithCancel(s.t.Context())
	defer crash()
	refs, err := s.r.Due(ctx, s.Log.Log)
	logtest.Must(s.t, err)
	err = s.r.Reconcile(ctx, s.Log.Log, refs, func(r reconcile.Result) {
		if r.Verdict == receipt.Unknown {
			s.met["unknown/"+r.Code]++
		} else if r.Recorded {
			s.met[string(r.Verdict)]++
		}
		if r.Recorded && r.Verdict == receipt.Matched && s.Now().Sub(r.Action.Expires) > 24*time.Hour {
			s.met["found after its key was pruned"]++
		}
		if round%6 == 3 && r.Recorded && s.dice.IntN(20) == 0 {
			s.met["crash while reconciling"]++
			crash()
		}
	})
	if ctx.Err() == nil {
		logtest.Must(s.t, err)
	}
}

// audit compares the log with the books, once all that was on its way has landed.
func (s *storm) audit(all []chain.Intent) {
	s.Advance(48 * time.Hour)
	books, n := s.fake.Paid(), 0
	for a, err := range s.List(s.t.Context(), chain.Query{}) {
		logtest.Must(s.t, err)
		paid := books[a.Ref]
		if n++; a.State != receipt.Succeeded || len(paid) != 1 || paid[0].ID != a.ProviderID || fmt.Sprint(paid[0].Amount) != a.Confirmed.Amount {
			s.t.Errorf("%s is %s (%s) as %s, and the books have %v", a.Intent.Scope, a.State, a.Code, a.ProviderID, paid)
		}
	}
	if n != len(all) || len(books) != len(all) || !s.Verified().Valid {
		s.t.Errorf("%d actions and %d in the books, want %d and a valid log", n, len(books), len(all))
	}
}
