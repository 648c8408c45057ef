package chain_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// payWith makes a payment whose arguments, result and reason all hold a word.
func payWith(t *testing.T, l *logtest.Log, scope, word string, repeats int) chain.Intent {
	in := logtest.Payment(scope, "1")
	in.Args = map[string]string{"to": word}
	_, err := l.Settle(t.Context(), l.Expect(in, chain.Proceed).Claim,
		chain.Outcome{Status: receipt.Succeeded, Result: bytes.Repeat([]byte(word), repeats), Reason: "for " + word})
	logtest.Must(t, err)
	return in
}

func filesHold(t *testing.T, dir, word string) (found bool) {
	logtest.Must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			data, _ := os.ReadFile(path) // compaction may have removed it
			found = found || bytes.Contains(data, []byte(word))
		}
		return err
	}))
	return found
}

func backUp(t *testing.T, log *chain.Log) []byte {
	var file bytes.Buffer
	_, err := (*engine.Log)(log).Backup(t.Context(), &file, nil)
	logtest.Must(t, err)
	return file.Bytes()
}

func restoreAt(t *testing.T, l *logtest.Log, dir string, from engine.Restoration) error {
	_, err := engine.Restore(t.Context(), dir, engine.Options{KeyFile: filepath.Join(l.Dir, "key.pem")}, from)
	return err
}

func TestErasedBytesLeaveEveryFile(t *testing.T) {
	l := logtest.New(t)
	first := payWith(t, l, "in a table", "PERSONAL", 1)
	l.Restart()
	payWith(t, l, "in a file", "PERSONAL", 20_000)
	payWith(t, l, "in the write-ahead log", "PERSONAL", 2)
	open := l.Expect(logtest.Payment("open", "1"), chain.Proceed)
	_, err := l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindDispatch, Claim: open.Claim,
		Dispatch: &receipt.Dispatch{ID: "n", Digest: canon.Sum([]byte("SIGNED"))}}, []byte("SIGNED"))
	logtest.Must(t, errors.Join(err, os.WriteFile(filepath.Join(l.Dir, "bodies", ".tmp-left"), []byte("PERSONAL"), 0o600)))
	l.Advance(time.Hour)
	payWith(t, l, "newer", "KEPT", 20_000)
	before := backUp(t, l.Log)

	guest, err := chain.Open(t.Context(), l.Dir, &l.Options)
	logtest.Must(t, err)
	done, err := (*engine.Log)(guest).Erase(t.Context(), engine.Erasure{Before: l.Now()})
	if logtest.Must(t, errors.Join(err, guest.Close())); len(done.Refs) != 3 || len(done.Open) != 1 {
		t.Fatalf("erased %+v", done)
	}
	if filesHold(t, l.Dir, "PERSONAL") || !filesHold(t, l.Dir, "KEPT") || !filesHold(t, l.Dir, "SIGNED") {
		t.Fatal("the files hold the wrong bytes")
	}
	if a := l.Expect(first, chain.Skip); !a.ResultOmitted || a.Result != nil || bytes.Contains(backUp(t, l.Log), []byte("PERSONAL")) {
		t.Fatalf("a retry or a backup has erased bytes: %+v", a)
	}
	l.Restart()
	l.Verified()

	var later bytes.Buffer
	dir := filepath.Join(t.TempDir(), "log")
	logtest.Must(t, l.Export(t.Context(), &later))
	logtest.Must(t, restoreAt(t, l, dir, engine.Restoration{Backup: bytes.NewReader(before), CatchUp: &later}))
	if filesHold(t, dir, "PERSONAL") || !filesHold(t, dir, "KEPT") {
		t.Fatal("catching up did not repeat the erasure")
	}
}

// tamper commits a batch behind the log's back.
func tamper(t *testing.T, l *logtest.Log, b store.Batch) {
	b.Size = l.Verified().Receipts
	logtest.Must(t, l.Close())
	st, err := disk.Open(t.Context(), l.Dir)
	logtest.Must(t, err)
	logtest.Must(t, errors.Join(st.Commit(t.Context(), &b), st.Close()))
}

func TestOpeningFinishesAnErasureAndAMissingResultIsDamage(t *testing.T) {
	l := logtest.New(t)
	in := payWith(t, l, "a", "PERSONAL", 1)
	if tamper(t, l, store.Batch{Erase: []string{l.Expect(in, chain.Skip).Ref}}); !filesHold(t, l.Dir, "PERSONAL") {
		t.Fatal("nothing is left to finish")
	}
	if l.Restart(); filesHold(t, l.Dir, "PERSONAL") {
		t.Fatal("the bytes are still there")
	}
	_, claimed := l.Claim(t.Context(), in) // no receipt says that it was erased
	_, checked := (*engine.Log)(l.Log).Check(t.Context())
	if !errors.Is(claimed, chain.ErrDamaged) || !errors.Is(checked, chain.ErrDamaged) {
		t.Fatalf("claim: %v; check: %v", claimed, checked)
	}
}

func TestRepairUndoesWhatCheckFinds(t *testing.T) {
	l := logtest.New(t)
	in := payWith(t, l, "a", "result", 20_000)
	ref, _ := hex.DecodeString(l.Expect(in, chain.Skip).Ref)
	tamper(t, l, store.Batch{State: map[string][]byte{"A" + string(ref): nil}})
	l.Restart()
	if _, err := (*engine.Log)(l.Log).Check(t.Context()); !errors.Is(err, chain.ErrDamaged) {
		t.Fatal(err)
	}
	logtest.Must(t, l.Close())
	_, err := engine.Repair(t.Context(), l.Dir, engine.Options{Clock: l.Now})
	logtest.Must(t, err)
	l.Restart()
	_, err = (*engine.Log)(l.Log).Check(t.Context())
	if logtest.Must(t, err); len(l.Expect(in, chain.Skip).Result) != 120_000 {
		t.Fatal("the result is lost")
	}
}

func TestUpkeepUnderLoad(t *testing.T) {
	l := logtest.New(t)
	var n atomic.Int64
	var stop atomic.Bool
	var load sync.WaitGroup
	for range 8 {
		load.Go(func() {
			for !stop.Load() && n.Load() < 3000 {
				payWith(t, l, fmt.Sprint(n.Add(1)), "result", 3000)
			}
		})
	}
	defer load.Wait()
	defer stop.Store(true)
	for range 3 {
		payWith(t, l, fmt.Sprint("erased/", n.Add(1)), "PERSONAL", 1)
		_, err := (*engine.Log)(l.Log).Check(t.Context())
		logtest.Must(t, err)
	}
	var refs []string
	for a, err := range l.List(t.Context(), chain.Query{}) {
		if logtest.Must(t, err); strings.HasPrefix(a.Intent.Scope, "erased/") {
			refs = append(refs, a.Ref)
		}
	}
	_, err := (*engine.Log)(l.Log).Erase(t.Context(), engine.Erasure{Refs: refs})
	if logtest.Must(t, err); filesHold(t, l.Dir, "PERSONAL") {
		t.Fatal("the bytes are still there")
	}
	logtest.Must(t, restoreAt(t, l, filepath.Join(t.TempDir(), "log"), engine.Restoration{Backup: bytes.NewReader(backUp(t, l.Log))}))
}

func TestASpoiledFileLeavesNoLog(t *testing.T) {
	l := logtest.New(t)
	payWith(t, l, "a", "result", 1)
	var export bytes.Buffer
	logtest.Must(t, l.Export(t.Context(), &export))
	dir, rng := filepath.Join(t.TempDir(), "log"), rand.New(rand.NewPCG(1, 2))
	for i := range 24 {
		file := bytes.Clone([][]byte{backUp(t, l.Log), export.Bytes()}[i%2])
		if at := rng.IntN(len(file) - 2); i%3 == 0 {
			file = file[:at]
		} else {
			file[at] ^= 1
		}
		err := restoreAt(t, l, dir, engine.Restoration{Backup: bytes.NewReader(file)})
		if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
			t.Fatalf("case %d: %v, and left %v", i, err, left)
		}
	}
}
