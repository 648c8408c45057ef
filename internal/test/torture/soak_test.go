//go:build torture && linux

package torture

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// openFiles counts a server's open files. Badger keeps one for each table, so those grow
// with the log, and are counted apart; unless one has been deleted, which would be a leak.
func (s *server) openFiles(t *testing.T) (tables, others int) {
	links, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.Process.Pid))
	must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasSuffix(target, ".sst") {
			tables++
		} else {
			others++
		}
	}
	return tables, others
}

// upkeep does an operator's chores beside a running server.
func upkeep(t *testing.T, c cli, s *server, round int, backup string) {
	answer, err := s.Claim(t.Context(), order(fmt.Sprint("private:", round)))
	must(t, err)
	must(t, second(s.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: resultOf("07")})))
	for _, args := range [][]string{{"erase", answer.Ref}, {"backup", backup}, {"key", "rotate"}} {
		must(t, second(c.run(nil, args...)))
	}
}

func TestSoak(t *testing.T) {
	rounds, period := length(12, 60), time.Duration(length(0, 10))*time.Second
	c, l := newLog(t)
	r, backup := dice(t), filepath.Join(t.TempDir(), "backup")
	s := cli{dir: c.dir, life: time.Hour}.serve(t)
	var memory, files []int
	for round := range rounds {
		next, wait := time.After(period), l.load(s, r, 8, length(25, 300))
		upkeep(t, c, s, round, backup)
		must(t, wait())
		<-next
		_, others := s.openFiles(t)
		memory, files = append(memory, s.status(t, "RssAnon")), append(files, others)
	}
	tables, _ := s.openFiles(t)
	t.Logf("%d rounds, %d claims, %d tables\nmemory that is not mapped files, MiB: %v\nother open files: %v", rounds, len(l.receipts), tables, memory, files)

	// The first third is for warming up. Compaction and the collector make memory swing, so the
	// least of a third is compared: what leaks raises even that.
	middle, last := rounds/3, 2*rounds/3
	if slices.Min(memory[last:]) > slices.Max(memory[middle:last])+32 || slices.Max(memory) >= 600 {
		t.Error("memory grows")
	}
	if slices.Min(files[last:]) > slices.Max(files[:middle])+2 {
		t.Error("open files grow")
	}
	must(t, s.stop())
	l.audit(t, c.dir)
	must(t, second(c.run(nil, "check")))
}
