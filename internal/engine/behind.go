package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// ErrBehind is the damage that no repair undoes: outsiders have seen receipts that the log lacks.
var ErrBehind = fmt.Errorf("%w, and may have forgotten payments", store.ErrDamaged)

// readCheckpoint takes a signed note or the last line of an export, however it was saved.
func readCheckpoint(file []byte) (c wire.Checkpoint, signed []byte, err error) {
	if signed, err = text.Decode(file); err != nil {
		return c, nil, err
	}
	if _, inner, err := wire.Parse(signed); err == nil && inner != nil {
		signed = inner
	}
	signed = append(bytes.TrimSpace(bytes.ReplaceAll(signed, []byte("\r"), nil)), '\n')
	c, err = wire.ParseCheckpoint(signed)
	return c, signed, err
}

func appendLoss(losses []wire.Checkpoint, r *receipt.Receipt) []wire.Checkpoint {
	if r.Lost == "" {
		return losses
	}
	lost, _ := wire.ParseCheckpoint([]byte(r.Lost)) // the rules have read it
	return append(losses, lost)
}

// refuseIfBehind holds the log that a backend has to Options.Checkpoints.
func (l *Log) refuseIfBehind(ctx context.Context, b backend) error {
	if len(l.opts.Checkpoints) == 0 {
		return nil
	}
	head, err := askHead.at(ctx, b, l.Now(), none{})
	if err != nil {
		return fmt.Errorf("cannot compare the log with the checkpoint given: %w", err)
	}
	var losses []wire.Checkpoint
	for _, seq := range head.Handovers {
		e, err := entryAt(ctx, b, seq)
		if err != nil {
			return err
		}
		losses = appendLoss(losses, &e.Receipt)
	}
	return extendsAll(&head, func(size int64) (root [sha256.Size]byte, err error) {
		hash, err := askRoot.at(ctx, b, l.Now(), size)
		copy(root[:], hash)
		return root, err
	}, losses, l.opts.Checkpoints)
}

// extendsAll demands that the log extends each checkpoint, or has declared it lost.
// No signature is checked: a forged checkpoint can only make the log refuse.
func extendsAll(head *rules.Head, rootAt func(size int64) ([sha256.Size]byte, error), losses []wire.Checkpoint, files [][]byte) error {
	for _, file := range files {
		c, _, err := readCheckpoint(file)
		if err != nil {
			return fmt.Errorf("the checkpoint given cannot be read: %w", err)
		}
		if slices.ContainsFunc(losses, func(lost wire.Checkpoint) bool { return c == lost || c.Name == lost.Name && c.Size < lost.Size }) {
			continue
		}
		switch {
		case c.Name != head.Name && !slices.ContainsFunc(losses, func(lost wire.Checkpoint) bool { return c.Name == lost.Name }):
			return fmt.Errorf("%w, or another log: it is named %.100q, and the checkpoint given is of %.100q", store.ErrDamaged, head.Name, c.Name)
		case c.Size > head.Size:
			return fmt.Errorf("%w: it is behind a checkpoint, with %d receipts of %d", ErrBehind, head.Size, c.Size)
		}
		if root, err := rootAt(c.Size); err != nil {
			return err
		} else if root != c.Root {
			return fmt.Errorf("%w: its first %d receipts are not those of a checkpoint", ErrBehind, c.Size)
		}
	}
	return nil
}
