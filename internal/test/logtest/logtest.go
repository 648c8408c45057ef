// Package logtest gives tests a real log on a clock that they set.
package logtest

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// A Log is a log in a temporary folder. Its helpers fail the test on a surprise.
type Log struct {
	*chain.Log
	Dir     string
	Options chain.Options

	t   testing.TB
	now atomic.Int64
}

// New makes a log whose clock stands still until Advance is called.
func New(t testing.TB, adjust ...func(*chain.Options)) *Log {
	t.Helper()
	l := &Log{t: t, Dir: filepath.Join(t.TempDir(), "log")}
	l.now.Store(time.Date(2026, 5, 23, 0, 0, 0, 0, time.UTC).UnixNano())
	l.Options.Clock = l.Now
	for _, fn := range adjust {
		fn(&l.Options)
	}
	var err error
	l.Log, err = chain.Create(context.Background(), l.Dir, &l.Options)
	Must(t, err)
	t.Cleanup(func() { Must(t, l.Close()) })
	return l
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Payment returns an intent to pay an amount of USD in a scope.
func Payment(scope, amount string) chain.Intent {
	return chain.Intent{Agent: "bot", Type: "payment.send", Scope: scope, Tagged: true,
		Payment: &receipt.Payment{Amount: amount, Currency: "USD", Payee: "acme"}}
}

// Now returns the log's time.
func (l *Log) Now() time.Time { return time.Unix(0, l.now.Load()).UTC() }

// Advance steps the clock, forward or back.
func (l *Log) Advance(d time.Duration) { l.now.Add(int64(d)) }

// Restart closes the log and opens it again.
func (l *Log) Restart() {
	l.t.Helper()
	Must(l.t, l.Close())
	log, err := chain.Open(context.Background(), l.Dir, &l.Options)
	Must(l.t, err)
	l.Log = log
}

// Expect claims an intent and demands an answer.
func (l *Log) Expect(in chain.Intent, want chain.Status) chain.Answer {
	l.t.Helper()
	answer, err := l.Claim(context.Background(), in)
	if answer.Status != want || (err == nil) != (want == chain.Proceed) || err != nil && !errors.Is(err, want) {
		l.t.Fatalf("claim: got %q, %v; want %s", answer.Status, err, want)
	}
	return answer
}

// Report settles a claim, and returns the action afterwards.
func (l *Log) Report(a chain.Answer, status receipt.Status) receipt.Action {
	l.t.Helper()
	action, err := l.Settle(context.Background(), a.Claim, chain.Outcome{Status: status})
	Must(l.t, err)
	return action
}

// Current returns an action as it stands.
func (l *Log) Current(ref string) receipt.Action {
	l.t.Helper()
	action, err := l.Action(context.Background(), ref)
	Must(l.t, err)
	return action
}

// Verified demands that the export is valid under the log's first key.
func (l *Log) Verified() *verify.Report {
	l.t.Helper()
	var export bytes.Buffer
	Must(l.t, l.Export(context.Background(), &export))
	key, err := l.Key(context.Background())
	Must(l.t, err)
	report, err := verify.Read(context.Background(), &export, verify.Options{Keys: []keys.Public{key}})
	Must(l.t, err)
	return report
}
