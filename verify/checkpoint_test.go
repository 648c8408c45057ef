package verify_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/verify"
)

func holding(checkpoints ...[]byte) verify.Options {
	return verify.Options{Keys: public(key), Checkpoints: checkpoints}
}

func TestCheckpointsMatchPrefixes(t *testing.T) {
	r := read(t, payments(3).Export(), holding(payments(3).Checkpoint(), payments(0).Checkpoint(), payments(2).Checkpoint()))
	if !r.Valid || !slices.Equal(r.Checkpoints, []int64{1, 5, 7}) {
		t.Errorf("%v, matched %v", r.Error, r.Checkpoints)
	}
}

func TestCheckpointSavedAgain(t *testing.T) {
	export, note := payments(2).Export(), payments(1).Checkpoint()
	line := wire.CheckpointLine(note)
	for _, form := range [][]byte{note, line, indented(line), replacing("—", "ΓÇö")(note), replacing("\n\n", "\n")(note)} {
		for name, save := range textForms {
			if r := read(t, export, holding(save(form))); !r.Valid || !slices.Equal(r.Checkpoints, []int64{3}) {
				t.Errorf("%s of %q: %v", name, form, r.Error)
			}
		}
	}
}

func TestCheckpointFaults(t *testing.T) {
	export := payments(2).Export()
	stranger := payments(3)
	stranger.Key = otherKey
	for _, c := range []struct {
		note        []byte
		code, words string
		line        int64
	}{
		{payments(3).Checkpoint(), "rollback", "holds 5 receipts", 6},
		{forge.New(key, genesis, payment(0), payment(9)).Checkpoint(), "rewritten", "first 3 receipts", 3},
		{forge.New(key, forge.Genesis("bank", key, noon)).Checkpoint(), "bad_checkpoint", "another log", 1},
		{replacing("\n3\n", "\n4\n")(payments(1).Checkpoint()), "bad_checkpoint", "no good signature", 4},
		{stranger.Checkpoint(), "bad_checkpoint", "no good signature", 6},
	} {
		r := read(t, export, holding(payments(1).Checkpoint(), c.note))
		if expect(t, r, verify.Invalid, c.code, c.line); !r.Valid && !strings.Contains(r.Error.Cause, c.words) {
			t.Errorf("%q does not say %q", r.Error.Cause, c.words)
		}
	}
}

func TestUnreadableCheckpointHidesNoForgery(t *testing.T) {
	export, note := payments(1).Export(), payments(1).Checkpoint()
	for _, file := range [][]byte{nil, []byte("hello"), export[:len(export)/2], slices.Concat(note, note)} {
		expect(t, read(t, export, holding(file)), verify.Unchecked, "unreadable", 0)
		expect(t, read(t, replacing("pi_", "pj_")(export), holding(file)), verify.Invalid, "bad_signature", 3)
	}
}

func TestOwnCheckpointMustCoverTheseReceipts(t *testing.T) {
	receipts := slices.Concat(linesOf(payments(1).Export())[:3]...)
	renamed, stranger := payments(1), payments(1)
	renamed.Name, stranger.Key = "bank", otherKey
	for _, l := range []*forge.Log{payments(0), forge.New(key, genesis, payment(0), payment(9)), renamed, stranger} {
		expect(t, read(t, slices.Concat(receipts, wire.CheckpointLine(l.Checkpoint())), trusting), verify.Invalid, "bad_checkpoint", 4)
	}
}
