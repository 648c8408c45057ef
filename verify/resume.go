package verify

import (
	"encoding/hex"
	"io"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/keys"
)

// A State is what the verifier knows after an export. With it in [Options], [Read]
// needs only the receipts that follow, and comes to the verdict that the whole log
// would get. The zero value knows no receipt yet. Close it after use.
//
// A saved state is a cache that the verifier trusts, so keep it where you keep the
// log's key. It can always be made again from a whole export.
type State memory.Memory

// Save writes the state. It fails unless the last export was valid or consistent.
func (s *State) Save(w io.Writer) error { return (*memory.Memory)(s).Save(w) }

// Load replaces the state with a saved one. It refuses one that is damaged, or that
// is laid out as another version of this package would.
func (s *State) Load(r io.Reader) error { return (*memory.Memory)(s).Load(r) }

// Close removes the state's temporary files, and leaves it empty.
func (s *State) Close() { (*memory.Memory)(s).Close() }

// resume checks the auditor's keys and checkpoints against the receipts in a saved
// state, as they would have been checked while those receipts went by.
func (p *replay) resume() error {
	head := &p.state.Head
	p.saved, p.receipts, p.next = head.Size, head.Size, -1
	isFirst := func(key keys.Public) bool { return hex.EncodeToString(key.Key) == head.FirstKey }
	if len(p.opts.Keys) > 0 && !slices.ContainsFunc(p.opts.Keys, isFirst) {
		return wrongFirstKey(keys.Public{Name: head.FirstName, Key: rules.PublicKey(head.FirstKey)})
	}
	if err := p.checkSavedSigners(); err != nil {
		return err
	}
	for _, loss := range p.past.Losses {
		p.noteGap(loss)
		if err := p.checkHeld(loss.Seq, 0); err != nil {
			return err
		}
		if err := p.checkLoss(loss, 0); err != nil {
			return err
		}
	}
	return p.checkHeld(head.Size, 0)
}

// overlaps reports whether a receipt stands where the saved state has one already.
// A part may begin at any of those, so an older checkpoint or a whole export will do.
func (p *replay) overlaps(e *wire.Entry) bool {
	if p.next < 0 {
		p.next = p.saved
		if e.Fault == nil {
			p.next = min(e.Receipt.Seq, p.saved)
		}
	}
	return p.next < p.saved
}

// checkAgain checks that values[i] is the receipt that the saved state has in its place.
func (p *replay) checkAgain(c *chunk, i int) error {
	e, seq := c.values[i].entry, p.next
	leaf, err := p.state.Leaf(seq)
	switch {
	case err != nil:
		return err
	case !c.signed(i, p.eraAt(max(seq, 1)).Key):
		return errBadSignature
	case e.Fault != nil:
		return e.Fault
	case e.Receipt.Seq != seq:
		return wire.Fault("bad_sequence", "receipt %d stands where receipt %d belongs: one is missing, repeated or out of order", e.Receipt.Seq, seq)
	case e.Hash != leaf:
		return wire.Fault("rewritten", "history was rewritten: receipt %d is not the one that your saved state covers", seq)
	}
	p.next++
	return nil
}

// checkReach compares the export's checkpoint with the saved state, when the export
// has brought no new receipt.
func (p *replay) checkReach(c wire.Checkpoint, signed []byte) error {
	if c.Size > p.saved {
		return nil
	}
	era := p.eraAt(c.Size)
	switch {
	case c.Name != era.Name || c.Verify(signed, rules.PublicKey(era.Key)) != nil:
		return nil // the caller says what is wrong with it
	case c.Size < p.saved:
		return wire.Fault("rollback", "the log was rolled back, or this export is older than your saved state: it covers %d receipts, and your state %d", c.Size, p.saved)
	case c != p.state.Checkpoint():
		return wire.Fault("rewritten", "history was rewritten: the export's %d receipts are not those that your saved state covers", c.Size)
	case p.next >= 0 && p.next < p.saved:
		return wire.Fault("cut_short", "the export is cut short: its checkpoint covers %d receipts, and it ends after receipt %d", c.Size, p.next-1)
	}
	return nil
}
