package verify

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/system/spill"
)

// A replay judges the values of an export in order.
type replay struct {
	opts      Options
	state     *rules.State
	likelyKey atomic.Pointer[string] // the log's key as of a moment ago
	eras      []era
	beganAt   int64 // the line of the genesis
	sealedAt  int64 // the line of the export's checkpoint, once it has passed

	held       []held // the auditor's checkpoints not yet reached, by size
	matched    []int64
	forks      []held // those that did not match, and that no restore has declared lost
	loss       error  // the fault for the first that a restore has declared lost
	unreadable error  // one could not be parsed; reported last, so that it hides no forgery

	refs  spill.List // of the actions, if the caller wants them
	shown *Packet
	gaps  []string // what could not be checked in this input

	receipts  int64
	began     time.Time
	stepsBack int64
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
		p.sealedAt = v.line
		return p.checkOwnCheckpoint(v.checkpoint)
	case head.Size == 0:
		p.beganAt = v.line
		if err := p.begin(v.entry, p.apply); err != nil {
			return err
		}
		return p.checkHeld(v.line)
	case !c.signed(i, head.Key):
		return p.badSignature(v.entry)
	}
	if v.entry.Receipt.Time.Before(head.Time) && v.entry.Fault == nil {
		p.stepsBack++
	}
	if err := p.apply(v.entry); err != nil {
		return err
	}
	if lost := v.entry.Receipt.Lost; lost != "" {
		if err := p.checkLoss(lost, v.line); err != nil {
			return err
		}
	}
	return p.checkHeld(v.line)
}

// apply runs the rules on a receipt whose signature the caller has checked.
func (p *replay) apply(e *wire.Entry) error {
	if e.Fault != nil {
		return e.Fault
	}
	if err := p.state.Apply(e); err != nil {
		return err
	}
	p.passed(e)
	return nil
}

func (p *replay) passed(e *wire.Entry) {
	r := &e.Receipt
	p.receipts++
	p.noteEra()
	if r.Lost != "" && len(p.gaps) < maxListed {
		lost, _ := wire.ParseCheckpoint([]byte(r.Lost))
		p.gaps = append(p.gaps, fmt.Sprintf("what was lost: receipt %d declares that the log could not extend its checkpoint of size %d", r.Seq, lost.Size))
	}
	if p.opts.Action != nil && r.Attempt == 1 {
		p.refs.Add(r.Ref)
	}
	if p.opts.Receipt != nil {
		p.opts.Receipt(new(*r), e.ID) // the entry will be reused
	}
}

func (p *replay) listActions(ctx context.Context) error {
	return p.refs.Each(func(ref string) error {
		a, err := p.state.Action(ref, p.state.Head.Time)
		if err != nil {
			return err
		}
		p.opts.Action(&a)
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
