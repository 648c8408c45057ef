package chain

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/store/storetest"
)

// openOver makes a log whose store is wrapped.
func openOver(t *testing.T, wrap func(store.Store) store.Store) *Log {
	dir := filepath.Join(t.TempDir(), "log")
	l, err := Create(t.Context(), dir, nil)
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

func intent(n int) Intent { return Intent{Agent: "bot", Type: "email.send", Scope: fmt.Sprint(n)} }

func TestWriteThatFailsEitherWay(t *testing.T) {
	for _, fault := range []storetest.Fault{storetest.Lost, storetest.Saved} {
		for nth := 1; nth <= 2; nth++ { // the authorization, then the outcome
			faulty := new(storetest.Faulty)
			l := openOver(t, func(s store.Store) store.Store { faulty.Store = s; return faulty })
			faulty.Fail(nth, fault)
			runs, errs := 0, make([]error, 3)
			for i := range errs {
				_, errs[i] = l.Do(t.Context(), intent(0), func(context.Context, Answer) (Outcome, error) {
					runs++
					return Outcome{}, nil
				})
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
				if _, err := l.Claim(t.Context(), intent(n)); err != nil {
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
		if answer, err := l.Claim(t.Context(), intent(99)); !errors.Is(err, ErrDamaged) || answer.Status != "" {
			t.Errorf("a store that cannot be read gave %q, %v", answer.Status, err)
		}
	}
}
