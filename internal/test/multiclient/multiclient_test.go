package multiclient

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

// A track is one race: a log, and a bank that has no idempotency keys to save it.
type track struct {
	binary, self string
	folder, bank string
	charges      atomic.Int32
}

var entrants = []struct {
	name  string
	start func(*testing.T, *track) racer
}{{"go", startGo}, {"python", startPython}, {"mcp", startMCP}}

// The moments at which the holder is killed.
const (
	claiming     = "while all claim"
	holderPaying = "while it pays"
	otherPaying  = "while another pays"
)

func TestOnePaymentWhileTheHolderIsKilled(t *testing.T) {
	if exec.CommandContext(t.Context(), "python3", "-c", "import sys; assert sys.version_info >= (3, 10)").Run() != nil {
		t.Skip("needs python3, 3.10 or later")
	}
	self, err := os.Executable()
	must(t, err)
	binary := filepath.Join(t.TempDir(), "counterfoil.exe")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../../cmd/counterfoil").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	random := rand.New(rand.NewPCG(4, 2))
	for holder, entrant := range entrants {
		for _, moment := range []string{claiming, holderPaying, otherPaying} {
			delay := time.Duration(random.IntN(3000)) * time.Microsecond
			t.Run(fmt.Sprintf("%s holds and is killed %s", entrant.name, moment), func(t *testing.T) {
				t.Parallel()
				tr := &track{binary: binary, self: self, folder: filepath.Join(t.TempDir(), "log")}
				key := tr.command(t, "init")
				tr.race(t, holder, moment, delay)
				export := filepath.Join(t.TempDir(), "export.jsonl")
				must(t, os.WriteFile(export, []byte(tr.command(t, "export")), 0o600))
				tr.command(t, "verify", export, "--key", strings.TrimSpace(key))
			})
		}
	}
}

func (tr *track) race(t *testing.T, holder int, moment string, delay time.Duration) {
	paying, killed := make(chan struct{}), make(chan struct{})
	bank := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := tr.charges.Add(1)
		if n == 1 {
			close(paying)
		}
		<-killed
		_, _ = fmt.Fprintf(w, "ch_%d", n)
	}))
	defer bank.Close()
	release := sync.OnceFunc(func() { close(killed) })
	defer release()
	tr.bank = bank.URL

	// The first to open the log holds it.
	racers, answers := make([]racer, len(entrants)), make([]string, len(entrants))
	for i := range racers {
		racers[i] = entrants[(holder+i)%len(entrants)].start(t, tr)
	}
	var running sync.WaitGroup
	first := map[string]int{holderPaying: 0, otherPaying: 1}[moment]
	running.Go(func() { answers[first] = racers[first].pay() })
	if moment != claiming {
		select {
		case <-paying:
		case <-time.After(time.Minute):
			t.Fatal("the first racer did not pay")
		}
	}
	for i := range racers {
		if i != first {
			running.Go(func() { answers[i] = racers[i].pay() })
		}
	}
	time.Sleep(delay) // it only varies the moment: any is right
	victim, err := os.FindProcess(racers[0].pid)
	must(t, err)
	must(t, victim.Kill())
	release()
	running.Wait()

	var retries []string
	for _, r := range racers {
		retries = append(retries, r.pay())
	}
	tr.judge(t, moment, answers, retries)
}

var refusal = regexp.MustCompile(`(?i)pending|under way`)

// judge takes what each racer was told, the holder first.
func (tr *track) judge(t *testing.T, moment string, answers, retries []string) {
	t.Logf("answers %q, then %q", answers, retries)
	var actions []receipt.Action
	must(t, json.Unmarshal([]byte(tr.command(t, "list", "--json")), &actions))
	actions = slices.DeleteFunc(actions, func(a receipt.Action) bool { return a.Intent.Payment == nil })
	if len(actions) != 1 || actions[0].Attempt != 1 || tr.charges.Load() > 1 {
		t.Fatalf("the bank has %d charges, and the log has %+v", tr.charges.Load(), actions)
	}
	// Only a payer that died with the holder can leave the action open.
	succeeded, payerMayBeGone := actions[0].State == receipt.Succeeded, moment != otherPaying && retries[0] == gone
	if succeeded && tr.charges.Load() != 1 || !succeeded && (!payerMayBeGone || actions[0].State != receipt.Pending) {
		t.Errorf("the action is %s, and the bank has %d charges", actions[0].State, tr.charges.Load())
	}
	for i, answer := range slices.Concat(answers, retries) {
		done := strings.HasPrefix(answer, "done") && strings.Contains(answer, "ch_1")
		switch isRetry := i >= len(answers); {
		case answer == gone && i%len(answers) == 0:
		case done && succeeded:
		case !done && refusal.MatchString(answer) && (!isRetry || !succeeded):
		default:
			t.Errorf("answer %d is %q, and the action is %s", i, answer, actions[0].State)
		}
	}
}

func (tr *track) command(t *testing.T, words ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), tr.binary, words...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "COUNTERFOIL_LOG="+tr.folder), t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v: %s", words, err, out)
	}
	return string(out)
}
