package verify_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/forge"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

func TestTrustFlowsForwardFromTheFirstKey(t *testing.T) {
	s := newShop(t)
	var notes [][]byte
	for _, next := range []string{"second", "third"} {
		s.pay("before " + next)
		notes = append(notes, s.note())
		s.rotate(next)
		notes = append(notes, s.note())
	}
	s.pay("last")
	export := s.export()
	with := func(labels ...string) (opts verify.Options) {
		for _, label := range labels {
			opts.Keys = append(opts.Keys, publicOf(label))
		}
		return opts
	}
	if report := s.expect("", export, bringing(notes...)); fmt.Sprint(report.Checkpoints) != "[3 4 6 7]" {
		t.Errorf("matched %v", report.Checkpoints)
	}
	s.expect("", export, with("third", "first", "second"))
	s.expect("wrong_key", export, with("third"))
	s.expect("wrong_key", export, with("first", "stranger"))

	receipts := forge.Receipts(export)
	stolen := forge.New(forge.Key("first"), receipts[:4]...)
	s.expect("bad_checkpoint", stolen.Export(), verify.Options{})
	s.expect("bad_checkpoint", export, bringing(stolen.Checkpoint()))
	stolen.Append(receipts[4])
	if report := s.expect("retired_key", stolen.Export(), verify.Options{}); report.Error.Line != 5 {
		t.Errorf("at line %d", report.Error.Line)
	}
	early := forge.New(forge.Key("first"), receipts[:3]...)
	early.Key = forge.Key("second")
	s.expect("bad_checkpoint", export, bringing(early.Checkpoint()))
	early.Append(receipts[3])
	s.expect("bad_signature", early.Export(), verify.Options{})
}

func TestASuccessorDeclaresItsLoss(t *testing.T) {
	// The two logs share a key, a clock and their first payment, as a backup would.
	original, s := newShop(t), newShop(t)
	original.pay("kept")
	kept := s.pay("kept")
	notes := [][]byte{original.note()}
	for i := range 3 {
		original.pay(fmt.Sprint("lost ", i))
		notes = append(notes, original.note())
	}
	s.pay("made unawares")
	s.expect("rewritten", s.export(), bringing(notes[1]))
	s.expect("rollback", s.export(), bringing(notes[2]))
	s.add(receipt.Receipt{Kind: receipt.KindRestore, Name: "shop-2", Lost: string(notes[2])})
	successor := s.note()
	for range 5 {
		s.anchor("w")
	}
	export := s.export()

	report := s.expect("", export, verify.Options{Keys: []keys.Public{got(s.Key(t.Context()))}, Checkpoints: [][]byte{notes[0], successor}})
	if report.Name != "shop-2" || !strings.HasPrefix(report.Key, "shop+") || report.HeldSince.IsZero() ||
		!slices.Equal(report.Checkpoints, []int64{3, 6}) || !strings.HasPrefix(report.NotChecked[0], "what was lost") {
		t.Errorf("got %+v", report)
	}
	for _, note := range notes[1:3] {
		if report := s.expect("declared_loss", export, bringing(notes[0], note)); report.Error.Line != 6 {
			t.Errorf("at line %d", report.Error.Line)
		}
	}
	s.expect("rollback", export, bringing(notes[1], notes[3]))
	s.expect("cut_short", export[:len(export)-9], bringing(notes[1]))
	s.expect("", s.prove(kept), bringing(notes[0]))
}
