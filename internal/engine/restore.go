package engine

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/backup"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Restoration says what to restore.
type Restoration struct {
	Backup  io.Reader // or an export
	CatchUp io.Reader // a later export or backup, or nil
	// Lost is a checkpoint that the log cannot extend, so that it goes on under Options.Name.
	Lost []byte
	// Hold sets the hold even on a log that was sealed.
	Hold   bool
	Reason string
}

// Rebuilt describes a log that has been restored or repaired.
type Rebuilt struct {
	Receipts int64
	// DigestOnly counts the results that were kept once, and are not there now.
	DigestOnly int64
	// LeftOut are the actions that could not be carried over to a new log.
	LeftOut []string
	// UsedUp are the mandates of which a trial log left nothing.
	UsedUp []string
	// HeldSince is zero unless the log is on hold.
	HeldSince time.Time
}

// Restore makes a log from a backup or an export, which it verifies. The log
// appears only together with the receipt that records the restore.
func Restore(ctx context.Context, place string, o Options, from Restoration) (out Rebuilt, err error) {
	in, err := backup.NewReader(from.Backup)
	if err != nil {
		return out, err
	}
	var files map[string][]byte
	switch {
	case o.Signer != nil || o.KeyFile != "":
		files, err = o.newKey()
	case in.Key == nil:
		err = errors.New("the file holds no signing key; give the log's key with --key or --signer")
	default:
		files = map[string][]byte{keyFile: in.Key}
		o.Signer, err = keys.Parse(in.Key, o.Passphrase)
	}
	if err != nil {
		return out, err
	}
	err = build(ctx, place, o.Database, files, &out, func(p *replay) error {
		if err := p.read(ctx, in); err != nil {
			return err
		}
		if from.CatchUp != nil {
			later, err := backup.NewReader(from.CatchUp)
			if err == nil {
				err = p.read(ctx, later)
			}
			if err != nil {
				return fmt.Errorf("catching up: %w", err)
			}
		}
		if err := refuseIfOldGoesOn(ctx, p.draft, o.Database); err != nil {
			return err
		}
		return p.recordRestore(ctx, &o, &from)
	})
	return out, err
}

// build makes a log of all that fill replays, or none.
func build(ctx context.Context, place, database string, files map[string][]byte, out *Rebuilt, fill func(*replay) error) error {
	fillDraft := func(draft store.Draft) error { return replayInto(ctx, draft, out, fill) }
	switch builder, err := builderOf(place); {
	case err != nil:
		return err
	case database != "":
		return buildWithHome(ctx, place, database, files, fillDraft)
	case builder != nil:
		return buildStore(ctx, builder, place, files, fillDraft)
	}
	return disk.Build(ctx, place, files, fillDraft)
}

// builderOf returns nil for a folder.
func builderOf(place string) (store.Driver, error) {
	if isService(place) {
		return nil, errNeedsStore
	}
	return driverOf(place)
}

func replayInto(ctx context.Context, draft store.Draft, out *Rebuilt, fill func(*replay) error) error {
	p, err := newReplay(ctx, draft)
	if err == nil {
		err = fill(p)
	}
	if err != nil {
		return err
	}
	*out = Rebuilt{Receipts: p.state.Head.Size, DigestOnly: p.digestOnly, LeftOut: p.leftOut}
	if hold := p.state.Head.Hold; hold != nil {
		out.HeldSince = hold.Since
	}
	return p.flush(ctx)
}

// read replays a file, which must begin with the receipts that are there already.
func (p *replay) read(ctx context.Context, in *backup.Reader) error {
	had := p.state.Head
	for seq := int64(0); ; seq++ {
		item, err := in.Next()
		switch {
		case err != nil:
			return fmt.Errorf("after %d receipts: %w", seq, err)
		case item.Entry == nil && seq < had.Size:
			return fmt.Errorf("it has %d receipts, so it is older than the backup, which has %d", seq, had.Size)
		case item.Entry == nil:
			return cmp.Or(p.flush(ctx), p.checkEnd(item.Checkpoint))
		case seq == had.Size-1 && item.Entry.ID != had.Hash: // the hash covers all before it
			return fmt.Errorf("it does not extend the backup: their receipts %d differ", seq)
		case seq >= had.Size:
			if err := p.add(ctx, item.Entry, item.Bodies...); err != nil {
				return err
			}
		}
	}
}

func (p *replay) checkEnd(signed []byte) error {
	c, err := wire.ParseCheckpoint(signed)
	if err != nil {
		return err
	}
	if p.state.Head.Size == 0 || c != p.state.Checkpoint() {
		return wire.Fault("bad_checkpoint", "the file's checkpoint is not that of its %d receipts", p.state.Head.Size)
	}
	return c.Verify(signed, rules.PublicKey(p.state.Head.Key))
}

func (p *replay) recordRestore(ctx context.Context, o *Options, from *Restoration) error {
	head := &p.state.Head
	signer, err := sig.NewSigner(o.Signer)
	if err != nil {
		return err
	}
	if public := hex.EncodeToString(signer.Public()); public != head.Key {
		return fmt.Errorf("wrong key: the last receipt leaves the log with the public key %s, and this one is %s", head.Key, public)
	}
	r := receipt.Receipt{Kind: receipt.KindRestore, Actor: o.Actor, ReasonDigest: canon.SumText(from.Reason)}
	var lost wire.Checkpoint
	if from.Lost != nil {
		var signed []byte
		if lost, signed, err = readCheckpoint(from.Lost); err != nil {
			return fmt.Errorf("the lost checkpoint: %w", err)
		}
		if err := lost.Verify(signed, signer.Public()); err != nil { // a note that the log did not sign accuses it of nothing
			return fmt.Errorf("the lost checkpoint: %w; if the key was rotated since, catch up past that, or else use --new-key", err)
		}
		r.Name, r.Lost = cmp.Or(o.Name, fmt.Sprintf("%s/%d", head.Name, head.Size)), string(signed)
	}
	if err := extendsAll(&p.state.Head, p.state.Root, append(p.losses, lost), o.Checkpoints); errors.Is(err, ErrBehind) {
		return fmt.Errorf("%w; catch up from a later export or, if those receipts are gone for good, give the newest checkpoint as --lost", err)
	} else if err != nil {
		return err
	}
	if from.Hold && head.Sealed && r.Lost == "" {
		// A sealed log gets no hold from its first restore. This backup has been restored
		// before, so record that restore first, at the seal's time: the one that
		// follows then sets a hold that reaches back to the seal.
		if err := p.write(ctx, signer, head.Time, &receipt.Receipt{Kind: receipt.KindRestore, Actor: o.Actor}); err != nil {
			return err
		}
	}
	return p.write(ctx, signer, o.now(), &r, []byte(from.Reason))
}

// write signs a new receipt and replays it. An empty body is no body.
func (p *replay) write(ctx context.Context, signer *sig.Signer, now time.Time, r *receipt.Receipt, bodies ...[]byte) error {
	r.V, r.Seq, r.Prev, r.Time = r.Version(), p.state.Head.Size, p.state.Head.Prev(), now
	e, err := wire.Encode(r)
	if err == nil {
		e.Sig, err = signer.Sign(e.Message())
	}
	if err != nil {
		return err
	}
	return p.add(ctx, e, slices.DeleteFunc(bodies, func(body []byte) bool { return len(body) == 0 })...)
}
