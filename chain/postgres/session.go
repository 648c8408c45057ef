package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/counterfoil/counterfoil/internal/store"
)

// exchangeTimeout bounds each exchange with the server.
const exchangeTimeout = 30 * time.Second

// trustStorage is the URL's parameter for a server whose storage is durable by other means
// than PostgreSQL's own syncs.
const trustStorage = "trust_storage"

// These are SQL: cases that name a setting by which the server could lose a commit.
const (
	storageHazards = `
	WHEN current_setting('fsync') = 'off' THEN 'fsync is off'
	WHEN current_setting('full_page_writes') = 'off' THEN 'full_page_writes is off'`
	commitHazards = `
	WHEN current_setting('synchronous_commit') = 'off' THEN 'synchronous_commit is off'
	WHEN current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> ''
		THEN 'synchronous_commit is local, which leaves out the standby'
	WHEN pg_is_in_recovery() THEN 'the server is a replica, which may be behind'`
)

func refuse(hazard string) error {
	if hazard == "" {
		return nil
	}
	if strings.Contains(storageHazards, hazard) {
		hazard += "; only if the service keeps every commit by other means, as Neon does, add " + trustStorage + "=true to the URL"
	}
	return fmt.Errorf("the database could lose an authorization, and so allow a payment twice: %s", hazard)
}

// settings returns SQL that sets ours: for the transaction if the expression local is true,
// else for the session. A node that stalls or vanishes must lose the head's lock, and a
// plan that was made while a table was small must suit it when it is large.
func settings(local string) string {
	return `SELECT count(set_config(name, value, ` + local + `)) FROM (VALUES
		('synchronous_commit', current_setting('synchronous_commit')),
		('default_transaction_isolation', 'read committed'), ('client_min_messages', 'warning'),
		('idle_in_transaction_session_timeout', '10s'),
		('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3'),
		('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'), ('jit', 'off')) AS list (name, value)`
}

const beginPooled = `BEGIN ISOLATION LEVEL READ COMMITTED`

var (
	localSettings = settings("true")
	errBadURL     = errors.New("the PostgreSQL URL, or a file or PG variable that goes with it, cannot be read; " +
		"it looks like postgres://user@host:5432/database?sslmode=verify-full, with any @ / ? # or % in a name or password percent-encoded")
	errPooled = errors.New("this host is a pooler, and the node began with a direct connection; give it only poolers, or only servers")
)

// A server is a pool of connections to the database.
type server struct {
	pool   *pgxpool.Pool
	hazard string // SQL for the first of the hazards that holds, or the empty string
	// Behind a pooler, each transaction may run in another session. So nothing is kept in
	// a session: no setting, and no prepared statement.
	pooled      bool
	layout      *layout
	connections int

	queueing *semaphore.Weighted // the connections that may wait for a head's lock
	follower follower
	warning  sync.Once
	// These are guarded by sharing.
	users    int
	sharedAs string
}

// sharedConnections is the size of the named logs' pool, unless the URL gives one.
const sharedConnections = 16

// portion is how many connections each of these may take: one log's reads, the follower, and all
// the waits for a lock together.
func (srv *server) portion() int {
	if srv.layout == lone {
		return srv.connections
	}
	return max(srv.connections/4, 1)
}

func (srv *server) close() {
	if srv.follower.stop != nil {
		srv.follower.stop()
	}
	srv.pool.Close()
}

// query runs a read. It tries twice, because a restart of the server breaks every
// connection in the pool.
func query[T any](ctx context.Context, srv *server, scan pgx.RowToFunc[T], sql string, args ...any) (out []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	for range 2 {
		rows, _ := srv.pool.Query(ctx, sql, args...) // the rows report its error
		if out, err = pgx.CollectRows(rows, scan); ctx.Err() != nil || !srv.resetAfter(err) {
			break
		}
	}
	return out, err
}

// resetAfter replaces the pool's connections if an error casts doubt on them, and reports
// whether it did. What is wrong with one log or one statement costs the other logs nothing.
func (srv *server) resetAfter(err error) bool {
	failure, answered := errors.AsType[*pgconn.PgError](err)
	if err == nil || answered && failure.SeverityUnlocalized == "ERROR" ||
		errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrDamaged) || errors.Is(err, context.Canceled) {
		return false
	}
	srv.pool.Reset()
	return true
}

// begin returns the SQL that starts a transaction with our settings.
func (srv *server) begin() string {
	if srv.pooled {
		return beginPooled + "; " + localSettings
	}
	return "BEGIN"
}

// connect returns a server that has been reached.
func connect(ctx context.Context, url string, tables *layout) (*server, error) {
	scheme := store.Scheme(url) // in another case, pgx would not take it for a URL
	config, err := pgxpool.ParseConfig(scheme + url[len(scheme):])
	if err != nil { // its text may hold the password
		return nil, errBadURL
	}
	hazards := storageHazards + commitHazards
	switch value, given := config.ConnConfig.RuntimeParams[trustStorage]; {
	case value == "true":
		hazards = commitHazards
	case given && value != "false":
		return nil, errors.New(trustStorage + " in the PostgreSQL URL must be true or false")
	}
	delete(config.ConnConfig.RuntimeParams, trustStorage)
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = exchangeTimeout / 3
	}
	if tables == named && !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = max(config.MaxConns, sharedConnections)
	}
	config.MaxConns = max(config.MaxConns, 3) // one to wait for a lock, one to follow the head, and one to work
	config.ConnConfig.OnNotice = noteUnreplicated
	// A URL that turns pgx's prepared statements off says that there is a pooler.
	srv := &server{layout: tables, hazard: "CASE " + hazards + " ELSE '' END", pooled: config.ConnConfig.DefaultQueryExecMode != pgx.QueryExecModeCacheStatement}
	if err = srv.open(ctx, config.Copy()); errors.Is(err, errPooled) {
		srv = &server{layout: tables, hazard: srv.hazard, pooled: true}
		err = srv.open(ctx, config)
	}
	return srv, err
}

func (srv *server) open(ctx context.Context, config *pgxpool.Config) (err error) {
	if config.ConnConfig.ValidateConnect = srv.startSession; srv.pooled {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	srv.users, srv.connections = 1, int(config.MaxConns)
	srv.queueing = semaphore.NewWeighted(int64(srv.portion()))
	if srv.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	if err := srv.pool.AcquireFunc(ctx, func(*pgxpool.Conn) error { return nil }); err != nil {
		srv.pool.Close()
		return oneLine{err}
	}
	return nil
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
func (srv *server) startSession(ctx context.Context, conn *pgconn.PgConn) error {
	// A pooler greets its client with a process id of its own making.
	pooled := fmt.Sprintf("(%t OR pg_backend_pid() <> %d)", srv.pooled, conn.PID())
	results, err := conn.Exec(ctx, "SELECT "+srv.hazard+", "+pooled+", ("+settings(pooled)+")").ReadAll()
	if err != nil {
		return err
	}
	row := results[0].Rows[0]
	if string(row[1]) == "t" && !srv.pooled {
		return errPooled
	}
	return refuse(string(row[0]))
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
	uniqueViolation  = "23505"
	notAllowed       = "42501"
	undefinedTable   = "42P01"
	duplicateTable   = "42P07"
	lockNotAvailable = "55P03"
	diskFull         = "53100"
)

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
