package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/keys"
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

func (r *run) postgresRow(ctx context.Context) error {
	return r.againstGuard(ctx, "Our PostgreSQL store", 64, atLeast(0.9), r.inPostgres)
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
