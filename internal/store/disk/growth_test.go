package disk

import (
	"fmt"
	"sync"
	"testing"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/atomicfile"
)

func TestIndexGrowsBesideReadsAndCommits(t *testing.T) {
	dir := t.TempDir()
	must(t, Create(t.Context(), dir, &store.Batch{}, nil))
	s, want := open(t, dir), map[string][]byte{}
	commit := func(changes map[string][]byte) {
		must(t, s.Commit(t.Context(), &store.Batch{State: changes}))
		for key, value := range changes {
			want[key] = value
		}
	}
	add := func(n int) {
		changes := map[string][]byte{}
		for i := range n {
			changes[fmt.Sprint(len(want)+i)] = []byte("first")
		}
		commit(changes)
	}
	check := func(s *Store) {
		t.Helper()
		for key, value := range want {
			if got, err := s.Get(t.Context(), key); err != nil || string(got) != string(value) {
				t.Fatalf("%s is %q, not %q (%v)", key, got, value, err)
			}
		}
	}
	for s.index.buckets < 2*growthStep {
		add(50)
	}

	halfway, resume := make(chan struct{}), make(chan struct{})
	release, usual := sync.OnceFunc(func() { close(resume) }), beforeGrowthStep
	defer func() { release(); must(t, s.Close()); beforeGrowthStep = usual }()
	must(t, s.Reload(t.Context())) // so that none is under way
	buckets := s.index.buckets
	beforeGrowthStep = func(copied uint64) {
		if copied == buckets/2 {
			close(halfway)
			<-resume
		}
	}
	for s.growth == nil {
		add(20)
	}
	<-halfway
	changes := map[string][]byte{}
	for i := range 400 { // in both halves
		changes[fmt.Sprint(2*i)], changes[fmt.Sprint(2*i+1)] = []byte("second"), nil
	}
	commit(changes)
	add(40)
	check(s)
	check(open(t, snapshot(t, dir).restore(t))) // as after a crash

	release()
	<-s.growth.done
	if add(1); s.index.buckets != 2*buckets {
		t.Fatalf("the index has %d buckets, and had %d", s.index.buckets, buckets)
	}
	check(s)
	must(t, s.Reload(t.Context()))
	if check(s); s.index.buckets != 2*buckets || len(glob(t, dir, atomicfile.DraftPrefix+"*")) > 0 {
		t.Errorf("the larger index is not in place: %v", glob(t, dir, "*"))
	}
}
