package inside

import (
	"context"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Relayer gives a service what it passes on to a Log in another process.
type Relayer interface {
	// Append is chain.Log.Append that also returns the action afterwards.
	Append(ctx context.Context, draft receipt.Receipt, bodies [][]byte) (api.Appended, error)
	// Get and Receipts are those of store.Store.
	Get(ctx context.Context, key string) ([]byte, error)
	Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error
}

// Relay returns the Relayer of a *chain.Log. Package chain sets it.
var Relay func(log any) Relayer
