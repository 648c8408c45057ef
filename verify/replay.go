package verify

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/sig"
	"github.com/counterfoil/counterfoil/internal/spill"
	"github.com/counterfoil/counterfoil/internal/wire"
	"github.com/counterfoil/counterfoil/keys"
)

// A replay judges the values of an export in order.
type replay struct {
	opts      Options
	state     *rules.State
	likelyKey atomic.Pointer[string] // the log's key as of a moment ago
	signers   map[string]bool        // in hex
	sealedAt  int64                  // the line of the export's checkpoint, once it has passed

	held       []held // the auditor's checkpoints not yet reached, by size
	matched    []int64
	unreadable error // about one of them; it waits for the end, so that it hides no forgery

	refs spill.List // of the actions, if the caller wants them

	began     time.Time
	stepsBack int64
}

func (p *replay) step(c *chunk, i int) error {
	v, head := &c.values[i], &p.state.Head
	switch {
	case errors.Is(v.err, errEnd):
		return p.finish()
	case p.sealedAt > 0 && (v.err == nil || wire.Code(v.err) != "" && !errors.Is(v.err, errFileCut)):
		return wire.Fault("trailing_data", "nothing may follow the checkpoint on line %d", p.sealedAt)
	case v.err != nil:
		return v.err
	case v.entry == nil:
		p.sealedAt = v.line
		return p.checkOwnCheckpoint(v.checkpoint)
	case head.Size == 0:
		return p.begin(v.entry)
	case !c.signed(i, head.Key):
		return errBadSignature
	}
	if p.signers[head.Key] = true; v.entry.Receipt.Time.Before(head.Time) && v.entry.Fault == nil {
		p.stepsBack++
	}
	if err := p.apply(v.entry); err != nil {
		return err
	}
	return p.checkHeld()
}

var errBadSignature = wire.Fault("bad_signature", "the signature does not match: the receipt was changed, or the log's key did not sign it")

// apply judges a receipt whose signature has been dealt with.
func (p *replay) apply(e *wire.Entry) error {
	if e.Fault != nil {
		return e.Fault
	}
	if err := p.state.Apply(e); err != nil {
		return err
	}
	if r := &e.Receipt; p.opts.Action != nil && r.Attempt == 1 {
		p.refs.Add(r.Ref)
	}
	if p.opts.Receipt != nil {
		p.opts.Receipt(&e.Receipt, e.ID)
	}
	return nil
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

// begin judges the first receipt, which names the key that signs it.
func (p *replay) begin(e *wire.Entry) error {
	named := keys.Public{Name: e.Receipt.Name, Key: rules.PublicKey(e.Receipt.Key)}
	signedBy := func(key keys.Public) bool { return sig.Verify(key.Key, e.Message(), e.Sig) }
	selfSigned, trusted := signedBy(named), slices.ContainsFunc(p.opts.Keys, signedBy)
	switch {
	case len(p.opts.Keys) > 0 && !trusted && selfSigned:
		return wire.Fault("wrong_key", "the log is signed by another key than yours: it names %s", named)
	case len(p.opts.Keys) > 0 && !trusted, !trusted && !selfSigned && e.Receipt.Key != "":
		return errBadSignature
	}
	if err := p.apply(e); err != nil {
		return err
	}
	if !selfSigned {
		return wire.Fault("bad_genesis", "the genesis names one key and is signed by another")
	}
	p.signers[p.state.Head.Key], p.began = true, e.Receipt.Time
	if err := p.hold(p.opts.Checkpoints); err != nil {
		return err
	}
	return p.checkHeld()
}

// finish judges the export as a whole.
func (p *replay) finish() error {
	switch size := p.state.Head.Size; {
	case size == 0:
		return wire.Fault("cut_short", "the export is cut short: it is empty")
	case p.sealedAt == 0:
		return wire.Fault("cut_short", "the export is cut short: it ends after receipt %d, with no checkpoint", size-1)
	}
	for _, key := range p.opts.Keys {
		if !p.signers[hex.EncodeToString(key.Key)] {
			return atLine(p.sealedAt, wire.Fault("wrong_key", "your key %s signed nothing in this export", key))
		}
	}
	if err := p.checkUnreached(); err != nil {
		return atLine(p.sealedAt, err)
	}
	return atLine(0, p.unreadable)
}
