package engine

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/backup"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
)

// CarriedOver is the event of a presumption whose action was really attempted, in an earlier log.
const CarriedOver = "carried_over"

// CarryOver makes a new log, on hold, that knows the actions of one whose key is
// lost. Nothing can be signed onto the old chain, so the two are linked by a reason only.
func CarryOver(ctx context.Context, place string, o Options, from string) (out Rebuilt, err error) {
	signer, files, err := o.newSigner()
	if err != nil {
		return out, err
	}
	scratch := &checker{records: spill.New(), listed: true}
	defer scratch.records.Close()
	var firsts spill.List
	defer firsts.Close()
	old, err := newReplay(ctx, scratch)
	if err != nil {
		return out, err
	}
	old.passed = func(e *wire.Entry) {
		if e.Receipt.Attempt == 1 {
			firsts.Add(string(e.Line()))
		}
	}
	if err := old.readAll(ctx, from); err != nil {
		return out, err
	}
	if err := extendsAll(&old.state.Head, old.state.Root, old.losses, o.Checkpoints); err != nil {
		return out, fmt.Errorf("%w; give a later file or, if there is none, no checkpoint, and keep the hold", err)
	}
	err = build(ctx, place, o.Database, files, &out, func(p *replay) error {
		if err := p.beginAfter(ctx, signer, &o, old.state); err != nil {
			return err
		}
		return firsts.Each(func(line string) error {
			e, err := parseStored([]byte(line))
			if err != nil {
				return err
			}
			a, err := old.state.Action(e.Receipt.Ref, o.now())
			if err != nil || a.State == receipt.Failed {
				return err
			}
			step, err := old.state.CarriedStep(&e.Receipt)
			if err != nil {
				return err
			}
			return p.carry(ctx, signer, &o, carried{action: &a, preimage: e.Receipt.Preimage, context: receipt.Context{Task: a.Task, Step: step, Event: CarriedOver}})
		})
	})
	return out, err
}

// readAll replays a backup, an export, or a log that it opens without its key.
func (p *replay) readAll(ctx context.Context, from string) error {
	if info, err := os.Stat(from); err == nil && !info.IsDir() {
		f, err := os.Open(from)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		in, err := backup.NewReader(f)
		if err != nil {
			return err
		}
		return p.read(ctx, in)
	}
	var st store.Store
	from, err := Locate(from)
	if err != nil {
		return err
	}
	driver, err := driverOf(from)
	if driver != nil {
		st, err = driver.Open(ctx, from)
	} else if err == nil {
		st, err = disk.Open(ctx, from)
	}
	if err != nil {
		return err
	}
	defer func() { _ = st.Close() }()
	state, err := rules.Load(func(key string) ([]byte, error) { return st.Get(ctx, key) })
	if err != nil {
		return err
	}
	err = eachEntry(ctx, st, 0, max(state.Head.Size, 1), func(e *wire.Entry) error { return p.add(ctx, e) })
	return cmp.Or(err, p.flush(ctx))
}

// beginAfter starts a log on hold. The genesis bears the time up to which the old
// log is known to be whole, so that the hold reaches back to then.
func (p *replay) beginAfter(ctx context.Context, signer *sig.Signer, o *Options, old *rules.State) error {
	since := old.Head.Time
	if old.Head.Hold != nil {
		since = old.Head.Hold.Since
	}
	first := receipt.Receipt{Kind: receipt.KindGenesis, Actor: o.Actor, Key: hex.EncodeToString(signer.Public()),
		Name: o.newName()}
	if err := p.write(ctx, signer, since, &first); err != nil {
		return err
	}
	reason := []byte("carried over from\n" + old.Checkpoint().Text())
	return p.write(ctx, signer, o.now(), &receipt.Receipt{Kind: receipt.KindRestore, Actor: o.Actor, ReasonDigest: canon.Sum(reason)}, reason)
}

// A carried is an action of an old log, with such of its bodies as are at hand.
type carried struct {
	action       *receipt.Action
	preimage     *receipt.Preimage
	context      receipt.Context
	args, result []byte
}

// carry presumes an action, and finds that it succeeded if it had. The presumption
// is not tagged: a lookup would not reach back far enough to call it missing.
func (p *replay) carry(ctx context.Context, signer *sig.Signer, o *Options, from carried) error {
	a, now := from.action, o.now()
	r := receipt.Receipt{Actor: o.Actor, Intent: &a.Intent, Preimage: from.preimage, Time: now, Expires: now.Add(time.Minute), Context: from.context}
	ruling, err := p.state.Claim(&r)
	if err != nil && !errors.Is(err, ErrNoAction) {
		return err
	}
	if ruling.Writes != receipt.KindPresumption { // it shares a disputed id, or reverses what failed; the hold covers it
		p.leftOut = append(p.leftOut, a.Ref)
		return nil
	}
	r.Grant = nil // it drew on the old log's mandate
	if err := p.write(ctx, signer, now, &r, from.args); err != nil || a.State != receipt.Succeeded {
		return err
	}
	reason := []byte("it had succeeded in the old log, as of receipt " + a.Revision)
	return p.write(ctx, signer, now, &receipt.Receipt{Kind: receipt.KindFinding, Actor: o.Actor, Ref: r.Ref, Saw: p.state.Head.Hash,
		Status: receipt.Succeeded, Code: CarriedOver, ProviderID: a.ProviderID, Confirmed: a.Confirmed,
		ResultDigest: a.ResultDigest, ResultOmitted: a.ResultDigest != "" && from.result == nil, ReasonDigest: canon.Sum(reason)}, from.result, reason)
}
