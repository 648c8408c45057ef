package engine

import (
	"context"
	"encoding/hex"
	"fmt"

	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// Rotate hands the log to another key, with a receipt that both keys sign.
func (l *Log) Rotate(ctx context.Context, o Options) (keys.Public, error) {
	signer, files, err := o.newSigner()
	if err != nil {
		return keys.Public{}, err
	}
	head, err := l.Head(ctx)
	if err != nil {
		return keys.Public{}, err
	}
	draft := receipt.Receipt{Kind: receipt.KindRotation, Key: hex.EncodeToString(signer.Public())}
	if err := draft.Endorse(head.Name, o.Signer); err != nil {
		return keys.Public{}, err
	}
	if err := l.keys.offer(signer, files[keyFile]); err != nil {
		return keys.Public{}, err
	}
	if _, err := l.Append(ctx, draft); err != nil {
		if _, guest := l.backend.(*follower); guest && files == nil {
			err = fmt.Errorf("%w; a process that holds the log cannot reach a key kept elsewhere, so stop it first", err)
		}
		return keys.Public{}, err
	}
	return keys.Public{Name: head.Name, Key: signer.Public()}, nil
}
