package chain

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
)

// Rotate hands the log to another key, with a receipt that both keys sign, and
// returns the new key. Auditors go on using the first: trust flows forward from it.
//
// next gives the key as it does for [Create]: a Signer, a KeyFile to copy into
// the log's folder, or nil for a new key there. The file is durable before the
// receipt is written, so after a crash the log opens with whichever key is current.
func (l *Log) Rotate(ctx context.Context, next *Options) (keys.Public, error) {
	o := *cmp.Or(next, &Options{})
	files, err := o.newKey()
	if err != nil {
		return keys.Public{}, err
	}
	signer, err := sig.NewSigner(o.Signer)
	if err != nil {
		return keys.Public{}, err
	}
	state, err := l.state(ctx)
	if err != nil {
		return keys.Public{}, err
	}
	draft := receipt.Receipt{Kind: receipt.KindRotation, Key: hex.EncodeToString(signer.Public())}
	if err := draft.Endorse(state.Head.Name, o.Signer); err != nil {
		return keys.Public{}, err
	}
	if err := l.keys.offer(signer, files[keyFile]); err != nil {
		return keys.Public{}, err
	}
	if _, err := l.append(ctx, draft); err != nil {
		if _, guest := l.backend.(*shared); guest && files == nil {
			err = fmt.Errorf("%w; a process that holds the log cannot reach a key kept elsewhere, so stop it first", err)
		}
		return keys.Public{}, err
	}
	return keys.Public{Name: state.Head.Name, Key: signer.Public()}, nil
}
