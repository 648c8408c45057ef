package disk

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
)

const childVariable = "COUNTERFOIL_TEST_WRITER"

// catchUp brings the model to the size that the store claims, and returns it.
func catchUp(t *testing.T, s *Store, m *storetest.Model) int {
	head, err := s.Get(context.Background(), "head")
	must(t, err)
	size, err := strconv.Atoi(string(head))
	must(t, err)
	for len(m.Lines) < size {
		m.Apply(m.Next())
	}
	return size
}

// writeUntilKilled prints each acknowledged size. It reloads often, so that
// kills land in opening and closing too.
func writeUntilKilled(t *testing.T, dir string) {
	s, m := open(t, dir), new(storetest.Model)
	catchUp(t, s, m)
	for {
		for range 12 {
			extend(t, s, m, 1)
			fmt.Println(len(m.Lines))
		}
		must(t, s.Reload(t.Context()))
	}
}

func TestKilledWriterLosesNothing(t *testing.T) {
	if dir := os.Getenv(childVariable); dir != "" {
		writeUntilKilled(t, dir)
	}
	dir, m := newLog(t)
	rng := rand.New(rand.NewPCG(*seed, 0))
	for range *rounds {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env, child.Stderr = append(os.Environ(), childVariable+"="+dir), os.Stderr
		out, err := child.StdoutPipe()
		must(t, err)
		must(t, child.Start())
		acknowledged, killAt := 0, []int{12, 1 + rng.IntN(12)}[rng.IntN(2)]
		for lines := bufio.NewScanner(out); lines.Scan(); {
			acknowledged, err = strconv.Atoi(lines.Text())
			must(t, err)
			if killAt--; killAt == 0 {
				_, err := Open(t.Context(), dir)
				wantError(t, err, store.ErrLocked)
				time.Sleep(time.Duration(rng.IntN(15_000)) * time.Microsecond) // varies the instant; nothing waits on it
				must(t, child.Process.Kill())
			}
		}
		if err := child.Wait(); killAt > 0 {
			t.Fatalf("the child ended by itself: %v", err)
		}
		s := open(t, dir)
		if size := catchUp(t, s, m); size < acknowledged {
			t.Fatalf("%d receipts were acknowledged, and %d are left", acknowledged, size)
		}
		compare(t, s, m)
		must(t, s.Close())
	}
}

// A power cut can take the index and head back to their last sync.
func TestJournalRestoresWhatWasNotSynced(t *testing.T) {
	dir, m := newLog(t)
	old := snapshot(t, dir)
	s := open(t, dir)
	extend(t, s, m, 100)
	if s.index.buckets == firstBuckets {
		t.Fatal("the index did not grow")
	}
	crashed := snapshot(t, dir)
	crashed[headFile], crashed[indexFile] = old[headFile], old[indexFile]
	compare(t, open(t, crashed.restore(t)), m)
}

func TestJournalReusesItsKeys(t *testing.T) {
	dir, m := newLog(t)
	old := snapshot(t, dir)
	s := open(t, dir)
	// Skipping ahead stands in for thousands of batches that change nothing.
	for range 5 {
		s.at.commit += journalLength/4 - 1
		extend(t, s, m, 1)
	}
	must(t, s.awaitSync())
	if behind := s.at.commit - s.index.synced.commit; behind >= journalLength/2 {
		t.Fatalf("the index on disk is %d batches behind", behind)
	}
	must(t, s.Reload(t.Context()))
	s.at.commit = 2*journalLength - 4
	extend(t, s, m, 1)
	must(t, s.Reload(t.Context()))
	synced := snapshot(t, dir)
	extend(t, s, m, 6) // past the point where the journal's keys start again
	compare(t, open(t, snapshot(t, dir).with(indexFile, synced[indexFile]).restore(t)), m)
	must(t, s.Close())
	now := snapshot(t, dir)
	now[indexFile] = old[indexFile]
	_, err := Open(t.Context(), now.restore(t))
	wantError(t, err, store.ErrDamaged)
}
