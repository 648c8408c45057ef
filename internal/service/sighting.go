package service

import (
	"context"
	"fmt"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// A sighting is how far a log had got when it was last open, and under which name.
type sighting struct {
	tenant *tenant
	opened time.Time
	size   int64
	// claim is the last that was allowed. A log that is replaced while it is open gives no size.
	claim string
}

// restoreDepth is how far from its end a log is searched for the receipt of a restore.
const restoreDepth = 1000

// recognize refuses a log that this Host knows to be a copy. Two copies could each allow
// one payment, and an old one has forgotten some. A log that is held open would notice
// being replaced; one that is closed cannot.
func (h *Host) recognize(ctx context.Context, t *tenant, log *engine.Log) error {
	head, err := log.Head(ctx)
	if err != nil {
		return err
	}
	key := head.FirstName + " " + head.FirstKey
	h.mu.Lock()
	seen := h.seen[key]
	h.mu.Unlock()
	kept, err := seen.isKept(ctx, log, head.Size)
	if err != nil {
		return err
	} else if !kept {
		seen.claim = ""
	}
	if !kept && head.Hold == nil {
		if err := seen.needRestore(ctx, log, head.Size); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if other := h.seen[key].tenant; other != nil && other != t && !other.gone && other.key == key {
		return fmt.Errorf("it is a copy of the log %q; move one of the two out of %s", other.name, h.config.Dir)
	}
	t.key, h.seen[key] = key, sighting{t, log.Now(), head.Size, seen.claim}
	return nil
}

// isKept reports whether a log of a size still holds what was seen.
func (s *sighting) isKept(ctx context.Context, log *engine.Log, size int64) (bool, error) {
	if size < s.size || s.claim == "" {
		return size >= s.size, nil
	}
	_, err := log.Claimed(ctx, s.claim)
	if wire.Code(err) != "" {
		return false, nil
	}
	return err == nil, err
}

// needRestore fails unless the log has been restored since, and so was held until an operator lifted that.
func (s *sighting) needRestore(ctx context.Context, log *engine.Log, size int64) error {
	restored := false
	err := log.Entries(ctx, max(size-restoreDepth, 0), size, func(e *wire.Entry) error {
		restored = restored || e.Receipt.Kind == receipt.KindRestore && !e.Receipt.Time.Before(s.opened)
		return nil
	})
	if err != nil || restored {
		return err
	}
	return fmt.Errorf("%w: it lacks receipts that this service has seen; put the newest copy back, or use 'counterfoil restore'", engine.ErrBehind)
}
