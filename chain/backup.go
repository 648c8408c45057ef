package chain

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/backup"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/inside"
	"github.com/counterfoil/counterfoil/keys"
)

func init() {
	u := &inside.Upkeep
	u.Backup = func(ctx context.Context, log any, w io.Writer, key []byte) (int64, error) {
		return log.(*Log).backup(ctx, w, key)
	}
	u.Restore = func(ctx context.Context, place string, opts any, from inside.Restoration) (inside.Rebuilt, error) {
		return restore(ctx, place, *opts.(*Options), from)
	}
	u.CarryOver = func(ctx context.Context, place string, opts any, old string) (inside.Rebuilt, error) {
		return carryOver(ctx, place, *opts.(*Options), old)
	}
	u.Check = func(ctx context.Context, log any) (inside.Checked, error) { return log.(*Log).check(ctx) }
	u.Repair = func(ctx context.Context, place string, opts any) (inside.Rebuilt, error) {
		return repair(ctx, place, opts.(*Options))
	}
	u.Erase = func(ctx context.Context, log any, what inside.Erasure) (inside.Erased, error) {
		return log.(*Log).erase(ctx, what)
	}
}

// A service gives out only the bodies of actions.
var errNeedsStore = errors.New("this needs the log's folder or database, not the URL of its service")

// backup writes the receipts up to a checkpoint, with their bodies. Claims go on
// meanwhile: neither receipts nor bodies ever change, so it needs no snapshot.
func (l *Log) backup(ctx context.Context, w io.Writer, key []byte) (receipts int64, err error) {
	if l.service != nil {
		return 0, errNeedsStore
	}
	signed, err := l.Checkpoint(ctx)
	if err != nil {
		return 0, err
	}
	head, err := wire.ParseCheckpoint(signed)
	if err != nil {
		return 0, err
	}
	out := backup.NewWriter(w)
	if key != nil {
		if err := l.checkKeyFile(key, head, signed); err != nil {
			return 0, err
		}
		_ = out.Frame(backup.Key, key) // the error sticks
	}
	err = l.backend.Receipts(ctx, 0, head.Size, func(line []byte) error {
		e, err := parseStored(bytes.Clone(line))
		if err != nil {
			return err
		}
		bodies, err := bodiesBeside(ctx, l.backend, e)
		if err != nil {
			return err
		}
		for _, data := range bodies {
			_ = out.Frame(backup.Body, data)
		}
		return out.Frame(backup.Receipt, line)
	})
	if err != nil {
		return 0, err
	}
	_ = out.Frame(backup.Checkpoint, signed)
	return head.Size, out.Close()
}

// checkKeyFile refuses a key with which the backup could not be restored. Nothing
// else has tried it if another process holds the log, and then we may lack its passphrase.
func (l *Log) checkKeyFile(file []byte, head wire.Checkpoint, signed []byte) error {
	key, err := keys.Parse(file, l.opts.Passphrase)
	if errors.Is(err, keys.ErrPassphrase) {
		return nil
	} else if err != nil {
		return err
	}
	signer, err := sig.NewSigner(key)
	if err == nil && head.Verify(signed, signer.Public()) != nil {
		err = errors.New("wrong key: the key file is not the log's current key, so the backup could not be restored with it")
	}
	return err
}

// bodiesBeside returns those that the log still holds for a receipt.
func bodiesBeside(ctx context.Context, from backend, e *wire.Entry) (bodies [][]byte, err error) {
	for _, digest := range digestsOf(&e.Receipt) {
		data, err := readBody(ctx, from, shelf(e), digest)
		if data != nil {
			bodies = append(bodies, data)
		} else if err == nil && digest == keptResult(&e.Receipt) {
			err = excuseResult(ctx, from, e.Receipt.Ref, digest)
		}
		if err != nil {
			return nil, err
		}
	}
	return bodies, nil
}

// excuseResult returns nil if the log has a good reason not to hold a result.
func excuseResult(ctx context.Context, from backend, ref, digest string) error {
	absent, err := knownAbsent(ctx, from, ref, digest)
	if err == nil && !absent {
		err = fmt.Errorf("%w: action %s is already done, but its result is gone", ErrDamaged, ref)
	}
	return err
}
