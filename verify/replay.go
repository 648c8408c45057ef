package verify

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/rules/memory"
	"github.com/counterfoil/counterfoil/receipt"
)

// A replay judges the values of an export in order.
type replay struct {
	opts      Options
	memory    *memory.Memory
	state     *rules.State           // the memory's
	past      *memory.Past           // likewise
	likelyKey atomic.Pointer[string] // the log's key as of a moment ago
	beganAt   int64                  // the line of the genesis
	sealedAt  int64                  // the line of the export's checkpoint, once it has passed
	seal      []byte                 // that checkpoint

	saved int64 // receipts in the state that this run began with
	next  int64 // the seq that the input has reached among those; -1 before its first receipt

	held       []held // the auditor's checkpoints not yet reached, by size
	matched    []int64
	forks      []held // those that did not match, and that no restore has declared lost
	loss       error  // the fault for the first that a restore has declared lost
	unreadable error  // one could not be parsed; reported last, so that it hides no forgery

	shown *Packet
	gaps  []string // what could not be checked in this input

	receipts int64

	disowned error              // for the first receipt that lacks a signature by its agent's keys
	signed   map[string]bool    // the agents in AgentKeys that have had a receipt
	unheld   map[string]string  // for such an agent, a sub-agent that acted and is not in AgentKeys
	noted    map[[2]string]bool // agents and keys that noteSigner has lately seen
}

func (p *replay) step(c *chunk, i int) error {
	v, head := &c.values[i], &p.state.Head
	switch {
	case errors.Is(v.err, wire.ErrEnd):
		return p.finish()
	case p.sealedAt > 0 && (v.err == nil || wire.Code(v.err) != ""):
		return wire.Fault("trailing_data", "nothing may follow the checkpoint on line %d", p.sealedAt)
	case v.err != nil:
		return v.err
	case v.entry == nil:
		p.sealedAt, p.seal = v.line, v.checkpoint
		return p.checkOwnCheckpoint(v.checkpoint)
	case head.Size == 0:
		p.beganAt = v.line
		if err := p.begin(v.entry, p.apply); err != nil {
			return err
		}
		return p.checkHeld(head.Size, v.line)
	case p.overlaps(v.entry):
		return p.checkAgain(c, i)
	case head.Size == p.saved && v.entry.Fault == nil && v.entry.Receipt.Seq > head.Size:
		// This comes before the signature, because the missing receipts may have changed the key.
		return wire.Fault("bad_sequence", "receipts are missing: your saved state covers the first %d, and the export goes on with receipt %d", head.Size, v.entry.Receipt.Seq)
	case !c.signed(i, head.Key):
		return p.badSignature(v.entry)
	case head.Size == p.saved && v.entry.Fault == nil && v.entry.Receipt.Seq == head.Size && v.entry.Receipt.Prev != head.Prev():
		return wire.Fault("rewritten", "history was rewritten: receipt %d does not follow the receipts that your saved state covers", head.Size)
	}
	if v.entry.Receipt.Time.Before(head.Time) && v.entry.Fault == nil {
		p.past.StepsBack++
	}
	if err := p.apply(v.entry); err != nil {
		return err
	}
	if v.entry.Receipt.Lost != "" {
		if err := p.checkLoss(p.past.Losses[len(p.past.Losses)-1], v.line); err != nil {
			return err
		}
	}
	return p.checkHeld(head.Size, v.line)
}

// apply runs the rules on a receipt whose signature the caller has checked.
func (p *replay) apply(e *wire.Entry) error {
	if e.Fault != nil {
		return e.Fault
	}
	if err := p.memory.Apply(e); err != nil {
		return err
	}
	p.passed(e)
	return p.disowned
}

func (p *replay) passed(e *wire.Entry) {
	r := &e.Receipt
	p.receipts++
	p.noteEra()
	p.checkAgent(r)
	if r.Lost != "" {
		loss := memory.Loss{Seq: r.Seq, Checkpoint: r.Lost}
		p.past.Losses = append(p.past.Losses, loss)
		p.noteGap(loss)
	}
	if r.Attempt == 1 && (p.opts.Action != nil || p.opts.State != nil) {
		p.memory.List(memory.Actions).Add(r.Ref)
	}
	if p.opts.Receipt != nil {
		p.opts.Receipt(new(*r), e.ID) // the entry will be reused
	}
}

func (p *replay) noteGap(loss memory.Loss) {
	if lost, _ := wire.ParseCheckpoint([]byte(loss.Checkpoint)); len(p.gaps) < maxListed {
		p.gaps = append(p.gaps, fmt.Sprintf("what was lost: receipt %d declares that the log could not extend its checkpoint of size %d", loss.Seq, lost.Size))
	}
}

func (p *replay) listActions(ctx context.Context) error {
	if p.opts.Action == nil {
		return nil
	}
	return p.memory.EachAction(func(a *receipt.Action) error {
		p.opts.Action(a)
		return ctx.Err()
	})
}

// finish judges the export as a whole.
func (p *replay) finish() error {
	switch size := p.state.Head.Size; {
	case size == 0:
		return wire.Fault("cut_short", "the export is cut short: it is empty")
	case p.sealedAt == 0:
		return wire.Fault("cut_short", "the export is cut short: it ends after receipt %d, with no checkpoint", size-1)
	}
	if err := p.checkKeys(); err != nil {
		return atLine(p.sealedAt, err)
	}
	if len(p.held) > 0 {
		return atLine(p.sealedAt, p.beyond(p.held[0], p.state.Head.Name, p.state.Head.Size))
	}
	if p.loss != nil {
		return p.loss
	}
	return atLine(0, p.unreadable)
}
