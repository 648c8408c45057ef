package chain_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func returning(o chain.Outcome, err error) func(context.Context, chain.Answer) (chain.Outcome, error) {
	return func(context.Context, chain.Answer) (chain.Outcome, error) { return o, err }
}

func TestDoSortsWhatTheFunctionDoes(t *testing.T) {
	l, boom := logtest.New(t), errors.New("boom")
	for name, c := range map[string]struct {
		fn   func(ctx context.Context, cancel func()) error
		want receipt.Status
	}{
		"success":               {func(context.Context, func()) error { return nil }, receipt.Succeeded},
		"success, then cancel":  {func(_ context.Context, cancel func()) error { cancel(); return nil }, receipt.Succeeded},
		"unmarked":              {func(context.Context, func()) error { return boom }, receipt.Unknown},
		"panic":                 {func(context.Context, func()) error { panic(chain.Failed(boom)) }, receipt.Unknown},
		"cancelled":             {func(ctx context.Context, cancel func()) error { cancel(); return ctx.Err() }, receipt.Unknown},
		"failed":                {func(context.Context, func()) error { return fmt.Errorf("422: %w", chain.Failed(boom)) }, receipt.Failed},
		"declined":              {func(context.Context, func()) error { return chain.Declined(boom) }, receipt.Failed},
		"failed, and a timeout": {func(context.Context, func()) error { return errors.Join(chain.Failed(boom), boom) }, receipt.Unknown},
		"an inner action failed": {func(ctx context.Context, _ func()) error {
			_, err := l.Do(ctx, payment("inner", "1"), returning(chain.Outcome{}, chain.Failed(boom)))
			return err
		}, receipt.Unknown},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		answer, err := l.Do(ctx, payment(name, "1"), func(ctx context.Context, _ chain.Answer) (chain.Outcome, error) {
			if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) > 5*time.Minute {
				t.Errorf("%s: the lease is not on the context", name)
			}
			return chain.Outcome{}, c.fn(ctx, cancel)
		})
		cancel()
		receipts, readErr := l.Receipts(t.Context(), answer.Ref)
		must(t, readErr)
		got := l.Current(answer.Ref).State
		if got != c.want || len(receipts) != 2 || (err == nil) != (got == receipt.Succeeded) || errors.Is(err, chain.Unknown) != (got == receipt.Unknown) {
			t.Errorf("%s: %s with %d receipts and %v; want %s", name, got, len(receipts), err, c.want)
		}
	}
	l.Verified()
}

func TestDoRecordsAGoroutineThatExits(t *testing.T) {
	l := logtest.New(t)
	var wg sync.WaitGroup
	wg.Go(func() {
		_, _ = l.Do(t.Context(), payment("order", "1"), func(context.Context, chain.Answer) (chain.Outcome, error) {
			runtime.Goexit()
			return chain.Outcome{}, nil
		})
	})
	wg.Wait()
	l.Expect(payment("order", "1"), chain.Unknown)
}

func TestIdenticalCallsShareOneRun(t *testing.T) {
	l := logtest.New(t)
	var runs atomic.Int32
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			answer, err := l.Do(t.Context(), payment("order", "1"), func(ctx context.Context, _ chain.Answer) (chain.Outcome, error) {
				runs.Add(1)
				if _, err := l.Do(ctx, payment("order", "1"), nil); !errors.Is(err, chain.Pending) {
					t.Errorf("a call inside the run: %v", err)
				}
				if _, err := l.Claim(t.Context(), payment("order", "1")); !errors.Is(err, chain.Pending) {
					t.Errorf("a claim beside the run: %v", err)
				}
				return chain.Outcome{Result: []byte("\xffreceipt\n"), ProviderID: "p1"}, nil
			})
			if err != nil || string(answer.Result) != "\xffreceipt\n" || answer.ProviderID != "p1" {
				t.Errorf("got %+v, %v", answer, err)
			}
		})
	}
	wg.Wait()
	if report := l.Verified(); runs.Load() != 1 || report.Replays != 49 || report.Receipts > 6 {
		t.Errorf("%d runs, %d replays in %d receipts", runs.Load(), report.Replays, report.Receipts)
	}
}

func TestWaiterGivesUpWithTheLease(t *testing.T) {
	l := logtest.New(t, func(o *chain.Options) { o.Clock = nil })
	in := payment("order", "1")
	in.Lease = time.Second
	first, err := l.Do(t.Context(), in, func(context.Context, chain.Answer) (chain.Outcome, error) {
		if _, err := l.Do(t.Context(), in, returning(chain.Outcome{}, nil)); !errors.Is(err, chain.Unknown) {
			t.Errorf("dispatched again in flight: %v", err)
		}
		return chain.Outcome{}, nil
	})
	if err != nil || l.Current(first.Ref).State != receipt.Succeeded {
		t.Errorf("the late outcome was not accepted: %v", err)
	}
}

func TestResults(t *testing.T) {
	l := logtest.New(t, func(o *chain.Options) {
		o.Redact = func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("4242"), []byte("****")) }
	})
	first, err := l.Do(t.Context(), payment("card", "1"), returning(chain.Outcome{Result: []byte("card 4242")}, nil))
	must(t, err)
	replay := l.Expect(payment("card", "1"), chain.Skip)
	if string(first.Result) != "card 4242" || string(replay.Result) != "card ****" {
		t.Errorf("first %q, replay %q", first.Result, replay.Result)
	}
	for _, size := range []int{16 << 20, 16<<20 + 1} {
		in := payment("big", fmt.Sprint(size))
		_, err := l.Do(t.Context(), in, returning(chain.Outcome{Result: make([]byte, size)}, nil))
		must(t, err)
		replay, kept := l.Expect(in, chain.Skip), size <= 16<<20
		if (len(replay.Result) == size) != kept || replay.ResultOmitted == kept || replay.ResultDigest == "" {
			t.Errorf("%d bytes: replayed %d, omitted %v", size, len(replay.Result), replay.ResultOmitted)
		}
	}
	_, err = l.Do(t.Context(), payment("typo", "1"), returning(chain.Outcome{Result: []byte("ok"), Confirmed: receipt.Confirmed{Amount: "1.00"}}, nil))
	if replay := l.Expect(payment("typo", "1"), chain.Skip); !strings.Contains(fmt.Sprint(err), "minor units") || string(replay.Result) != "ok" {
		t.Errorf("an outcome with a bad detail: %v, then %+v", err, replay)
	}
}
