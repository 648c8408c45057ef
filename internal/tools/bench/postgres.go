package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/chain"
	_ "github.com/counterfoil/counterfoil/chain/postgres"
	"github.com/counterfoil/counterfoil/internal/engine"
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

// A spread is some logs in one database, and the nodes that serve them. A node is a pool and
// a writer for each of its logs; all are in this process.
type spread struct {
	logs, nodes int
	routed      bool // each log is on one node, and not on all
}

func (s spread) String() string {
	name := "one log"
	if s.logs > 1 {
		name = fmt.Sprint(s.logs, " logs")
	}
	if s.routed {
		name += fmt.Sprint(" divided among ", s.nodes, " nodes")
	} else if s.nodes > 1 {
		name += fmt.Sprint(" on each of ", s.nodes, " nodes")
	}
	return name
}

func (r *run) spreadRow(ctx context.Context, s spread, callers int, t target) error {
	return r.againstGuard(ctx, fmt.Sprint("Our PostgreSQL store, ", s), callers, t, func(ctx context.Context, callers int) (load, error) {
		return r.inPostgres(ctx, s, callers)
	})
}

func (r *run) postgresRow(ctx context.Context) error {
	return errors.Join(r.spreadRow(ctx, spread{logs: 1, nodes: 1}, 64, atLeast(0.9)), r.spreadRow(ctx, spread{logs: 16, nodes: 1}, 64, atLeast(1)))
}

// nodesRow has the best case for a second node, and the worst: every call goes to either, whatever its log.
func (r *run) nodesRow(ctx context.Context) error {
	for _, s := range []spread{{16, 2, true}, {16, 2, false}, {1, 2, false}} {
		one, err := r.inPostgres(ctx, spread{logs: s.logs, nodes: 1}, 64)
		if err != nil {
			return err
		}
		two, err := r.inPostgres(ctx, s, 64)
		if err != nil {
			return err
		}
		r.compare(fmt.Sprint("Our PostgreSQL store, ", s), "one node", "%.0f/s", two.rate(), one.rate(), noTarget)
	}
	return nil
}

func (r *run) inPostgres(ctx context.Context, s spread, callers int) (load, error) {
	return r.once(fmt.Sprint("Actions in our PostgreSQL store, ", s, ", ", crowd(callers)), func() (l load, err error) {
		err = r.withServer(func(server *pgtest.Server) (err error) {
			l, err = inDatabase(ctx, server, func(url string) (load, error) { return s.payments(ctx, url, callers, r.duration) })
			return err
		})
		return l, err
	})
}

// open returns each log once, and then again for each other node that has it. It returns those it has even if it fails.
func (s spread) open(ctx context.Context, url string) (logs []*chain.Log, err error) {
	key, err := keys.Generate()
	if err != nil {
		return nil, err
	}
	for i := range s.nodes * s.logs {
		node := i / s.logs
		if s.routed && node > 0 {
			break
		} else if s.routed {
			node = i % s.nodes
		}
		place, open := fmt.Sprint(url, "&application_name=node", node), chain.Open
		if s.logs > 1 {
			place += fmt.Sprint("&log=", i%s.logs)
		}
		if i < s.logs {
			open = chain.Create
		}
		log, err := open(ctx, place, &chain.Options{Signer: key})
		if err != nil {
			return logs, err
		}
		logs = append(logs, log)
	}
	return logs, nil
}

// payments gives each action to the next log in turn, and checks that they are all recorded.
func (s spread) payments(ctx context.Context, url string, callers int, d time.Duration) (l load, err error) {
	logs, err := s.open(ctx, url)
	defer func() {
		for _, log := range logs {
			err = errors.Join(err, log.Close())
		}
	}()
	if err != nil {
		return l, err
	}
	var turn atomic.Int64
	l, err = drive(ctx, callers, d, func(ctx context.Context) error {
		return guard(ctx, logs[int(turn.Add(1))%len(logs)], payment(payer))
	})
	if err != nil {
		return l, err
	}
	var succeeded int64
	for _, log := range logs[:s.logs] {
		head, err := (*engine.Log)(log).Head(ctx)
		if err != nil {
			return l, err
		}
		succeeded += head.Succeeded
	}
	if succeeded != l.done {
		err = fmt.Errorf("%d actions ran, but the logs have %d successes", l.done, succeeded)
	}
	return l, err
}
