package engine

import (
	"bytes"
	"context"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/store"
)

// Lines calls fn with the export line of each receipt in [from, to). A line is valid only during the call.
func (l *Log) Lines(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	return l.backend.Receipts(ctx, from, to, fn)
}

// Entries calls fn with the receipts in [from, to).
func (l *Log) Entries(ctx context.Context, from, to int64, fn func(*wire.Entry) error) error {
	return eachEntry(ctx, l.backend, from, to, fn)
}

// Entry returns one receipt.
func (l *Log) Entry(ctx context.Context, seq int64) (*wire.Entry, error) {
	return entryAt(ctx, l.backend, seq)
}

func entryAt(ctx context.Context, from source, seq int64) (found *wire.Entry, err error) {
	err = eachEntry(ctx, from, seq, seq+1, func(e *wire.Entry) error {
		found = e
		return nil
	})
	return found, err
}

// eachEntry calls fn with the receipts in [from, to).
func eachEntry(ctx context.Context, b source, from, to int64, fn func(*wire.Entry) error) error {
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
		return nil, fmt.Errorf("%w: a stored receipt cannot be read", store.ErrDamaged)
	case e.Fault != nil:
		return nil, fmt.Errorf("stored receipt %d: %w", e.Receipt.Seq, e.Fault)
	}
	return e, nil
}
