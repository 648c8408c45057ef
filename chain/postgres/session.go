package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/internal/store"
)

// exchangeTimeout bounds each exchange with the server.
const exchangeTimeout = 30 * time.Second

// hazard is an SQL expression that names a setting by which the server could lose a
// commit. It is the empty string if there is none.
const hazard = `CASE
	WHEN current_setting('fsync') = 'off' THEN 'fsync is off'
	WHEN current_setting('full_page_writes') = 'off' THEN 'full_page_writes is off'
	WHEN current_setting('synchronous_commit') = 'off' THEN 'synchronous_commit is off'
	WHEN current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> ''
		THEN 'synchronous_commit is local, which leaves out the standby'
	WHEN pg_is_in_recovery() THEN 'the server is a replica, which may be behind'
	ELSE '' END`

func refuse(hazard string) error {
	if hazard == "" {
		return nil
	}
	return fmt.Errorf("the database could lose an authorization, and so allow a payment twice: %s", hazard)
}

// settings are those of every connection. A node that stalls or vanishes must lose the
// head's lock, and a plan that was made while a table was small must suit it when it is large.
const settings = `
SELECT ` + hazard + `, set_config('synchronous_commit', current_setting('synchronous_commit'), false);
SET default_transaction_isolation = 'read committed';
SET client_min_messages = warning;
SET idle_in_transaction_session_timeout = '10s';
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off`

// connect returns a pool that has reached the server.
func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	scheme := store.Scheme(url) // in another case, pgx would not take it for a URL
	config, err := pgxpool.ParseConfig(scheme + url[len(scheme):])
	if err != nil || leaksPassword(url) { // the error's text may hold the password
		return nil, errors.New("the PostgreSQL URL, or a file or PG variable that goes with it, cannot be read; " +
			"it looks like postgres://user@host:5432/database?sslmode=verify-full, with any @ / ? # or % in a name or password percent-encoded")
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = exchangeTimeout / 3
	}
	config.MaxConns = max(config.MaxConns, 2) // the writer reads while it holds the lock
	config.ConnConfig.ValidateConnect = startSession
	config.ConnConfig.OnNotice = noteUnreplicated
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	if err := pool.AcquireFunc(ctx, func(*pgxpool.Conn) error { return nil }); err != nil {
		pool.Close()
		return nil, oneLine{err}
	}
	return pool, nil
}

// oneLine is for pgx's error that gives each attempt to connect a line.
type oneLine struct{ error }

func (e oneLine) Error() string {
	return strings.NewReplacer(":\n\t", ": ", "\n\t", "; ").Replace(e.error.Error())
}

func (e oneLine) Unwrap() error { return e.error }

// leaksPassword reports whether part of a password could be read as a host or a database,
// which messages show.
func leaksPassword(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	user, after, found := strings.Cut(rest, "@")
	place, _, _ := strings.Cut(after, "?")
	inQuery := strings.Contains(user, "?") && strings.Contains(user, "=")
	return found && !inQuery && (strings.ContainsAny(user, "/?#") || strings.Contains(place, "@"))
}

// startSession runs on every connection, since each may reach another server. If it
// fails, the next host in the URL is tried.
func startSession(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, settings).ReadAll()
	if err != nil {
		return err
	}
	return refuse(string(results[0].Rows[0][0]))
}

// When its wait for the standby is cancelled, a commit succeeds with only a warning.
// noteUnreplicated leaves that on the connection, for transact to find.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[unreplicated] = true
	}
}

const unreplicated = "the commit may not have reached the synchronous replica"

// transact runs fn, which commits, on a connection. It then returns the connection to the pool.
func transact(conn *pgxpool.Conn, fn func() error) error {
	defer conn.Release()
	notes := conn.Conn().PgConn().CustomData()
	defer clear(notes)
	if err := fn(); err != nil || notes[unreplicated] == nil {
		return err
	}
	return errors.New(unreplicated)
}

// The SQLSTATE codes that we tell apart.
const (
	uniqueViolation = "23505"
	notAllowed      = "42501"
	undefinedTable  = "42P01"
	duplicateTable  = "42P07"
	diskFull        = "53100"
)

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
