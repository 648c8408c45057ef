package engine

import (
	"bufio"
	"bytes"
	"context"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// Checkpoint returns the log's name, size and root as a signed note.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) { return l.backend.checkpoint(ctx) }

func (w *writer) checkpoint(ctx context.Context) ([]byte, error) {
	var head wire.Checkpoint
	var signer *sig.Signer
	// Counts of replays and refusals go in first. A log that cannot take them can still be exported.
	_ = w.submit(ctx, nil, nil, flushCounts)
	err := w.submit(ctx, nil, nil, func(b *batch) error {
		head, signer = b.state.Checkpoint(), b.signer
		return nil
	})
	if err != nil {
		return nil, err
	}
	return head.Sign(signer) // only now is every receipt under it durable
}

// Export writes the log as JSON Lines, ending with a checkpoint.
func (l *Log) Export(ctx context.Context, w io.Writer) error { return l.exportFrom(ctx, w, 0) }

// ExportSince is Export without the receipts that an earlier checkpoint covers.
func (l *Log) ExportSince(ctx context.Context, w io.Writer, checkpoint []byte) error {
	since, _, err := wire.ReadCheckpoint(bytes.NewReader(checkpoint))
	if err != nil {
		return wire.Fault("bad_checkpoint", "the checkpoint cannot be read: %v", err)
	}
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}
	if since.Size > head.Size {
		return wire.Fault("bad_checkpoint", "the checkpoint covers %d receipts, and this log has only %d", since.Size, head.Size)
	}
	root, err := askRoot.of(ctx, l, since.Size)
	if err != nil {
		return err
	}
	if !bytes.Equal(root, since.Root[:]) {
		return wire.Fault("bad_checkpoint", "the checkpoint, of the log %.100q, is not one of this log's first %d receipts", since.Name, since.Size)
	}
	return l.exportFrom(ctx, w, since.Size)
}

// ParsedCheckpoint returns the log's checkpoint, both read and as it was signed.
func (l *Log) ParsedCheckpoint(ctx context.Context) (head wire.Checkpoint, signed []byte, err error) {
	if signed, err = l.Checkpoint(ctx); err == nil {
		head, err = wire.ParseCheckpoint(signed)
	}
	return head, signed, err
}

func (l *Log) exportFrom(ctx context.Context, w io.Writer, from int64) error {
	head, signed, err := l.ParsedCheckpoint(ctx)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	writeLine := func(line []byte) error {
		_, _ = out.Write(line) // the error sticks
		return out.WriteByte('\n')
	}
	if err := l.backend.Receipts(ctx, from, head.Size, writeLine); err != nil {
		return err
	}
	if err := writeLine(wire.CheckpointLine(signed)); err != nil {
		return err
	}
	return out.Flush()
}
