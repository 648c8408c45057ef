package anchor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
)

const witnessTimeout = 10 * time.Second

// RefuseIfBehind returns [engine.ErrBehind] if the witness has seen receipts that
// the log lacks, as after a restore from an old copy. If the witness cannot be
// asked it only calls warn, so that a witness's outage does not stop payments.
func (w *Witness) RefuseIfBehind(ctx context.Context, log *chain.Log, warn func(error)) error {
	signed, err := log.Checkpoint(ctx)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, witnessTimeout)
	defer cancel()
	seen, askErr := w.Holds(limited, signed)
	// Read the size after asking: another node may have appended and anchored meanwhile.
	head, err := (*engine.Log)(log).Head(ctx)
	switch {
	case err != nil:
		return err
	case errors.Is(askErr, ErrDiverged):
		return fmt.Errorf("%w: %s: %w", engine.ErrBehind, w.Name(), askErr)
	case askErr != nil:
		warn(fmt.Errorf("cannot ask %s whether the log is behind: %w", w.Name(), askErr))
	case seen > head.Size:
		return fmt.Errorf("%w: it is behind its witness %s, with %d receipts of %d", engine.ErrBehind, w.Name(), head.Size, seen)
	}
	return nil
}
