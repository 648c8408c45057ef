package disk

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"
)

const syncVariable = "COUNTERFOIL_TEST_SYNCS"

// A kill leaves unsynced writes in the page cache, so only the system calls show
// whether a commit would outlast a power cut.
func TestEachCommitIsSyncedBeforeItReturns(t *testing.T) {
	const commits = 14
	if mode := os.Getenv(syncVariable); mode != "" {
		knownBadger = mode == "known"
		dir, m := newLog(t)
		s := open(t, dir)
		for range commits { // enough for a second write-ahead log
			b := m.Next()
			b.State["big"], b.Bodies = bytes.Repeat([]byte{1}, 600<<10), nil
			fmt.Println("begin")
			must(t, s.Commit(t.Context(), b))
			fmt.Println("acknowledged", walName(s.db.memTable))
			m.Apply(b)
		}
		return
	}
	if _, err := exec.LookPath("strace"); err != nil {
		t.Skip("needs strace")
	}
	for _, mode := range []string{"known", "unknown"} {
		path := filepath.Join(t.TempDir(), "trace")
		child := exec.CommandContext(t.Context(), "strace", "-f", "-y", "-o", path, "-e", "trace=write,fsync,fdatasync,msync",
			os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), syncVariable+"="+mode)
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		trace, err := os.ReadFile(path)
		must(t, err)
		spans := regexp.MustCompile(`(?s)"begin\\n"(.*?)"acknowledged (\d+\.mem)`).FindAllStringSubmatch(string(trace), -1)
		if len(spans) != commits || spans[0][2] == spans[commits-1][2] {
			t.Fatalf("%s: %d commits were traced, or all went to one file", mode, len(spans))
		}
		for i, span := range spans {
			calls, wal := span[1], span[2]
			fileSync := `fdatasync\(\d+<[^>]*/` + wal
			if mode == "unknown" {
				fileSync = `msync\(.*MS_SYNC`
			}
			if !regexp.MustCompile(fileSync).MatchString(calls) {
				t.Errorf("%s: commit %d was acknowledged with no sync of %s", mode, i, wal)
			}
			if i > 0 && wal != spans[i-1][2] && !regexp.MustCompile(`fsync\(\d+<[^>]*/db>`).MatchString(calls) {
				t.Errorf("%s: commit %d was acknowledged with no sync of the folder that holds %s", mode, i, wal)
			}
		}
	}
}

func TestFailedSyncIsReported(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	defer func() { _, _ = r.Close(), w.Close() }()
	if syncWAL(w) == nil {
		t.Error("a pipe cannot be synced, so syncWAL did not ask the system")
	}
}

func TestOnlyTheTestedBadgerIsSyncedByUs(t *testing.T) {
	mod, err := os.ReadFile("../../../go.mod")
	must(t, err)
	if !strings.Contains(string(mod), testedBadger.Path+" "+testedBadger.Version+"\n") || !knownBadger {
		t.Error("go.mod has another Badger: run `make torture` with testedBadger set to it")
	}
	newer, forked := testedBadger, testedBadger
	newer.Version, forked.Replace = "v4.99.0", &debug.Module{Path: "../fork"}
	for _, m := range []*debug.Module{&newer, &forked, {}} {
		if linksTestedBadger(&debug.BuildInfo{Deps: []*debug.Module{m}}, true) {
			t.Errorf("%+v is taken for the tested one", m)
		}
	}
	if !linksTestedBadger(&debug.BuildInfo{Deps: []*debug.Module{&testedBadger}}, true) {
		t.Error("the tested one is not recognised")
	}
}
