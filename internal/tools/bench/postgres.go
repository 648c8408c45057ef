package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/keys"
)

// The guard that a user would write: one table, one index and two commits an action.
const (
	guardTable = `CREATE TABLE actions (agent text, id text, type text NOT NULL, scope text NOT NULL, args json, payment json,
		status text NOT NULL, provider_id text, result bytea, created timestamptz NOT NULL DEFAULT now(), settled timestamptz,
		PRIMARY KEY (agent, id))`
	guardClaim = `INSERT INTO actions (agent, id, type, scope, args, payment, status) VALUES ($1, $2, $3, $4, $5, $6, 'pending')
		ON CONFLICT DO NOTHING`
	guardSettle = `UPDATE actions SET status = 'succeeded', provider_id = $3, result = $4, settled = now() WHERE agent = $1 AND id = $2`
)

func postgresBin() (string, error) {
	if bin := os.Getenv(pgtest.Variable); bin != "" {
		return bin, nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1]), nil
	}
	if found, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(found), nil
	}
	return "", fmt.Errorf("%w: install PostgreSQL, or set %s", errNotRun, pgtest.Variable)
}

// withServer gives fn a server of its own, so that its vacuum slows nobody after it.
func (r *run) withServer(fn func(*pgtest.Server) error) error {
	bin, err := postgresBin()
	if err != nil {
		return err
	}
	server, err := pgtest.Start(bin, r.dir)
	if err != nil {
		return err
	}
	return errors.Join(fn(server), server.Stop())
}

// inDatabase measures a load in a new database, and how much that grows.
func inDatabase(ctx context.Context, server *pgtest.Server, measure func(url string) (load, error)) (l load, err error) {
	_, url, err := server.Database()
	if err != nil {
		return l, err
	}
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return l, err
	}
	if l, err = measure(url); err == nil {
		err = conn.QueryRow(ctx, "SELECT sum(pg_total_relation_size(relid))::bigint FROM pg_stat_user_tables").Scan(&l.bytes)
	}
	return l, errors.Join(err, conn.Close(ctx))
}

func unsignedAction(ctx context.Context, pool *pgxpool.Pool) error {
	in := payment(payer)
	tag, err := pool.Exec(ctx, guardClaim, in.Agent, in.ID, in.Type, in.Scope, in.Args, in.Payment)
	if err == nil && tag.RowsAffected() == 1 {
		out := provide(&in)
		tag, err = pool.Exec(ctx, guardSettle, in.Agent, in.ID, out.ProviderID, out.Result)
	}
	if err == nil && tag.RowsAffected() != 1 {
		return fmt.Errorf("the guard did not record %s", in.ID)
	}
	return err
}

func unsignedLoad(ctx context.Context, url string, callers, connections int, d time.Duration) (load, error) {
	pool, err := pgxpool.New(ctx, fmt.Sprint(url, "&pool_max_conns=", connections))
	if err != nil {
		return load{}, err
	}
	defer pool.Close()
	if _, err := pool.Exec(ctx, guardTable); err != nil {
		return load{}, err
	}
	act := func(ctx context.Context) error { return unsignedAction(ctx, pool) }
	if _, err := drive(ctx, callers, d/20, act); err != nil { // to connect and prepare
		return load{}, err
	}
	if _, err := pool.Exec(ctx, "TRUNCATE actions"); err != nil {
		return load{}, err
	}
	return drive(ctx, callers, d, act)
}

func (r *run) unsigned(ctx context.Context, callers int) (load, error) {
	return r.once("Actions in the PostgreSQL guard, "+crowd(callers), func() (l load, err error) {
		err = r.withServer(func(server *pgtest.Server) (err error) {
			try := func(connections int, d time.Duration) (load, error) {
				return inDatabase(ctx, server, func(url string) (load, error) { return unsignedLoad(ctx, url, callers, connections, d) })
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
		r.compare(work+", "+crowd(callers), "a PostgreSQL guard, unsigned", "%.0f/s", ours.rate(), theirs.rate(), t)
	}
	return err
}

func (r *run) guardRow(ctx context.Context) error {
	return r.againstGuard(ctx, "Guarded actions", 64, atLeast(2), r.library)
}

func (r *run) loneRow(ctx context.Context) error {
	return r.againstGuard(ctx, "Guarded actions", 1, atLeast(0.8), r.library)
}

func (r *run) postgresRow(ctx context.Context) error {
	return r.againstGuard(ctx, "Our PostgreSQL store", 64, atLeast(1), r.inPostgres)
}

func (r *run) inPostgres(ctx context.Context, callers int) (load, error) {
	key, err := keys.Generate()
	if err != nil {
		return load{}, err
	}
	measure := func(url string) (l load, err error) {
		err = withNewLog(ctx, url, &chain.Options{Signer: key}, func(log *chain.Log) (err error) {
			l, err = payments(ctx, log, log, callers, r.duration)
			return err
		})
		return l, err
	}
	return r.once("Actions in our PostgreSQL store, "+crowd(callers), func() (l load, err error) {
		err = r.withServer(func(server *pgtest.Server) (err error) {
			l, err = inDatabase(ctx, server, measure)
			return err
		})
		return l, err
	})
}
