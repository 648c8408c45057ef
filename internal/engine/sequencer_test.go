package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// openOver makes a log whose store is wrapped.
func openOver(t *testing.T, wrap func(store.Store) store.Store) *Log {
	dir := filepath.Join(t.TempDir(), "log")
	l, err := Create(t.Context(), dir, Options{})
	if err != nil || l.Close() != nil {
		t.Fatal(err)
	}
	st, err := disk.Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	w, err := startWriter(t.Context(), wrap(st), &keyring{dir: dir, opts: &Options{}}, &Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	return &Log{backend: w}
}

func intent(n int) api.Intent {
	return api.Intent{Agent: "bot", Type: "email.send", Scope: fmt.Sprint(n)}
}

func claim(ctx context.Context, l *Log, in api.Intent) (Answer, error) {
	req, err := l.Prepare(in)
	if err != nil {
		return Answer{}, err
	}
	return l.Ask(ctx, req)
}

func TestWriteThatFailsEitherWay(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.Lost, storetest.Saved} {
		for nth := 1; nth <= 2; nth++ { // the authorization, then the outcome
			faulty := new(storetest.Faulty)
			l := openOver(t, func(s store.Store) store.Store { faulty.Store = s; return faulty })
			faulty.Fail(nth, fault)
			runs, errs := 0, make([]error, 3)
			for i := range errs {
				var answer Answer
				if answer, errs[i] = claim(t.Context(), l, intent(0)); answer.Status == rules.Proceed {
					runs++
					_, err := l.Settle(t.Context(), answer.Claim, Outcome{Status: receipt.Succeeded})
					if errors.Is(err, storetest.ErrInjected) != (fault == storetest.Lost && nth == 2) {
						t.Errorf("fault %d at write %d: the outcome gave %v", fault, nth, err)
					}
					_, errs[i] = l.Settle(t.Context(), answer.Claim, Outcome{Status: receipt.Succeeded})
				}
			}
			lostClaim := fault == storetest.Lost && nth == 1
			if runs != 1 || errors.Is(errs[0], storetest.ErrInjected) != lostClaim || errors.Join(errs[1:]...) != nil {
				t.Errorf("fault %d at write %d: %d runs, errors %v", fault, nth, runs, errs)
			}
		}
	}
}

// A picky store holds its first commit until told, and can refuse others.
type picky struct {
	store.Store
	entered, release chan struct{}
	most             int
	sizes            []int
	unreadable       bool
}

func (p *picky) Commit(ctx context.Context, b *store.Batch) error {
	if len(p.sizes) == 0 {
		close(p.entered)
		<-p.release
	}
	if len(b.Lines) > p.most {
		return store.ErrTooBig
	}
	p.sizes = append(p.sizes, len(b.Lines))
	return p.Store.Commit(ctx, b)
}

func (p *picky) Get(ctx context.Context, key string) ([]byte, error) {
	if p.unreadable {
		return nil, store.ErrDamaged
	}
	return p.Store.Get(ctx, key)
}

func TestWaitingCallsShareACommit(t *testing.T) {
	for most, want := range map[int]string{100: "[1 40]", 10: "[1 10 10 10 10]"} {
		p := &picky{entered: make(chan struct{}), release: make(chan struct{}), most: most}
		l := openOver(t, func(s store.Store) store.Store { p.Store = s; return p })
		var wg sync.WaitGroup
		for n := range 41 {
			wg.Go(func() {
				if _, err := claim(t.Context(), l, intent(n)); err != nil {
					t.Error(err)
				}
			})
			<-p.entered
		}
		for len(l.backend.(*writer).queue) < 40 {
			runtime.Gosched()
		}
		close(p.release)
		wg.Wait()
		if got := fmt.Sprint(p.sizes); got != want {
			t.Errorf("commits of %s, want %s", got, want)
		}

		p.unreadable = true
		if answer, err := claim(t.Context(), l, intent(99)); !errors.Is(err, store.ErrDamaged) || answer.Status != "" {
			t.Errorf("a store that cannot be read gave %q, %v", answer.Status, err)
		}
	}
}

// A shaky store fails some commits in each of the ways that a store can.
type shaky struct {
	storetest.Faulty
	dice *rand.Rand
}

func (s *shaky) Commit(ctx context.Context, b *store.Batch) error {
	runtime.Gosched() // so that the next batch is built meanwhile
	switch roll := s.dice.IntN(16); roll {
	case 0, 1:
		s.Fail(1, storetest.Fault(roll))
	case 2:
		return store.ErrFull
	}
	return s.Faulty.Commit(ctx, b)
}

func TestBatchBehindOneThatFails(t *testing.T) {
	s := &shaky{dice: rand.New(rand.NewPCG(1, 2))}
	l := openOver(t, func(st store.Store) store.Store { s.Store = st; return s })
	key, err := l.Key(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var proceeds [60]atomic.Int32
	var wg sync.WaitGroup
	for caller := range 12 {
		wg.Go(func() {
			for i := 0; i < len(proceeds); {
				n := (i + caller/3*15) % len(proceeds)
				answer, _ := claim(t.Context(), l, intent(n))
				if answer.Status == rules.Proceed {
					proceeds[n].Add(1)
				}
				if answer.Status != "" {
					i++
				}
			}
		})
	}
	wg.Wait()
	for n := range proceeds {
		if got := proceeds[n].Load(); got != 1 {
			t.Errorf("intent %d was told to proceed %d times", n, got)
		}
	}
	var export bytes.Buffer
	for try := 0; try < 20 && l.Export(t.Context(), &export) != nil; try++ {
		export.Reset()
	}
	if _, err := verify.Read(t.Context(), &export, verify.Options{Keys: []keys.Public{key}}); err != nil {
		t.Error(err)
	}
}

// stopClock keeps the window of every counter open until later is called.
func stopClock(t *testing.T, l *Log) (later func()) {
	w, now := l.backend.(*writer), time.Now()
	set := func(to time.Time) {
		_ = w.submit(t.Context(), nil, nil, func(*batch) error {
			w.opts.Clock = func() time.Time { return to }
			return nil
		})
	}
	set(now)
	return func() { set(now.Add(countWindow)) }
}

// storm claims each of n intents three times: an authorization, a refusal, and one that is only counted.
func storm(t *testing.T, l *Log, n int) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() {
			in := intent(i)
			for range 3 {
				if answer, err := claim(t.Context(), l, in); answer.Status == "" {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

// A limited store refuses batches past a size, and counts the refusals that it stores.
type limited struct {
	store.Store
	most, refusals int
}

func (c *limited) Commit(ctx context.Context, b *store.Batch) error {
	if len(b.Lines) > c.most {
		return store.ErrTooBig
	}
	for _, line := range b.Lines {
		c.refusals += strings.Count(string(line), `"kind":"refusal"`)
	}
	return c.Store.Commit(ctx, b)
}

func TestCountsTooBigToWriteBlockNothing(t *testing.T) {
	l := openOver(t, func(s store.Store) store.Store { return &limited{Store: s, most: 10} })
	later := stopClock(t, l)
	storm(t, l, 20)
	later()
	if _, err := claim(t.Context(), l, intent(99)); err != nil {
		t.Error(err)
	}
}

func TestCloseWritesEveryCount(t *testing.T) {
	c := &limited{most: 2 * maxBatch}
	l := openOver(t, func(s store.Store) store.Store { c.Store = s; return c })
	stopClock(t, l)
	storm(t, l, maxBatch+10)
	if err := l.Close(); err != nil || c.refusals != 2*(maxBatch+10) {
		t.Errorf("%d refusals are stored: %v", c.refusals, err)
	}
}

// A twin is one writer's view of a store that another writes too.
type twin struct {
	store.Store
	commit func(context.Context, *store.Batch) error
}

func (w *twin) Commit(ctx context.Context, b *store.Batch) error { return w.commit(ctx, b) }
func (*twin) Lock(context.Context) (int64, error)                { return 0, errors.ErrUnsupported }
func (*twin) Unlock()                                            {}
func (*twin) Close() error                                       { return nil }
func (*twin) GetMany(context.Context, []string) ([][]byte, error) {
	return nil, errors.ErrUnsupported
}

func TestAnotherWritersReceiptIsNotTakenForOurs(t *testing.T) {
	owner := openOver(t, func(s store.Store) store.Store { return s }).backend.(*writer)
	now := time.Now()
	open := func(commit func(context.Context, *store.Batch) error) *Log {
		w, err := startWriter(t.Context(), &twin{owner.Store, commit}, &keyring{dir: owner.keys.dir, opts: &Options{}},
			&Options{Clock: func() time.Time { return now }})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = w.Close() })
		return &Log{backend: w}
	}
	winner := open(owner.Commit)
	loser := open(func(ctx context.Context, _ *store.Batch) error {
		if _, err := claim(ctx, winner, intent(0)); err != nil {
			t.Error(err)
		}
		return storetest.ErrInjected
	})
	if _, err := claim(t.Context(), loser, intent(0)); err == nil {
		t.Error("both writers were told to proceed")
	}
}

func TestCallerCannotChangeTheState(t *testing.T) {
	l := openOver(t, func(s store.Store) store.Store { return s })
	signed, err := l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindMandate,
		Mandate: &receipt.Mandate{ID: "m", Version: 1, Agent: "bot", Currency: "USD", Budget: "10"}})
	if err != nil {
		t.Fatal(err)
	}
	signed.Receipt.Mandate.Budget = "1000"
	pay := func(id string) (Answer, error) {
		in := intent(0)
		in.ID, in.Payment = id, &receipt.Payment{Amount: "10", Currency: "USD"}
		return claim(t.Context(), l, in)
	}
	answer, _ := pay("a")
	action, err := l.Settle(t.Context(), answer.Claim, Outcome{Status: receipt.Succeeded})
	if err != nil {
		t.Fatal(err)
	}
	action.Intent.Payment.Amount = "1"
	for id, want := range map[string]string{"a": rules.Skip, "b": rules.Denied} {
		if answer, _ := pay(id); answer.Status != want {
			t.Errorf("%s is answered %s, want %s", id, answer.Status, want)
		}
	}
}

func TestClaimWhoseCallerHasGoneIsDropped(t *testing.T) {
	for _, first := range []int{1, 2} { // behind a lone commit, and gathered beside a shared one
		p := &picky{entered: make(chan struct{}), release: make(chan struct{}), most: 100}
		l := openOver(t, func(s store.Store) store.Store { p.Store = s; return p })
		w, stuck := l.backend.(*writer), make(chan struct{})
		var wg sync.WaitGroup
		if first == 2 { // hold the sequencer, so that the next two calls share a batch
			running := make(chan struct{})
			wg.Go(func() {
				_ = w.submit(t.Context(), nil, nil, func(*batch) error { close(running); <-stuck; return nil })
			})
			<-running
		}
		for n := range first {
			wg.Go(func() { _, _ = claim(t.Context(), l, intent(100+n)) })
		}
		for first == 2 && len(w.queue) < 2 {
			runtime.Gosched()
		}
		close(stuck)
		<-p.entered

		ctx, leave := context.WithCancel(t.Context())
		var jobs []*job
		for n := range 10 {
			req, _ := l.Prepare(intent(n))
			j := newJob(&req.draft, nil, func(b *batch) error { _, err := b.claim(req); return err })
			j.caller, jobs = ctx, append(jobs, j)
			if err := w.enqueue(ctx, j); err != nil {
				t.Fatal(err)
			}
		}
		wg.Go(func() { _, _ = claim(ctx, l, intent(10)) })
		for first == 2 && len(w.queue) > 0 || first == 1 && len(w.queue) < 11 {
			runtime.Gosched()
		}
		leave()
		close(p.release)
		wg.Wait()
		for _, j := range jobs {
			<-j.done
		}
		if head, err := l.Head(t.Context()); err != nil || head.Actions != int64(first) {
			t.Errorf("behind %d: %d actions, %v", first, head.Actions, err)
		}
	}
}

// A tallying store counts its reads.
type tallying struct {
	store.Store
	reads atomic.Int64
}

func (s *tallying) Get(ctx context.Context, key string) ([]byte, error) {
	s.reads.Add(1)
	return s.Store.Get(ctx, key)
}

func TestQuestionsAboutOpenActionsCostWhatTheyShow(t *testing.T) {
	s := new(tallying)
	l := openOver(t, func(st store.Store) store.Store { s.Store = st; return s })
	const open = 1500
	claims := make([]string, open)
	var wg sync.WaitGroup
	for n := range open {
		wg.Go(func() {
			answer, _ := claim(t.Context(), l, intent(n))
			claims[n] = answer.Claim
		})
	}
	wg.Wait()
	count := func(q Query) (n int) {
		for _, err := range l.List(t.Context(), q) {
			if n++; err != nil {
				t.Fatal(err)
			}
		}
		return n
	}
	if n := count(Query{States: []receipt.Status{receipt.Pending}}); n != open {
		t.Fatalf("%d are listed", n)
	}
	for n, status := range []receipt.Status{receipt.Unknown, receipt.Unknown, receipt.Succeeded} {
		if _, err := l.Settle(t.Context(), claims[n], Outcome{Status: status}); err != nil {
			t.Fatal(err)
		}
	}
	s.reads.Store(0)
	tally, err := l.Tally(t.Context())
	unknown, others := count(Query{States: []receipt.Status{receipt.Unknown}}), count(Query{Agent: "other", States: []receipt.Status{receipt.Pending}})
	if err != nil || tally.Actions[receipt.Pending] != open-3 || tally.Actions[receipt.Unknown] != 2 || unknown != 2 || others != 0 || s.reads.Load() > 20 {
		t.Errorf("%v, %v; %d unknown and %d of another agent, in %d reads", tally, err, unknown, others, s.reads.Load())
	}
}
