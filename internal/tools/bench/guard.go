package main

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

// The guard that a user would write: one table, one index and two commits an action.
const (
	guardTable = `CREATE TABLE actions (agent text, id text, type text NOT NULL, scope text NOT NULL, args json, payment json,
		status text NOT NULL, provider_id text, result bytea, created timestamptz NOT NULL DEFAULT now(), settled timestamptz,
		PRIMARY KEY (agent, id))`
	guardClaim = `INSERT INTO actions (agent, id, type, scope, args, payment, status) VALUES ($1, $2, $3, $4, $5, $6, 'pending')
		ON CONFLICT DO NOTHING`
	guardSettle = `UPDATE actions SET status = 'succeeded', provider_id = $3, result = $4, settled = now() WHERE agent = $1 AND id = $2`

	theGuard = "a PostgreSQL guard, unsigned"
)

// execOne runs a statement of the guard's, which must write one row.
func execOne(ctx context.Context, pool *pgxpool.Pool, statement string, args ...any) error {
	tag, err := pool.Exec(ctx, statement, args...)
	if err == nil && tag.RowsAffected() != 1 {
		return fmt.Errorf("the guard did not record %v", args[:2])
	}
	return err
}

// A front is how callers reach the guard's database: act makes one payment, until stop.
type front func(*pgxpool.Pool) (act func(context.Context, chain.Intent) error, stop func())

func inProcess(pool *pgxpool.Pool) (func(context.Context, chain.Intent) error, func()) {
	return func(ctx context.Context, in chain.Intent) error {
		if err := execOne(ctx, pool, guardClaim, in.Agent, in.ID, in.Type, in.Scope, in.Args, in.Payment); err != nil {
			return err
		}
		out := provide(&in)
		return execOne(ctx, pool, guardSettle, in.Agent, in.ID, out.ProviderID, out.Result)
	}, func() {}
}

func unsignedLoad(ctx context.Context, url string, by front, callers, connections int, d time.Duration) (load, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprint(url, "&pool_max_conns=", connections))
	if err != nil {
		return load{}, err
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, guardTable); err != nil {
		return load{}, err
	}
	pay, stop := by(pool)
	defer stop()
	act := func(ctx context.Context) error { return pay(ctx, payment(payer)) }
	if _, err := drive(ctx, callers, d/20, act); err != nil { // to connect and prepare
		return load{}, err
	}
	if _, err := pool.Exec(ctx, "TRUNCATE actions"); err != nil {
		return load{}, err
	}
	return drive(ctx, callers, d, act)
}

func (r *run) unsigned(ctx context.Context, callers int) (load, error) {
	return r.unsignedBehind(ctx, "Actions in the PostgreSQL guard, "+crowd(callers), inProcess, callers)
}

// unsignedBehind measures the guard with the pool size that suits it best.
func (r *run) unsignedBehind(ctx context.Context, name string, by front, callers int) (load, error) {
	return r.once(name, func() (l load, err error) {
		err = r.withServer(func(server *pgtest.Server) (err error) {
			try := func(connections int, d time.Duration) (load, error) {
				return inDatabase(ctx, server, func(url string) (load, error) { return unsignedLoad(ctx, url, by, callers, connections, d) })
			}
			connections := callers
			if callers > 1 {
				if connections, err = best(r, []int{callers / 8, callers / 4, callers / 2, callers}, try); err != nil {
					return err
				}
			}
			l, err = try(connections, r.duration)
			return err
		})
		return l, err
	})
}

func (r *run) againstGuard(ctx context.Context, work string, callers int, t target, measure func(context.Context, int) (load, error)) error {
	theirs, err := r.unsigned(ctx, callers)
	if err != nil {
		return err
	}
	ours, err := measure(ctx, callers)
	if err == nil {
		r.compare(work+", "+crowd(callers), theGuard, "%.0f/s", ours.rate(), theirs.rate(), t)
	}
	return err
}

func (r *run) loneRow(ctx context.Context) error {
	return r.againstGuard(ctx, "Guarded actions", 1, atLeast(0.9), r.library)
}

func (r *run) guardRow(ctx context.Context) error {
	theirs, err := r.unsigned(ctx, 64)
	if err != nil {
		return err
	}
	ours, err := r.library(ctx, 64)
	if err == nil {
		r.compare("Guarded actions, 64 callers", theGuard, "%.0f/s", ours.rate(), theirs.rate(), atLeast(1.3))
		r.compare("Their 99th percentile", "that guard's", "%.1f ms", 1000*ours.p99.Seconds(), 1000*theirs.p99.Seconds(), atMost(2))
	}
	return err
}
