//go:build torture && linux

package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
	"github.com/counterfoil/counterfoil/receipt"
)

var ways = map[string]storetest.Fault{"lost": storetest.Lost, "saved": storetest.Saved}

// A shaky store fails one commit, and perhaps the reload after it. It is its own driver.
type shaky struct {
	storetest.Faulty
	store.Driver    // only Open, below, is called
	commits, failed atomic.Int64
	badReloads      atomic.Int64
	// The clock is read as each batch begins, which shows one being built during a commit.
	begun, overlapped atomic.Int64
	linger            time.Duration
}

func (s *shaky) Open(ctx context.Context, url string) (_ store.Store, err error) {
	s.Store, err = disk.Open(ctx, strings.TrimPrefix(url, "shaky://"))
	return s, err
}

func (s *shaky) Commit(ctx context.Context, b *store.Batch) error {
	// Each batch before this one was begun once, as long as none has failed.
	n := s.commits.Add(1)
	time.Sleep(s.linger)
	err := s.Faulty.Commit(ctx, b)
	if err != nil && s.failed.Add(1) == 1 && s.begun.Load() > n {
		s.overlapped.Add(1)
	}
	return err
}

func (s *shaky) Reload(ctx context.Context) error {
	if s.badReloads.Add(-1) >= 0 {
		return storetest.ErrInjected
	}
	return s.Faulty.Reload(ctx)
}

func (s *shaky) clock() time.Time {
	s.begun.Add(1)
	time.Sleep(s.linger / 2) // calls queue up meanwhile
	return time.Now()
}

func (s *shaky) open(t *testing.T, dir string, n int, fault storetest.Fault) *chain.Log {
	store.Drivers["shaky"] = s
	log, err := chain.Open(t.Context(), "shaky://"+dir, &chain.Options{KeyFile: filepath.Join(dir, "key.pem"), Clock: s.clock})
	must(t, err)
	s.begun.Store(0)
	s.Fail(n, fault)
	return log
}

// A script writes every kind of receipt. A step that fails is made again, so the
// log must end up the same: an error wrote nothing, and a success wrote once.
type script struct {
	t      *testing.T
	log    *chain.Log
	ledger *ledger
	errors int
}

func (s *script) step(fn func() error) {
	s.t.Helper()
	err := fn()
	if errors.Is(err, storetest.ErrInjected) {
		s.errors++
		err = fn()
	}
	must(s.t, err)
}

func (s *script) add(draft receipt.Receipt, bodies ...[]byte) {
	s.t.Helper()
	s.step(func() error { return second(s.log.Append(s.t.Context(), draft, bodies...)) })
}

func (s *script) claim(scope string, want chain.Status) (answer chain.Answer) {
	s.t.Helper()
	s.step(func() (err error) {
		answer, err = s.ledger.claim(s.log, scope)
		return err
	})
	if answer.Status != want {
		s.t.Fatalf("%s: got %s, want %s", scope, answer.Status, want)
	}
	return answer
}

func second[T any](_ T, err error) error { return err }

func (s *script) play() {
	t, ctx, approver := s.t, s.t.Context(), forge.Key("approver")
	terms := receipt.Mandate{ID: "m", Version: 1, Agent: "bot", ApproveAll: true, Approvers: []string{fmt.Sprintf("%x", approver.Public())}}
	s.add(receipt.Receipt{Kind: receipt.KindMandate, Mandate: &terms})
	s.claim("a07", chain.Denied)
	requests, err := s.log.Requests(ctx)
	must(t, err)
	s.step(func() error {
		return s.log.Decide(ctx, requests[0], chain.Decision{Status: receipt.Approved, Expires: time.Now().Add(time.Hour), Approver: approver, Reason: "agreed"})
	})
	a := s.claim("a07", chain.Proceed)
	s.add(receipt.Receipt{Kind: receipt.KindMandate, Mandate: &receipt.Mandate{ID: "m", Version: 2, Agent: "bot", Uses: 9}})
	s.add(receipt.Receipt{Kind: receipt.KindDispatch, Claim: a.Claim, Dispatch: &receipt.Dispatch{ID: "1", Digest: canon.Sum([]byte("1"))}}, []byte("1"))
	s.claim("a07", chain.Pending)
	s.step(func() error { return s.ledger.settle(s.log, "a07", a.Claim, receipt.Succeeded) })
	action, err := s.log.Action(ctx, a.Ref)
	must(t, err)
	cosignature := receipt.Receipt{Kind: receipt.KindCosignature, Ref: a.Ref, Outcome: action.Revision, Role: "counterparty"}
	must(t, cosignature.Endorse(s.ledger.key.Name, approver))
	s.add(cosignature)
	s.claim("a07", chain.Skip)
	s.add(receipt.Receipt{Kind: receipt.KindDelivery, Ref: a.Ref, OrderID: "1"})
	s.add(receipt.Receipt{Kind: receipt.KindClearing, Ref: a.Ref, ProviderID: "po_1"})
	s.playOperator()
}

func (s *script) playOperator() {
	t, ctx := s.t, s.t.Context()
	b := s.claim("b", chain.Proceed)
	s.step(func() error { return s.ledger.settle(s.log, "b", b.Claim, receipt.Unknown) })
	action, err := s.log.Action(ctx, b.Ref)
	must(t, err)
	s.ledger.blocked["b"] = false
	s.step(func() error {
		return second(s.log.Resolve(ctx, action, chain.Outcome{Status: receipt.Failed, Reason: "asked"}))
	})
	s.add(receipt.Receipt{Kind: receipt.KindErasure, Ref: b.Ref, Code: "retention"})
	s.claim("b", chain.Proceed)
	note, err := s.log.Checkpoint(ctx)
	must(t, err)
	s.add(receipt.Receipt{Kind: receipt.KindAnchor, Anchor: &receipt.Anchor{Type: "witness", Checkpoint: string(note)}})
	s.step(func() error { return second(s.log.Rotate(ctx, &chain.Options{Signer: forge.Key("next")})) })
	s.add(receipt.Receipt{Kind: receipt.KindRestore})
	s.claim("c", chain.Unknown)
	s.add(receipt.Receipt{Kind: receipt.KindControl, Control: "lift"})
}

// playFailing returns the kinds that the log holds after its nth commit has failed.
func playFailing(t *testing.T, n int, fault storetest.Fault) (*shaky, *script, map[receipt.Kind]int) {
	c, l := newLog(t)
	st := new(shaky)
	s := &script{t: t, log: st.open(t, c.dir, n, fault), ledger: l}
	s.play()
	must(t, s.log.Close())
	log, err := chain.Open(t.Context(), c.dir, &chain.Options{Signer: forge.Key("next")})
	must(t, err)
	kinds, err := l.compare(log)
	must(t, errors.Join(err, cmp.Or(l.retry(log)...), log.Close()))
	return st, s, kinds
}

func TestEachCommitFails(t *testing.T) {
	results := newTally(t)
	clean, _, want := playFailing(t, 0, storetest.Lost)
	if len(want) != 19 {
		t.Fatalf("the script does not write every kind: %v", want)
	}
	for way, fault := range ways {
		for n := 1; n <= int(clean.commits.Load()); n++ {
			t.Run(fmt.Sprint(way, n), func(t *testing.T) {
				st, s, got := playFailing(t, n, fault)
				if !maps.Equal(got, want) || st.failed.Load() != 1 {
					t.Errorf("after %d failures the log holds\n%v, and not\n%v", st.failed.Load(), got, want)
				}
				results.add(fmt.Sprintf("%s, and %d callers saw an error", way, s.errors), 1)
			})
		}
	}
}

func TestCommitsFailAmongCallers(t *testing.T) {
	results := newTally(t)
	for way, fault := range ways {
		for round := range length(16, 200) {
			t.Run(fmt.Sprint(way, round), func(t *testing.T) {
				c, l := newLog(t)
				r, st := dice(t), &shaky{linger: 2 * time.Millisecond}
				st.badReloads.Store(int64(round / 8 % 3))
				log := st.open(t, c.dir, 1+round%8, fault)
				for st.failed.Load() == 0 {
					if err := l.load(log, r, 16, 6)(); !errors.Is(err, storetest.ErrInjected) {
						must(t, err)
					}
				}
				st.badReloads.Store(0)
				must(t, errors.Join(l.load(log, r, 4, 2)(), cmp.Or(l.retry(log)...), log.Close()))
				l.audit(t, c.dir)
				results.add(way, 1)
				results.add(way+", with the next batch already begun", int(st.overlapped.Load()))
			})
		}
	}
}
