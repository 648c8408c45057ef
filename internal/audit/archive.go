package audit

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/internal/rules/prove"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
)

// keptKinds are few in any log, and later receipts rest on them. The audit always keeps
// them, so that the tables and packets of a resumed run are whole.
var keptKinds = []receipt.Kind{receipt.KindGenesis, receipt.KindRotation, receipt.KindRestore,
	receipt.KindMandate, receipt.KindControl, receipt.KindApproval, receipt.KindAnchor}

// KeepReceipts makes the audit keep every receipt of this run, for packets and stories. They take
// as much room in the temporary file as the export does, and are not saved.
func (a *Audit) KeepReceipts() {
	if a.lines == nil {
		a.lines = spill.New()
	}
}

func (a *Audit) archive(e *wire.Entry) {
	switch {
	case slices.Contains(keptKinds, e.Receipt.Kind):
		seq := strconv.FormatInt(e.Receipt.Seq, 10)
		a.memory.Note(lineNote+seq, new(string(e.Line())))
		a.memory.Note(kindNote+seq, &e.Receipt.Kind)
		a.memory.List(memory.Kept).Add(seq)
	case a.lines != nil:
		a.lines.Put(strconv.FormatInt(e.Receipt.Seq, 10), e.Line())
	}
}

// line returns that of a receipt, or nil if it was not kept.
func (a *Audit) line(seq string) (line []byte) {
	if kept := recall[string](a, lineNote+seq); kept != "" {
		return []byte(kept)
	}
	if a.lines != nil {
		var err error
		line, err = a.lines.Get(seq)
		a.fail(err)
	}
	return line
}

// Packet returns the packet of an action, under the export's checkpoint. It needs
// KeepReceipts, and an action that began in this run.
func (a *Audit) Packet(ref string) ([]byte, error) {
	p, err := prove.Packet(a.Rules(), a.entries, []byte(a.memory.Past().Checkpoint), ref)
	if err != nil {
		return nil, err
	}
	return p.Encode()
}

// entries is a [prove.Source].
func (a *Audit) entries(from, to int64, kind receipt.Kind, fn func(*wire.Entry)) error {
	for seq := from; seq < to; seq++ {
		if slices.Contains(keptKinds, kind) && recall[receipt.Kind](a, kindNote+strconv.FormatInt(seq, 10)) != kind {
			continue
		}
		e, err := parse(a.line(strconv.FormatInt(seq, 10)))
		if err != nil {
			return cmp.Or(a.err, err)
		}
		fn(e)
	}
	return a.err
}

// EachKept calls fn with each receipt so far that is of one of the kinds given, which
// must be among keptKinds. Those of a saved state are included.
func (a *Audit) EachKept(fn func(*wire.Entry), kinds ...receipt.Kind) error {
	err := a.memory.List(memory.Kept).Each(func(seq string) error {
		if !slices.Contains(kinds, recall[receipt.Kind](a, kindNote+seq)) {
			return nil
		}
		e, err := parse(a.line(seq))
		if err == nil {
			fn(e)
		}
		return err
	})
	return cmp.Or(a.err, err)
}

func parse(line []byte) (*wire.Entry, error) {
	e, _, _ := wire.Parse(line)
	if e == nil || e.Fault != nil {
		return nil, errors.New("a receipt cannot be read from the verifier's state")
	}
	return e, nil
}
