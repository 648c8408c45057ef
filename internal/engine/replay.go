package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	replayReceipts = maxBatch
	replayBytes    = 512 << 10
)

// A replay verifies receipts that are already signed, and commits them to a draft
// with the state that they imply. It holds one batch in memory.
type replay struct {
	state *rules.State
	draft store.Draft

	batch      store.Batch
	bytes      int
	key        string // has signed every receipt in batch
	msgs, sigs [][]byte
	digestOnly int64
	leftOut    []string
	passed     func(*wire.Entry) // if set, sees each receipt that the rules allow
	losses     []wire.Checkpoint // checkpoints that a restore has declared lost
}

func newReplay(ctx context.Context, draft store.Draft) (*replay, error) {
	state, err := rules.Resume(func(key string) ([]byte, error) { return draft.Get(ctx, key) })
	return &replay{state: state, draft: draft}, err
}

// add takes the next receipt, with such of its bodies as there are.
func (p *replay) add(ctx context.Context, e *wire.Entry, bodies ...[]byte) error {
	r := &e.Receipt
	key := cmp.Or(p.state.Head.Key, r.Key)
	if key != p.key || len(p.msgs) >= replayReceipts || p.bytes >= replayBytes {
		if err := p.flush(ctx); err != nil {
			return err
		}
	}
	p.key, p.msgs, p.sigs = key, append(p.msgs, e.Message()), append(p.sigs, e.Sig)
	err := e.Fault
	if err == nil {
		err = p.state.Apply(e)
	}
	if err != nil { // a bad signature is the truer cause
		return cmp.Or(p.checkSignatures(), fmt.Errorf("receipt %d: %w", p.state.Head.Size, err))
	}
	p.losses = appendLoss(p.losses, r)
	if p.passed != nil {
		p.passed(e)
	}
	line := e.Line()
	p.batch.Lines, p.bytes = append(p.batch.Lines, line), p.bytes+len(line)
	if r.Kind == receipt.KindErasure {
		ref := cmp.Or(r.Ref, r.Target)
		p.batch.Erase = append(p.batch.Erase, ref)
		p.batch.Bodies = slices.DeleteFunc(p.batch.Bodies, func(body store.Body) bool { return body.Ref == ref })
	}
	return p.addBodies(e, bodies)
}

func (p *replay) addBodies(e *wire.Entry, bodies [][]byte) error {
	named, result := digestsOf(&e.Receipt), keptResult(&e.Receipt)
	for _, data := range bodies {
		digest := canon.Sum(data)
		if !slices.Contains(named, digest) {
			return wire.Fault("bad_digest", "receipt %d: a body that came with it matches none of its digests", e.Receipt.Seq)
		}
		p.batch.Bodies, p.bytes = append(p.batch.Bodies, store.Body{Ref: bodyOwner(e), Digest: digest, Data: data}), p.bytes+len(data)
		if digest == result {
			result = ""
		}
	}
	if result != "" {
		p.batch.Bodies = append(p.batch.Bodies, store.Body{Ref: bodyOwner(e), Digest: absenceOf(result), Data: []byte{1}})
		p.digestOnly++
	}
	return nil
}

func (p *replay) checkSignatures() error {
	if bad := sig.FirstBad(rules.PublicKey(p.key), p.msgs, p.sigs); bad >= 0 {
		return wire.Fault("bad_signature", "receipt %d: the signature does not match: it was changed, or the log's key did not sign it", p.batch.Size+int64(bad))
	}
	return nil
}

func (p *replay) flush(ctx context.Context) error {
	if len(p.msgs) == 0 {
		return nil
	}
	if err := cmp.Or(ctx.Err(), p.checkSignatures()); err != nil {
		return err
	}
	b := p.batch
	b.State = p.state.Changes()
	p.batch, p.bytes, p.msgs, p.sigs = store.Batch{Size: p.state.Head.Size}, 0, nil, nil
	return commitInParts(ctx, p.draft, b)
}

// commitInParts splits a batch that is too big. Only a draft may be left between two parts.
func commitInParts(ctx context.Context, draft store.Draft, b store.Batch) error {
	err := draft.Commit(ctx, &b)
	if !errors.Is(err, store.ErrTooBig) {
		return err
	}
	keys := slices.Collect(maps.Keys(b.State))
	left := (len(b.Lines) + len(b.Erase) + len(b.Bodies) + len(keys)) / 2
	if left == 0 {
		return err
	}
	take := func(n int) int { n = min(n, left); left -= n; return n }
	lines, erase, bodies := take(len(b.Lines)), take(len(b.Erase)), take(len(b.Bodies))
	first := store.Batch{Size: b.Size, Lines: b.Lines[:lines], Erase: b.Erase[:erase], Bodies: b.Bodies[:bodies], State: map[string][]byte{}}
	for _, key := range keys[:left] {
		first.State[key] = b.State[key]
		delete(b.State, key)
	}
	if err := commitInParts(ctx, draft, first); err != nil {
		return err
	}
	return commitInParts(ctx, draft, store.Batch{Size: b.Size + int64(lines), Lines: b.Lines[lines:], Erase: b.Erase[erase:], Bodies: b.Bodies[bodies:], State: b.State})
}
