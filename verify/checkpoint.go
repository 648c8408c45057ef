package verify

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
)

// checkOwnCheckpoint checks that the export's last line is a signed checkpoint of
// exactly the receipts before it.
func (p *replay) checkOwnCheckpoint(signed []byte) error {
	head := &p.state.Head
	if head.Size == 0 {
		return wire.Fault("bad_genesis", "this is a checkpoint with no receipts before it; an export starts with its genesis")
	}
	c, err := wire.ParseCheckpoint(signed)
	if err != nil {
		return err
	}
	if err := p.checkReach(c, signed); err != nil {
		return err
	}
	if err := c.Verify(signed, rules.PublicKey(head.Key)); err != nil {
		return err
	}
	switch want := p.state.Checkpoint(); {
	case c.Name != want.Name:
		return wire.Fault("bad_checkpoint", "the checkpoint is of another log, %.100q", c.Name)
	case c.Size > want.Size:
		return wire.Fault("cut_short", "the export is cut short: its checkpoint covers %d receipts, and it holds %d", c.Size, want.Size)
	case c.Size < want.Size:
		return wire.Fault("bad_checkpoint", "the checkpoint covers only %d of the %d receipts", c.Size, want.Size)
	case c.Root != want.Root:
		return wire.Fault("bad_checkpoint", "the checkpoint's root is not that of the receipts")
	}
	return nil
}

// A held checkpoint is one that the auditor brought.
type held struct {
	wire.Checkpoint
	signed []byte
	line   int64 // of the receipt at which it did not match
}

// hold parses the auditor's checkpoints and sorts them by size, so that each can be
// compared when the replay reaches that size.
func (p *replay) hold(files [][]byte) {
	for i, file := range files {
		if c, signed, err := wire.ReadCheckpoint(bytes.NewReader(file)); err == nil {
			p.held = append(p.held, held{Checkpoint: c, signed: signed})
		} else if p.unreadable == nil {
			// The error is not wrapped, because its code would then blame the export.
			p.unreadable = fmt.Errorf("your checkpoint (%d of %d) cannot be read: %s", i+1, len(files), err.Error())
		}
	}
	slices.SortStableFunc(p.held, func(a, b held) int { return cmp.Compare(a.Size, b.Size) })
}

// checkHeld judges the auditor's checkpoints up to a size that the log has reached.
func (p *replay) checkHeld(size, line int64) error {
	for ; len(p.held) > 0 && p.held[0].Size <= size; p.held = p.held[1:] {
		h := p.held[0]
		if name := p.eraAt(h.Size).Name; h.Name != name {
			return atLine(p.beganAt, anotherLog(h, name))
		}
		if err := p.checkSigner(h, h.Size); err != nil {
			return err
		}
		root, err := p.state.Root(h.Size)
		if err != nil {
			return err
		}
		if h.line = line; h.Root == root {
			p.matched = append(p.matched, h.Size)
		} else {
			p.forks = append(p.forks, h)
		}
	}
	return nil
}

// firstFault returns the earliest fault in the file. A checkpoint that did not match
// is not reported at once, because a later restore may declare those receipts lost.
// If none did, the mismatch came before err and takes its place.
func (p *replay) firstFault(err error) error {
	if len(p.forks) == 0 {
		return err
	}
	h := p.forks[0]
	return atLine(h.line, wire.Fault("rewritten", "history was rewritten: the first %d receipts, which end here, are not those that your checkpoint covers", h.Size))
}

// checkLoss runs after a restore that declares a loss and gives the log a new name.
// No more receipts can come under the old name, so each of the auditor's checkpoints
// under it that has not matched yet is either covered by the declaration or a fault.
func (p *replay) checkLoss(loss memory.Loss, line int64) error {
	lost, _ := wire.ParseCheckpoint([]byte(loss.Checkpoint)) // the rules have read it
	declared := func(h held) bool {
		if h.Name != lost.Name || h.Size >= lost.Size && h.Checkpoint != lost || p.checkSigner(h, loss.Seq+1) != nil {
			return false
		}
		p.loss = cmp.Or(p.loss, atLine(line, wire.Fault("declared_loss",
			"receipts that your checkpoint of size %d covers are gone, as the log itself declares: it was restored from a backup, could not extend its checkpoint of size %d, and goes on as %.100q",
			h.Size, lost.Size, p.eraAt(loss.Seq+1).Name)))
		return true
	}
	p.forks, p.held = slices.DeleteFunc(p.forks, declared), slices.DeleteFunc(p.held, declared)
	if i := slices.IndexFunc(p.held, func(h held) bool { return h.Name == lost.Name }); i >= 0 {
		return p.beyond(p.held[i], lost.Name, loss.Seq)
	}
	return nil
}

// beyond returns the fault for an auditor's checkpoint that covers more receipts than
// the log, which has the given name and size.
func (p *replay) beyond(h held, name string, size int64) error {
	// The log's name and key at the checkpoint's size are not known, so a mismatch accuses nobody.
	const advice = "; check it against a newer export"
	if h.Name != name {
		return atLine(p.beganAt, wire.Fault("bad_checkpoint", "%v, or this export is older than a restore that renamed the log"+advice, anotherLog(h, name)))
	}
	if p.checkSigner(h, size) != nil {
		return wire.Fault("bad_checkpoint", "your checkpoint covers %d receipts, this export holds %d, and the checkpoint has no good signature by its last key: "+
			"the export may be older than a key rotation, or the checkpoint is not the log's"+advice, h.Size, size)
	}
	return wire.Fault("rollback", "the log was rolled back, or this export is older than your checkpoint: it holds %d receipts, and your checkpoint covers %d", size, h.Size)
}

func anotherLog(h held, name string) error {
	return wire.Fault("bad_checkpoint", "your checkpoint is of another log: it names %.100q, and these receipts %.100q", h.Name, name)
}

// checkSigner checks that the log signed an auditor's checkpoint. It must run before
// the roots are compared, or a made-up checkpoint would read as a rewritten log.
// Only the keys that the log had up to size count.
func (p *replay) checkSigner(h held, size int64) error {
	if h.Verify(h.signed, rules.PublicKey(p.eraAt(min(h.Size, size)).Key)) != nil {
		return wire.Fault("bad_checkpoint", "your checkpoint for size %d has no good signature by the log's key at that size: it was changed, or another key signed it", h.Size)
	}
	return nil
}
