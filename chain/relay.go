package chain

import (
	"context"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/inside"
	"github.com/counterfoil/counterfoil/receipt"
)

func init() {
	inside.Relay = func(log any) inside.Relayer { return relayer{log.(*Log).backend, log.(*Log)} }
}

type relayer struct {
	backend
	log *Log
}

func (r relayer) Append(ctx context.Context, draft receipt.Receipt, bodies [][]byte) (api.Appended, error) {
	out, err := r.log.append(ctx, draft, bodies...)
	return api.Appended(out), err
}
