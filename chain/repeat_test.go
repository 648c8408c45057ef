package chain_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func daily(scope string) chain.Intent {
	in := logtest.Payment(scope, "100")
	in.RepeatAfter = 24 * time.Hour
	return in
}

func TestRepeatWindowMakesOneNewActionEachTime(t *testing.T) {
	l := logtest.New(t)
	guest, refs := join(t, l), map[string]bool{}
	for day := range 20 {
		var wg sync.WaitGroup
		proceeded := make(chan chain.Answer, 8)
		for n := range 8 {
			wg.Go(func() {
				if answer, err := []*chain.Log{l.Log, guest}[n%2].Claim(t.Context(), daily("rent")); err == nil {
					proceeded <- answer
				} else if !errors.Is(err, chain.Pending) {
					t.Errorf("day %d: %v", day, err)
				}
			})
		}
		if wg.Wait(); len(proceeded) != 1 {
			t.Fatalf("day %d: %d callers were told to proceed", day, len(proceeded))
		}
		answer := <-proceeded
		refs[answer.IdempotencyKey] = true
		l.Report(answer, receipt.Succeeded)
		l.Advance(24*time.Hour - time.Millisecond)
		if again := l.Expect(daily("rent"), chain.Skip); again.Ref != answer.Ref {
			t.Errorf("day %d replays %s, not %s", day, again.Ref, answer.Ref)
		}
		l.Advance(time.Millisecond)
	}
	if l.Expect(logtest.Payment("rent", "100"), chain.Skip); len(refs) != 20 {
		t.Errorf("%d keys for 20 payments", len(refs))
	}
	l.Verified()
}

func TestRepeatWindowWaitsUntilACallerHasHeard(t *testing.T) {
	for name, succeed := range map[string]func(*logtest.Log, chain.Answer) error{
		"finding": func(l *logtest.Log, a chain.Answer) error {
			_, err := l.Resolve(t.Context(), l.Current(a.Ref), chain.Outcome{Status: receipt.Succeeded, Reason: "at the bank"})
			return err
		},
		"unheard": func(l *logtest.Log, a chain.Answer) error {
			_, err := l.Settle(t.Context(), a.Claim, chain.Outcome{Status: receipt.Succeeded, Code: rules.Unheard})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := logtest.New(t)
			answer := l.Expect(daily("rent"), chain.Proceed)
			l.Advance(72 * time.Hour)
			l.Expect(daily("rent"), chain.Unknown) // an open action never ages out
			must(t, succeed(l, answer))
			l.Advance(72 * time.Hour)
			l.Expect(daily("rent"), chain.Skip)
			l.Advance(23 * time.Hour)
			l.Expect(daily("rent"), chain.Skip)
			l.Advance(time.Hour)
			l.Report(l.Expect(daily("rent"), chain.Proceed), receipt.Failed)
			if retry := l.Expect(daily("rent"), chain.Proceed); retry.Attempt != 2 {
				t.Errorf("the retry of a failed repeat is attempt %d", retry.Attempt)
			}
		})
	}
}

func TestCallerThatWaitedGetsTheSuccessThatItWaitedFor(t *testing.T) {
	var first chain.Answer
	var l *logtest.Log
	l = logtest.New(t, func(o *chain.Options) {
		o.Reconcile = func(context.Context, *chain.Log, string) error { // called between the waiter's tries
			l.Advance(time.Second)
			l.Report(first, receipt.Succeeded)
			l.Advance(time.Minute)
			return nil
		}
	})
	in := daily("rent")
	in.RepeatAfter, in.Wait = time.Second, time.Minute
	first = l.Expect(in, chain.Proceed)
	l.Expect(in, chain.Skip)
}
