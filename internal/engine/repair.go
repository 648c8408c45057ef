package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/store/disk"
)

// Repair rebuilds a log's state from its receipts, if they verify and reach its
// head. It needs no key, and no other process may have the log open.
func Repair(ctx context.Context, place string, o Options) (out Rebuilt, err error) {
	fill := func(old store.Remains, draft store.Draft) error {
		return replayInto(ctx, draft, &out, func(p *replay) error {
			if err := p.salvage(ctx, old); err != nil {
				return err
			}
			return extendsAll(&p.state.Head, p.state.Root, p.losses, o.Checkpoints)
		})
	}
	if place, err = Locate(place); err != nil {
		return out, err
	}
	builder, err := builderOf(place)
	if builder != nil {
		err = builder.Rebuild(ctx, place, fill)
	} else if err == nil {
		err = disk.Rebuild(ctx, place, fill)
	}
	return out, err
}

// salvage replays what remains of a log. It leaves out a body that is damaged.
func (p *replay) salvage(ctx context.Context, old store.Remains) error {
	if old.Size() == 0 {
		return fmt.Errorf("%w: it has no receipts", store.ErrDamaged)
	}
	return eachEntry(ctx, old, 0, old.Size(), func(e *wire.Entry) error {
		var bodies [][]byte
		for _, digest := range digestsOf(&e.Receipt) {
			data, err := old.Body(ctx, bodyOwner(e), digest)
			if err != nil && !errors.Is(err, store.ErrDamaged) {
				return err
			} else if data != nil && canon.Sum(data) == digest {
				bodies = append(bodies, data)
			}
		}
		return p.add(ctx, e, bodies...)
	})
}
