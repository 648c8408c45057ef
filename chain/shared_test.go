package chain_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// join opens l's folder again, as another process would.
func join(t *testing.T, l *logtest.Log) *chain.Log {
	t.Helper()
	guest, err := chain.Open(t.Context(), l.Dir, &chain.Options{Clock: l.Now, Actor: "guest"})
	must(t, err)
	t.Cleanup(func() { must(t, guest.Close()) })
	return guest
}

func TestGuestNeedsNoKeyUntilItTakesOver(t *testing.T) {
	l, ctx := logtest.New(t), t.Context()
	key := filepath.Join(l.Dir, "key.pem")
	must(t, os.Rename(key, key+".away"))
	guest := join(t, l)

	in := payment("order", "1")
	in.Args, in.ID = json.RawMessage(`{"big":1e20,"text":"<é>"}`), "o-1"
	result := []byte("\xff\x00 not text")
	first, err := guest.Do(ctx, in, returning(chain.Outcome{Result: result}, nil))
	must(t, err)
	if again, _ := guest.Claim(ctx, in); again.Status != chain.Skip || !bytes.Equal(again.Result, result) {
		t.Errorf("the retry got %+v", again)
	}
	l.Expect(in, chain.Skip)
	if receipts, err := guest.Receipts(ctx, first.Ref); err != nil || receipts[0].Actor != "guest" || receipts[1].Actor != "guest" {
		t.Errorf("receipts %+v, %v", receipts, err)
	}
	if _, err := guest.Settle(ctx, first.Ref, chain.Outcome{Status: receipt.Failed}); !errors.Is(err, &receipt.Error{Code: "no_authorization"}) {
		t.Errorf("an error lost its code on the way: %v", err)
	}
	var ours, theirs bytes.Buffer
	if must(t, errors.Join(guest.Export(ctx, &ours), l.Export(ctx, &theirs))); ours.String() != theirs.String() {
		t.Error("the guest's export differs from the holder's")
	}

	must(t, l.Close())
	if _, err := guest.Claim(ctx, payment("next", "1")); !strings.Contains(fmt.Sprint(err), "key is missing") {
		t.Errorf("a takeover with no key: %v", err)
	}
	must(t, os.Rename(key+".away", key))
	_, err = guest.Claim(ctx, payment("next", "1"))
	must(t, err)
}

func TestSocketInALongPathIsPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 50), "log")
	holder, err := chain.Create(t.Context(), dir, nil)
	must(t, err)
	socket := filepath.Join(dir, "socket")
	if info, err := os.Stat(socket); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	guest, err := chain.Open(t.Context(), dir, nil)
	must(t, err)
	_, err = guest.Claim(t.Context(), payment("order", "1"))
	must(t, errors.Join(err, guest.Close(), holder.Close()))
	if _, err := os.Stat(socket); err == nil {
		t.Error("the socket outlived its holder")
	}
	if _, err := guest.Claim(t.Context(), payment("other", "1")); err == nil {
		t.Error("a closed guest took over")
	}
}

func TestGuestGetsTheHoldersReconcile(t *testing.T) {
	l := logtest.New(t, func(o *chain.Options) {
		o.Reconcile = func(ctx context.Context, log *chain.Log, ref string) error {
			action, _ := log.Action(ctx, ref)
			_, err := log.Resolve(ctx, action, chain.Outcome{Status: receipt.Succeeded, Reason: "found"})
			return err
		}
	})
	l.Report(l.Expect(payment("order", "1"), chain.Proceed), receipt.Unknown)
	if answer, err := join(t, l).Claim(t.Context(), payment("order", "1")); answer.Status != chain.Skip {
		t.Errorf("got %q, %v", answer.Status, err)
	}
}

// loseReply stands between a holder and its next guests. It drops the first reply
// that holds a word, and closes the holder.
func loseReply(t *testing.T, l *logtest.Log, word string) (lost *atomic.Bool) {
	t.Chdir(l.Dir) // for short addresses
	must(t, os.Rename("socket", "behind"))
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: "socket"})
	must(t, err)
	listener.SetUnlinkOnClose(false)
	t.Cleanup(func() { _ = listener.Close() })
	lost, holder := new(atomic.Bool), l.Log
	go func() {
		guest, _ := listener.Accept()
		behind, err := net.Dial("unix", "behind")
		if guest == nil || err != nil {
			return
		}
		defer func() { _, _, _ = holder.Close(), behind.Close(), guest.Close() }()
		go func() { _, _ = io.Copy(behind, guest) }()
		for reply := make([]byte, 1<<16); ; {
			n, err := behind.Read(reply)
			if lost.Store(bytes.Contains(reply[:n], []byte(word))); err != nil || lost.Load() {
				return
			}
			_, _ = guest.Write(reply[:n])
		}
	}()
	return lost
}

func TestLostProceedIsHeardAfterTakeover(t *testing.T) {
	l := logtest.New(t)
	lost := loseReply(t, l, "PROCEED")
	guest := join(t, l)
	if answer, err := guest.Claim(t.Context(), payment("order", "1")); err != nil || answer.Attempt != 1 || !lost.Load() {
		t.Fatalf("got %+v, %v; lost: %v", answer, err, lost.Load())
	}
	if _, err := guest.Claim(t.Context(), payment("order", "1")); !errors.Is(err, chain.Pending) {
		t.Errorf("another call got %v", err)
	}
}

func TestLostFindingIsRecordedOnce(t *testing.T) {
	l := logtest.New(t)
	seen := l.Report(l.Expect(payment("order", "1"), chain.Proceed), receipt.Unknown)
	lost := loseReply(t, l, `"finding"`)
	guest := join(t, l)
	action, err := guest.Resolve(t.Context(), seen, chain.Outcome{Status: receipt.Failed, Reason: "not in the books"})
	if receipts, _ := guest.Receipts(t.Context(), seen.Ref); err != nil || action.State != receipt.Failed || len(receipts) != 3 || !lost.Load() {
		t.Errorf("%s after %d receipts, %v; lost: %v", action.State, len(receipts), err, lost.Load())
	}
}

// race has callers on each log try the same payments. Each must run exactly once,
// and no call may fail. midway runs while calls are in flight.
func race(t *testing.T, logs []*chain.Log, midway func()) (payments int64) {
	var runs [150]atomic.Int32
	var callers sync.WaitGroup
	for n := range 4 * len(logs) {
		callers.Go(func() {
			for i := range runs {
				i = (i + n%4*len(runs)/4) % len(runs)
				_, err := logs[n/4].Do(t.Context(), payment(fmt.Sprint("order", i), "1"), func(context.Context, chain.Answer) (chain.Outcome, error) {
					if runs[i].Add(1) == 1 && i == 10 {
						midway()
					}
					return chain.Outcome{}, nil
				})
				if err != nil && !errors.Is(err, chain.Pending) {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	for i := range runs {
		if runs[i].Load() != 1 {
			t.Errorf("payment %d ran %d times", i, runs[i].Load())
		}
	}
	return int64(len(runs))
}

func TestGuestsOutliveAHolderThatCloses(t *testing.T) {
	l := logtest.New(t)
	payments := race(t, []*chain.Log{join(t, l), join(t, l), join(t, l)}, func() { _ = l.Close() })
	if l.Restart(); l.Verified().Actions[receipt.Succeeded] != payments {
		t.Errorf("some were left open: %v", l.Verified().Actions)
	}
}

func TestGuestsOutliveAHolderThatIsKilled(t *testing.T) {
	const variable = "COUNTERFOIL_TEST_HOLD"
	if dir := os.Getenv(variable); dir != "" {
		_, err := chain.Open(t.Context(), dir, nil)
		fmt.Println(err)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	l := logtest.New(t)
	l.Advance(time.Since(l.Now()) + time.Minute) // the other process has the real clock
	must(t, l.Close())
	holder := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), variable+"="+l.Dir)
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	must(t, holder.Start())
	defer func() { _, _ = stdin.Close(), holder.Wait() }()
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the holder said %q", line)
	}
	payments := race(t, []*chain.Log{join(t, l), join(t, l), join(t, l)}, func() { _ = holder.Process.Kill() })
	if l.Restart(); l.Verified().Actions[receipt.Succeeded] != payments {
		t.Errorf("some were left open: %v", l.Verified().Actions)
	}
}

func TestChainLinksNoService(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", ".").Output()
	must(t, err)
	for _, name := range []string{"prometheus", "internal/service", "openapi"} {
		if bytes.Contains(deps, []byte(name)) {
			t.Errorf("chain links %s", name)
		}
	}
}
