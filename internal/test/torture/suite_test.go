//go:build torture && linux

package torture

import (
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

var (
	long = flag.Bool("long", false, "run at full length")
	seed = flag.Uint64("seed", 1, "chooses the faults")
	span = flag.Duration("for", 0, "begin no more kills, damage or failed calls after this long")

	began   = time.Now()
	program string
	must    = logtest.Must
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "torture")
	if err != nil {
		panic(err)
	}
	program = filepath.Join(dir, "counterfoil")
	code := 1
	if out, err := exec.Command("go", "build", "-o", program, "../../../cmd/counterfoil").CombinedOutput(); err != nil {
		fmt.Printf("building the binary: %v\n%s", err, out)
	} else {
		code = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func length(short, full int) int {
	if *long {
		return full
	}
	return short
}

func inTime() bool { return *span == 0 || time.Since(began) < *span }

// dice depend on the seed and the test's name alone, so -run repeats one round.
func dice(t *testing.T) *rand.Rand {
	name := fnv.New64a()
	name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(*seed, name.Sum64()))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// A tally counts what really happened, and prints it when the test ends.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func newTally(t *testing.T) *tally {
	c := &tally{counts: map[string]int{}}
	t.Cleanup(func() {
		report := fmt.Sprintf("seed %d", *seed)
		for _, what := range slices.Sorted(maps.Keys(c.counts)) {
			report += fmt.Sprintf("\n%7d  %s", c.counts[what], what)
		}
		t.Log(report)
	})
	return c
}

func (c *tally) add(what string, n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts[what] += n
}

func (c *tally) of(what string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts[what]
}

// copyFolder keeps holes: a crashed log has large sparse files.
func copyFolder(t *testing.T, from string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "log")
	if out, err := exec.Command("cp", "-a", "--sparse=always", from, to).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return to
}
