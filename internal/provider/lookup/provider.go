// Package lookup finds an action's effect in a provider's records, as a rail
// describes them. It is how each rail serves the reconciler.
package lookup

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Reader makes a GET of a path, with its query, and adds the credential.
type Reader func(ctx context.Context, target string, header http.Header) (*rail.Reply, error)

// Provider reads the records that a client's credential shows.
func Provider(c *rail.Client) reconcile.Provider { return Over(c.Rail, c.Read) }

// Over is Provider for a caller that has an HTTP client of its own.
func Over(r *rail.Rail, read Reader) reconcile.Provider {
	return reconcile.Provider{Name: r.Name, KeyLifetime: keyLife(r), FlightTime: time.Duration(r.FlightTime), LookupLag: time.Duration(r.LookupLag),
		Covers: func(a *receipt.Action) bool {
			if p := a.Intent.Payment; p != nil {
				return len(p.Currency) == 3
			}
			return strings.HasPrefix(a.Intent.Type, r.Name+".")
		},
		Find: func(ctx context.Context, queries []reconcile.Query) ([]reconcile.Evidence, error) {
			return newLookup(r, read).run(ctx, queries), nil
		},
		Has: func(ctx context.Context, id string) (bool, error) {
			l := newLookup(r, read)
			id, _, _ = strings.Cut(id, "#")
			_, found, err := l.retrieve(ctx, l.kindsOf(id, nil), "", id, nil)
			return found, err
		}}
}

// keyLife returns how long the shortest-lived of a rail's idempotency keys lasts.
func keyLife(r *rail.Rail) time.Duration {
	life := r.Key.Life
	for _, rt := range r.Routes {
		if rt.Key != nil && rt.Key.At != "" && (life == 0 || rt.Key.Life < life) {
			life = rt.Key.Life
		}
	}
	return time.Duration(life)
}

// statusOf returns the status with which the provider refused a read, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*rail.ReplyError](err); ok {
		return e.Status
	}
	return 0
}

func isAbsent(err error) bool {
	e, ok := errors.AsType[*rail.ReplyError](err)
	return ok && e.Absent
}
