// Package postgres lets several machines share one log in a PostgreSQL database.
// Import it for its effect, and give [chain.Create] or [chain.Open] a URL:
//
//	import _ "github.com/counterfoil/counterfoil/chain/postgres"
//
//	log, err := chain.Open(ctx, "postgres://counterfoil@db/payments", &chain.Options{KeyFile: "log.pem"})
//
// The rules, the receipts and the export are those of a log in a folder. The
// signing key is never in the database. docs/operators/postgres.md is the manual.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/counterfoil/counterfoil/internal/store"
)

func init() {
	store.Drivers["postgres"], store.Drivers["postgresql"] = driver{}, driver{}
}

type driver struct{}

// Create wraps ErrNoLog if it is certain that no log was made.
func (d driver) Create(ctx context.Context, url string, first *store.Batch) error {
	filled := false
	err := d.Build(ctx, url, func(log store.Draft) error {
		filled = true
		return log.Commit(ctx, first)
	})
	if !filled && !errors.Is(err, store.ErrExists) {
		return fmt.Errorf("%w was made: %w", store.ErrNoLog, err)
	}
	return err
}

func (driver) Open(ctx context.Context, url string) (store.Store, error) {
	srv, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	d := &database{server: srv}
	var h head
	if err = checkSchema(ctx, srv.pool); err == nil {
		h, err = d.readHead(ctx, nil)
	}
	if err != nil {
		srv.pool.Close()
		return nil, err
	}
	d.memory.basis = h.basis
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	var follower sync.WaitGroup
	follower.Go(func() { d.follow(following) })
	d.stopFollow = func() { stop(); follower.Wait() }
	return d, nil
}
