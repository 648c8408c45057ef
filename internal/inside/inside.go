// Package inside lets our own packages read what a chain.Log does not export:
// every exported name is kept for ever, and these are free to change.
package inside

import (
	"context"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
)

// A Reader reads the durable part of a log.
type Reader interface {
	// State returns a view of the records for one goroutine. Its head is fixed;
	// other records are as of their first use.
	State(ctx context.Context) (*rules.State, error)
	// Entries calls fn with the receipts in [from, to).
	Entries(ctx context.Context, from, to int64, fn func(*wire.Entry) error) error
	// Now returns the log's time.
	Now() time.Time
}

// Of returns the Reader of a *chain.Log. Package chain sets it.
var Of func(log any) Reader
