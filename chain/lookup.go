package chain

import (
	"bytes"
	"context"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// Action returns an action as it stands now, or [ErrNoAction].
func (l *Log) Action(ctx context.Context, ref string) (receipt.Action, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil {
		return receipt.Action{}, err
	}
	if l.service != nil {
		return l.service.action(ctx, ref)
	}
	state, err := l.state(ctx)
	if err != nil {
		return receipt.Action{}, err
	}
	return state.Action(ref, l.opts.now())
}

// Receipts returns the receipts about an action, in order.
func (l *Log) Receipts(ctx context.Context, ref string) ([]receipt.Receipt, error) {
	if l.service != nil {
		return l.service.receipts(ctx, ref)
	}
	entries, err := l.entries(ctx, ref)
	var receipts []receipt.Receipt
	for _, e := range entries {
		receipts = append(receipts, e.Receipt)
	}
	return receipts, err
}

func (l *Log) entries(ctx context.Context, ref string) (entries []*wire.Entry, err error) {
	if ref, err = hexID("an action_ref", ref); err != nil {
		return nil, err
	}
	state, err := l.state(ctx)
	if err != nil {
		return nil, err
	}
	seqs, err := state.History(ref)
	for i := 0; i < len(seqs) && err == nil; i++ {
		err = eachEntry(ctx, l.backend, seqs[i], seqs[i]+1, func(e *wire.Entry) error {
			entries = append(entries, e)
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// Body returns the arguments, result or reason that an action keeps under a
// digest, or nil if the log holds only the digest. For a request or an approval,
// ref is the fingerprint; for any other receipt about no action, its hash.
func (l *Log) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil || digest == "" {
		return nil, err
	}
	if digest, err = hexID("a digest", digest); err != nil {
		return nil, err
	}
	return readBody(ctx, l.backend, ref, digest)
}

func readBody(ctx context.Context, from backend, ref, digest string) ([]byte, error) {
	data, err := from.Body(ctx, ref, digest)
	if err == nil && data != nil && canon.Sum(data) != digest {
		return nil, fmt.Errorf("%w: a body of action %s does not match its digest", ErrDamaged, ref)
	}
	return data, err
}

// eachEntry calls fn with the receipts in [from, to).
func eachEntry(ctx context.Context, b backend, from, to int64, fn func(*wire.Entry) error) error {
	return b.Receipts(ctx, from, to, func(line []byte) error {
		e, err := parseStored(bytes.Clone(line))
		if err != nil {
			return err
		}
		return fn(e)
	})
}

func parseStored(line []byte) (*wire.Entry, error) {
	e, _, err := wire.Parse(line)
	switch {
	case err != nil || e == nil:
		return nil, fmt.Errorf("%w: a stored receipt cannot be read", ErrDamaged)
	case e.Fault != nil:
		return nil, fmt.Errorf("stored receipt %d: %w", e.Receipt.Seq, e.Fault)
	}
	return e, nil
}
