package verify_test

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// saved returns the state after an export that passes.
func saved(t testing.TB, export []byte) []byte {
	t.Helper()
	var state verify.State
	defer state.Close()
	read(t, export, verify.Options{State: &state})
	var file bytes.Buffer
	logtest.Must(t, state.Save(&file))
	return file.Bytes()
}

// resume checks an export with a saved state.
func resume(t testing.TB, file, export []byte, opts verify.Options) *verify.Report {
	t.Helper()
	opts.State = new(verify.State)
	defer opts.State.Close()
	logtest.Must(t, opts.State.Load(bytes.NewReader(file)))
	return read(t, export, opts)
}

func from(export []byte, seq int) []byte { return slices.Concat(linesOf(export)[seq:]...) }

func TestResumingAnywhereGivesTheSameReport(t *testing.T) {
	receipts := story()
	whole := forge.New(key, receipts...).Export()
	want := read(t, whole, trusting)
	for size := 1; size <= len(receipts); size++ {
		state := saved(t, forge.New(key, receipts[:size]...).Export())
		for start := 0; start <= size; start++ {
			got := resume(t, state, from(whole, start), trusting)
			if got.NotChecked = want.NotChecked; !reflect.DeepEqual(got, want) {
				t.Errorf("saved at %d, from %d: %+v, %v", size, start, got, got.Error)
			}
		}
	}
}

// The log is long enough for its state to fill several frames and the temporary file.
func TestARepeatOfAnEarlierMonthIsCaught(t *testing.T) {
	const n = 4000
	l := payments(n)
	state := saved(t, l.Export())
	l.Append(forge.Authorization(*payment(3).Intent, payment(n).Time))
	whole := read(t, l.Export(), trusting)
	if whole.Verdict != verify.Invalid {
		t.Fatal("the repeat passes in the whole log")
	}
	expect(t, resume(t, state, from(l.Export(), 2*n+1), trusting), verify.Invalid, whole.Error.Code, 1)
}

func TestAPartMustExtendTheState(t *testing.T) {
	state, next := saved(t, payments(2).Export()), payments(4).Export()
	fork := forge.New(key, genesis, payment(7), success(payment(7)), payment(1), success(payment(1)))
	sameSize := fork.Export()
	fork.Append(payment(2))
	lines := linesOf(next)
	for _, c := range []struct {
		code   string
		line   int64
		export []byte
	}{
		{"bad_sequence", 1, from(next, 6)},
		{"bad_sequence", 2, slices.Concat(lines[1], from(next, 3))},
		{"bad_signature", 2, replacing("pi_", "pj_")(from(next, 1))},
		{"bad_signature", 2, replacing("pi_", "pj_")(from(next, 5))},
		{"rewritten", 1, from(fork.Export(), 5)},
		{"rewritten", 2, fork.Export()},
		{"rewritten", 1, from(sameSize, 5)},
		{"rollback", 4, payments(1).Export()},
		{"cut_short", 1, from(next, 9)},
		{"cut_short", 2, slices.Concat(lines[1], from(payments(2).Export(), 5))},
		{"cut_short", 1, nil},
	} {
		expect(t, resume(t, state, c.export, trusting), verify.Invalid, c.code, c.line)
	}
	expect(t, resume(t, state, from(next, 5), verify.Options{Keys: public(otherKey)}), verify.Invalid, "wrong_key", 0)
	expect(t, resume(t, state, from(next, 5), verify.Options{}), verify.Consistent, "no_key", 0)
}

func TestCheckpointsFromBeforeTheStateAreJudgedAlike(t *testing.T) {
	original, s := newShop(t), newShop(t)
	var notes [][]byte
	s.pay("kept")
	for _, scope := range []string{"kept", "lost 1", "lost 2", "lost 3"} {
		original.pay(scope)
		notes = append(notes, original.note())
	}
	s.pay("made unawares")
	exports := [][]byte{s.export()}
	s.add(receipt.Receipt{Kind: receipt.KindRestore, Name: "shop-2", Lost: string(notes[2])})
	s.rotate("second")
	exports, notes = append(exports, s.export()), append(notes, s.note(), payments(1).Checkpoint())
	for range 5 {
		s.anchor("w")
	}
	whole := s.export()
	for i, earlier := range append(exports, whole) {
		for j, note := range notes {
			want, got := read(t, whole, bringing(note)), resume(t, saved(t, earlier), from(whole, bytes.Count(earlier, []byte("\n"))-1), bringing(note))
			if got.Error.Code != want.Error.Code || !slices.Equal(got.Checkpoints, want.Checkpoints) {
				t.Errorf("state %d, checkpoint %d: %v, not %v", i, j, got.Error, want.Error)
			}
		}
	}
}

func TestOnlyAPassIsSaved(t *testing.T) {
	s := newShop(t)
	for _, input := range [][]byte{replacing("pi_", "pj_")(payments(1).Export()), s.prove(s.pay("one"))} {
		var state verify.State
		read(t, input, verify.Options{State: &state})
		if state.Save(io.Discard) == nil {
			t.Error("it was saved")
		}
		expect(t, read(t, payments(2).Export(), verify.Options{State: &state}), verify.Unchecked, "unreadable", 0)
		state.Close()
	}
}

func TestADamagedStateIsRefused(t *testing.T) {
	file := saved(t, forge.New(key, story()...).Export())
	var state verify.State
	defer state.Close()
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		if state.Load(bytes.NewReader(flipped)) == nil || state.Load(bytes.NewReader(file[:i])) == nil {
			t.Fatalf("damage at byte %d went unseen", i)
		}
	}
	if state.Load(bytes.NewReader(append(file, 0))) == nil {
		t.Error("a byte too many went unseen")
	}
	if err := state.Load(bytes.NewReader(bytes.Replace(file, []byte("state "), []byte("state 9"), 1))); !strings.Contains(fmt.Sprint(err), "another version") {
		t.Error(err)
	}
}
