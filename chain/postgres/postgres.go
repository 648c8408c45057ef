// Package postgres lets several machines share one log in a PostgreSQL database.
// Import it for its effect, and give [chain.Create] or [chain.Open] a URL:
//
//	import _ "github.com/counterfoil/counterfoil/chain/postgres"
//
//	log, err := chain.Open(ctx, "postgres://counterfoil@db/payments", &chain.Options{KeyFile: "log.pem"})
//
// The rules, the receipts and the export are those of a log in a folder. The
// signing key is never in the database. docs/postgres.md is the manual.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/internal/store"
)

// patience bounds each exchange with the server, and how long a node that has
// stalled can keep the head locked.
const patience = 30 * time.Second

// The SQLSTATE codes that we tell apart.
const (
	notNullViolation = "23502"
	uniqueViolation  = "23505"
	undefinedTable   = "42P01"
	duplicateTable   = "42P07"
	diskFull         = "53100"
)

func init() {
	store.Drivers["postgres"], store.Drivers["postgresql"] = driver{}, driver{}
}

type driver struct{}

func (d driver) Create(ctx context.Context, url string, first *store.Batch) error {
	return d.Build(ctx, url, func(log store.Draft) error { return log.Commit(ctx, first) })
}

func (driver) Open(ctx context.Context, url string) (store.Store, error) {
	pool, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := checkSchema(ctx, pool); err != nil {
		pool.Close()
		return nil, err
	}
	return &database{pool: pool}, nil
}

func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil { // its text may hold the password
		return nil, errors.New("the PostgreSQL URL cannot be read; it looks like postgres://user@host:5432/database?sslmode=verify-full")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = patience / 3
	}
	config.MaxConns = max(config.MaxConns, 2) // the writer reads while it holds the lock
	config.AfterConnect = checkSession
	return pgxpool.NewWithConfig(ctx, config)
}

// checkSession runs on every connection, since each may reach another server. It
// pins synchronous_commit, which a reload of the server's settings could turn off.
func checkSession(ctx context.Context, conn *pgx.Conn) error {
	var setting string
	err := conn.QueryRow(ctx, `
		SELECT CASE
			WHEN current_setting('fsync') = 'off' THEN 'fsync is off'
			WHEN current_setting('full_page_writes') = 'off' THEN 'full_page_writes is off'
			WHEN current_setting('synchronous_commit') = 'off' THEN 'synchronous_commit is off'
			WHEN current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> ''
				THEN 'synchronous_commit is local, which leaves out the standby'
			WHEN pg_is_in_recovery() THEN 'the server is a replica, which may be behind'
			ELSE '' END,
			set_config('synchronous_commit', current_setting('synchronous_commit'), false),
			set_config('default_transaction_isolation', 'read committed', false),
			set_config('idle_in_transaction_session_timeout', $1, false)`,
		fmt.Sprint((patience/3).Milliseconds())).Scan(&setting, nil, nil, nil)
	if err == nil && setting != "" {
		return fmt.Errorf("the database could lose an authorization, and so allow a payment twice: %s", setting)
	}
	return err
}

func checkSchema(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var version int
	var unlogged, superuser bool
	err := pool.QueryRow(ctx, `
		SELECT version, current_setting('is_superuser') = 'on', EXISTS (
			SELECT FROM pg_class WHERE relname LIKE 'counterfoil\_%' AND pg_table_is_visible(oid) AND relpersistence <> 'p')
		FROM counterfoil_head`).Scan(&version, &superuser, &unlogged)
	switch {
	case sqlState(err) == undefinedTable:
		return fmt.Errorf("%w in the database %q", store.ErrNoLog, pool.Config().ConnConfig.Database)
	case errors.Is(err, pgx.ErrNoRows):
		return fmt.Errorf("%w: counterfoil_head is empty", store.ErrDamaged)
	case err != nil:
		return err
	case version != schemaVersion:
		return fmt.Errorf("the log's tables are of version %d, which needs a newer Counterfoil", version)
	case unlogged:
		return errors.New("a table of the log is unlogged, so a crash would empty it")
	case superuser:
		slog.Warn("connected to PostgreSQL as a superuser, who can change or delete receipts; use a role that cannot")
	}
	return nil
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
