package engine

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/counterfoil/counterfoil/internal/format/backup"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/keys"
)

// Backup writes the receipts up to a checkpoint, with their bodies. Claims go on
// meanwhile: neither receipts nor bodies ever change, so it needs no snapshot.
func (l *Log) Backup(ctx context.Context, w io.Writer, key []byte) (receipts int64, err error) {
	kept, ok := l.backend.(keeper)
	if !ok {
		return 0, errNeedsStore
	}
	head, signed, err := l.ParsedCheckpoint(ctx)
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
		bodies, err := bodiesBeside(ctx, kept, e)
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
