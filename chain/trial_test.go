package chain_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func TestATrialLogStopsNothingAndItsSuccessorEverything(t *testing.T) {
	l := logtest.New(t, func(o *chain.Options) { o.Watch = true })
	grant(t, l, receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", Budget: "1000", MaxAmount: "500"})
	run := func(in chain.Intent, would chain.Status, fail error) {
		t.Helper()
		ran := false
		answer, err := l.Do(t.Context(), in, func(_ context.Context, a chain.Answer) (chain.Outcome, error) {
			ran = a.Amount == in.Payment.Amount
			return chain.Outcome{Result: []byte(in.ID), ProviderID: fmt.Sprint(time.Now().UnixNano())}, fail
		})
		if !ran || answer.Would != would || (err == nil) != (fail == nil) {
			t.Errorf("%s: ran %v, %+v, %v", in.ID, ran, answer, err)
		}
	}
	done, large, lost := byAgent("bot", "", "done", "100"), byAgent("bot", "", "large", "600"), byAgent("bot", "", "lost", "50")
	clamped, changed := byAgent("bot", "", "clamped", "501"), byAgent("bot", "", "done", "101")
	clamped.Payment.UpTo = true
	run(done, "", nil)
	run(done, chain.Skip, nil)
	run(done, chain.Skip, chain.Failed(io.EOF))
	run(large, chain.Denied, nil)
	run(clamped, chain.Denied, chain.Failed(io.EOF))
	run(changed, chain.Conflict, nil)
	run(refundOf("pi_before_the_trial", "refund", "1"), "", nil)
	run(lost, "", io.EOF)

	// The first run fails while its rerun is open, so the action may still have happened.
	raced := byAgent("bot", "", "raced", "10")
	first := l.Expect(raced, chain.Proceed)
	l.Expect(raced, chain.Proceed)
	l.Report(first, receipt.Failed)

	stopped, err := (*engine.Log)(l.Log).Stopped(t.Context())
	if got := fmt.Sprint(stopped); err != nil || got != "[{SKIP already_succeeded 2 USD 200 skipped} {DENIED over_limit 2 USD 1101 denied} "+
		"{CONFLICT conflict 1 USD 101 denied} {PENDING already_open 1 USD 10 held}]" {
		t.Errorf("%s, %v", got, err)
	}
	var export bytes.Buffer
	must(t, l.Export(t.Context(), &export))
	key, _ := l.Key(t.Context())
	if report, err := verify.Read(t.Context(), &export, verify.Options{Keys: []keys.Public{key}}); err == nil || report.Verdict != verify.Consistent {
		t.Errorf("the export is %s: %v", report.Verdict, err)
	}

	dir := filepath.Join(t.TempDir(), "real")
	_, err = engine.Adopt(t.Context(), dir, engine.Options{Clock: l.Now}, (*engine.Log)(l.Log))
	must(t, err)
	if answer, err := l.Claim(t.Context(), payment("late", "1")); err == nil {
		t.Errorf("the trial log still answers %s", answer.Status)
	}
	l.Dir = dir
	l.Restart()
	if got := l.Expect(done, chain.Skip); string(got.Result) != "done" {
		t.Errorf("the result is %q", got.Result)
	}
	l.Expect(large, chain.Skip)
	l.Expect(changed, chain.Conflict)
	l.Expect(lost, chain.Unknown)
	l.Expect(raced, chain.Unknown)
	if a := wantDenied(t, l, byAgent("bot", "", "new", "139"), "over_limit m budget"); a.Limit.Left != "138" {
		t.Errorf("%s is left", a.Limit.Left)
	}
	l.Expect(byAgent("bot", "", "new", "138"), chain.Proceed)
	l.Verified()
}
