//go:build torture && linux

package torture

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// injected finds the file of a call that strace made fail.
	injected = regexp.MustCompile(`(?m)^\w+\((?:\d+<([^>]*)>|[^"\n]*"([^"]*)")?.*\(INJECTED\)$`)
	numbered = regexp.MustCompile(`[0-9a-f]{16,}|\d+`)
)

// failing wraps the binary so that the nth such call of each thread fails. A failed
// write is lost. A failed sync leaves the data in the page cache: saved, but reported as failed.
func failing(t *testing.T, c cli, call string, n int) (cli, func() []string) {
	traces := t.TempDir()
	c.wrapper = []string{"strace", "-ff", "-qq", "-y", "-s0", "--seccomp-bpf", "-o", filepath.Join(traces, "trace"),
		"-e", "trace=" + call, "-e", fmt.Sprintf("inject=%s:error=EIO:when=%d", call, n)}
	if call == "write" { // the runtime and the replies need theirs
		c.wrapper = append(c.wrapper, "-P", filepath.Join(c.dir, "db", "MANIFEST"))
	}
	return c, func() (hit []string) {
		files, _ := filepath.Glob(filepath.Join(traces, "*"))
		for _, path := range files {
			trace, err := os.ReadFile(path)
			must(t, err)
			for _, m := range injected.FindAllStringSubmatch(string(trace), -1) {
				name := strings.TrimPrefix(m[1]+m[2], filepath.Dir(c.dir)+"/")
				hit = append(hit, strings.TrimSpace(call+" "+numbered.ReplaceAllString(name, "N")))
			}
		}
		return hit
	}
}

// failOnce takes a crashed log through recovery, work, a large result and closing.
func failOnce(t *testing.T, c cli, l *ledger, call string, n int) (hit []string, end string) {
	traced, hits := failing(t, c, call, n)
	s := traced.start(t)
	if s.ready() == nil {
		scope := l.fresh() + "07"
		if answer, _ := l.claim(s, scope); answer.Claim != "" {
			_ = l.settle(s, scope, answer.Claim, fates[0])
		}
		for range 2 { // a caller stops at its first error
			_ = l.load(s, dice(t), 3, 2)()
		}
	}
	err := s.stop()
	if end = "all there"; crashed(err) {
		if end = "a panic, then all there"; !strings.Contains(err.Error(), "input/output error") {
			t.Errorf("it died without saying why: %v", err)
		}
	}
	hit = hits()
	defer func() {
		if t.Failed() {
			t.Logf("failed %q, and the process said: %v", hit, err)
		}
	}()
	if slices.Contains(hit, "fsync log/db/MANIFEST") {
		// Badger deletes the table that the manifest now names. Refusing is safe, if costly.
		if judge(t, c, l) != "all there" {
			if _, err := c.run(nil, "check", "--repair"); err != nil {
				return hit, "a refusal that check --repair cannot mend"
			}
			end = "a refusal that check --repair mends"
		}
	}
	l.audit(t, c.dir)
	return hit, end
}

func TestSystemCallsFail(t *testing.T) {
	if out, err := exec.Command("strace", "-e", "inject=fsync:error=EIO", "true").CombinedOutput(); err != nil {
		t.Skipf("strace cannot inject faults here: %v %s", err, out)
	}
	results := newTally(t)
	sound, told := lived(t, true)
	for _, call := range []string{"fsync", "fdatasync", "msync", "pwrite64", "write", "ftruncate", "renameat", "unlinkat"} {
		// n rises until no thread makes that many calls.
		for n, misses := 1, 0; n <= length(3, 60) && misses < length(1, 3) && inTime(); n++ {
			misses++
			for try := range length(1, 3) {
				t.Run(fmt.Sprintf("%s-%d-%d", call, n, try), func(t *testing.T) {
					c, l := told.fork(t, sound)
					hit, end := failOnce(t, c, l, call, n)
					for _, what := range hit {
						results.add(what, 1)
						results.add("all failed calls", 1)
						misses = 0
					}
					results.add("runs that ended in "+end, 1)
				})
			}
		}
	}
	if results.of("all failed calls") == 0 {
		t.Error("no call was made to fail")
	}
}
