package chain_test

import (
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestCallersAtOnceMakeOneChain(t *testing.T) {
	l := logtest.New(t)
	var proceeded atomic.Int32
	var wg sync.WaitGroup
	for caller := range 16 {
		wg.Go(func() {
			for i := range 100 {
				if _, err := l.Claim(t.Context(), payment(fmt.Sprint("shared", i%2), "1")); err == nil {
					proceeded.Add(1)
				}
				if _, err := l.Do(t.Context(), payment(fmt.Sprint(caller, "/", i), "1"), returning(chain.Outcome{}, nil)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	l.Restart()
	if report := l.Verified(); proceeded.Load() != 2 || report.Actions[receipt.Succeeded] != 1600 || report.Refusals != 1598 {
		t.Errorf("%d shared claims proceeded; report %+v", proceeded.Load(), report)
	}
}

func TestBadIntentWritesNothing(t *testing.T) {
	l := logtest.New(t)
	for want, change := range map[string]func(*chain.Intent){
		"minor units":              func(in *chain.Intent) { in.Payment.Amount = "42.00" },
		"both amount and currency": func(in *chain.Intent) { in.Payment.Currency = "" },
		"scope must not be empty":  func(in *chain.Intent) { in.Scope = "" },
		"agent_id has broken":      func(in *chain.Intent) { in.Agent = "\xff" },
		"limit of 4 KiB":           func(in *chain.Intent) { in.Context.Task = strings.Repeat("x", 4097) },
		"args: not valid JSON":     func(in *chain.Intent) { in.Args = json.RawMessage(`{"a":`) },
		"args: at $.n":             func(in *chain.Intent) { in.Args = map[string]int64{"n": 1 << 53} },
		"limit of 16 MiB":          func(in *chain.Intent) { in.Args = json.RawMessage(make([]byte, 16<<20+1)) },
		"the lease":                func(in *chain.Intent) { in.Lease = -time.Second },
		"timestamp":                func(in *chain.Intent) { in.Timestamp = "2026-05-23T00:00:00Z" },
		"reverses: no action":      func(in *chain.Intent) { in.Reverses = strings.Repeat("0", 64) },
		"limit of 128 KiB": func(in *chain.Intent) {
			long := strings.Repeat("\x01", 4096)
			in.Agent, in.Type, in.Scope, in.ID = long, long, long, long
		},
	} {
		in := payment("order", "4200")
		change(&in)
		if answer, err := l.Claim(t.Context(), in); answer.Status != "" || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %q, %.200v; want %q", answer.Status, err, want)
		}
	}
	if n := l.Verified().Receipts; n != 1 {
		t.Errorf("%d receipts, want the genesis alone", n)
	}
}

func TestOpenNeverStartsAfresh(t *testing.T) {
	if _, err := chain.Open(t.Context(), filepath.Join(t.TempDir(), "typo"), nil); !errors.Is(err, chain.ErrNoLog) {
		t.Errorf("a missing log: %v", err)
	}
	l := logtest.New(t)
	must(t, l.Close())
	if _, err := l.Claim(t.Context(), payment("order", "1")); err == nil {
		t.Error("a closed log said proceed")
	}
	if _, err := chain.Create(t.Context(), l.Dir, nil); err == nil {
		t.Error("a log was made over another")
	}
	other, err := keys.Generate()
	must(t, err)
	if _, err := chain.Open(t.Context(), l.Dir, &chain.Options{Signer: other}); !strings.Contains(fmt.Sprint(err), "wrong key") {
		t.Errorf("another key: %v", err)
	}
	must(t, os.Remove(filepath.Join(l.Dir, "key.pem")))
	if _, err := chain.Open(t.Context(), l.Dir, nil); !strings.Contains(fmt.Sprint(err), "key is missing") {
		t.Errorf("no key: %v", err)
	}
}

type flakySigner struct {
	crypto.Signer
	down atomic.Bool
}

func (s *flakySigner) Sign(rand io.Reader, msg []byte, opts crypto.SignerOpts) ([]byte, error) {
	if s.down.Load() {
		return nil, errors.New("the HSM is down")
	}
	return s.Signer.Sign(rand, msg, opts)
}

func TestSignerThatFails(t *testing.T) {
	key, err := keys.Generate()
	must(t, err)
	signer := &flakySigner{Signer: key}
	l := logtest.New(t, func(o *chain.Options) { o.Signer = signer })
	signer.down.Store(true)
	if answer, err := l.Claim(t.Context(), payment("order", "1")); err == nil || answer.Status != "" {
		t.Errorf("got %q, %v", answer.Status, err)
	}
	signer.down.Store(false)
	l.Expect(payment("order", "1"), chain.Proceed)
	l.Verified()
}

func TestLookUps(t *testing.T) {
	l := logtest.New(t)
	var last chain.Answer
	for i := range 150 {
		in := payment(fmt.Sprint(i), "1")
		in.Args, in.Context.Task = []int{i}, fmt.Sprint("task", i%2, "/", i/140)
		if last = l.Expect(in, chain.Proceed); i < 148 {
			l.Report(last, receipt.Succeeded)
		}
	}
	l.Report(last, receipt.Unknown)
	for want, q := range map[string]chain.Query{
		"149 148 ":             {States: []receipt.Status{receipt.Pending, receipt.Unknown}},
		"149 ":                 {States: []receipt.Status{receipt.Unknown}},
		"146 144 142 140 ":     {States: []receipt.Status{receipt.Succeeded}, Task: "task0/1"},
		"1 0 ":                 {Before: 5},
		"7 ":                   {Scope: "7"},
		"error: a state must ": {States: []receipt.Status{"done"}},
	} {
		var got string
		for a, err := range l.List(t.Context(), q) {
			if got += a.Intent.Scope + " "; err != nil {
				got = fmt.Sprintf("error: %.13v", err)
			}
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", q, got, want)
		}
	}
	args, err := l.Body(t.Context(), strings.ToUpper(last.Ref), l.Current(last.Ref).Intent.ArgsDigest)
	if string(args) != "[149]" {
		t.Errorf("args %q, %v", args, err)
	}

	for range 100 {
		l.Report(l.Expect(payment("flaky", "1"), chain.Proceed), receipt.Failed)
	}
	receipts, err := l.Receipts(t.Context(), l.Expect(payment("flaky", "1"), chain.Proceed).Ref)
	must(t, err)
	if len(receipts) != 201 || receipts[200].Attempt != 101 || receipts[128].Attempt != 65 {
		t.Errorf("a long history has %d receipts", len(receipts))
	}
}
