package chain

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/inside"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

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

// refuseIfBehind holds the log to Options.Checkpoints.
func refuseIfBehind(ctx context.Context, log backend, checkpoints [][]byte) error {
	if len(checkpoints) == 0 {
		return nil
	}
	state, err := rules.Load(func(key string) ([]byte, error) { return log.Get(ctx, key) })
	if err != nil {
		return fmt.Errorf("cannot compare the log with the checkpoint given: %w", err)
	}
	var losses []wire.Checkpoint
	for _, seq := range state.Head.Handovers {
		err := eachEntry(ctx, log, seq, seq+1, func(e *wire.Entry) error {
			losses = appendLoss(losses, &e.Receipt)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return extendsAll(state, losses, checkpoints)
}

// extendsAll demands that the log extends each checkpoint, or has declared it lost.
// No signature is checked: a forged checkpoint can only make the log refuse.
func extendsAll(state *rules.State, losses []wire.Checkpoint, files [][]byte) error {
	for _, file := range files {
		c, _, err := readCheckpoint(file)
		if err != nil {
			return fmt.Errorf("the checkpoint given cannot be read: %w", err)
		}
		if slices.ContainsFunc(losses, func(lost wire.Checkpoint) bool { return c == lost || c.Name == lost.Name && c.Size < lost.Size }) {
			continue
		}
		switch head := &state.Head; {
		case c.Name != head.Name && !slices.ContainsFunc(losses, func(lost wire.Checkpoint) bool { return c.Name == lost.Name }):
			return fmt.Errorf("%w, or another log: it is named %.100q, and the checkpoint given is of %.100q", ErrDamaged, head.Name, c.Name)
		case c.Size > head.Size:
			return fmt.Errorf("%w: it is behind a checkpoint, with %d receipts of %d", inside.ErrBehind, head.Size, c.Size)
		}
		if root, err := state.Root(c.Size); err != nil {
			return err
		} else if root != c.Root {
			return fmt.Errorf("%w: its first %d receipts are not those of a checkpoint", inside.ErrBehind, c.Size)
		}
	}
	return nil
}
