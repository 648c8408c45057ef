package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/store"
)

const schemaVersion = 1

// A layout is a set of tables, and fills in the SQL that is written once for both:
//
//   - {head}, {receipts}, {state} and {bodies} are the tables.
//   - {this} picks a log's head, and {ours} its other rows. The log's id is $1.
//   - {id,} begins a new row, and {log,} a list of a key's columns.
type layout struct {
	words  *strings.Replacer
	filled sync.Map // by the SQL as it is written, of which there are a few dozen
}

func newLayout(words ...string) *layout { return &layout{words: strings.NewReplacer(words...)} }

func (l *layout) fill(sql string) string {
	filled, known := l.filled.Load(sql)
	if !known {
		filled = l.words.Replace(sql)
		l.filled.Store(sql, filled)
	}
	return filled.(string)
}

var (
	// lone is for a log that has the tables to itself. Its id is 0.
	lone = newLayout("{head}", "counterfoil_head", "{receipts}", "counterfoil_receipts",
		"{state}", "counterfoil_state", "{bodies}", "counterfoil_bodies",
		"{this}", "one AND $1::bigint = 0", "{ours}", "$1::bigint = 0", "{id,}", "", "{log,}", "")
	// named is for logs that share tables, so that neither PostgreSQL's catalog nor the
	// number of prepared statements grows with the number of logs.
	named = newLayout("{head}", "counterfoil_logs", "{receipts}", "counterfoil_log_receipts",
		"{state}", "counterfoil_log_state", "{bodies}", "counterfoil_log_bodies",
		"{this}", "log = $1::bigint", "{ours}", "log = $1::bigint", "{id,}", "$1::bigint,", "{log,}", "log,")
)

// Every writer waits while a commit runs, so nothing is compressed, and a row stays
// whole if a page can hold it. Heads and state leave room in each page, so that an
// update need not touch an index.
const (
	loneTables = `
CREATE TABLE {head} (one boolean PRIMARY KEY DEFAULT true CHECK (one), version integer NOT NULL, size bigint NOT NULL);
CREATE TABLE {receipts} (seq bigint PRIMARY KEY, line bytea NOT NULL);
CREATE TABLE {state} (key bytea PRIMARY KEY, value bytea NOT NULL);
CREATE TABLE {bodies} (ref bytea, digest bytea, data bytea NOT NULL, PRIMARY KEY (ref, digest));
INSERT INTO {head} (version, size) VALUES (1, 0);` + storage

	namedTables = `
CREATE TABLE {head} (log bigint PRIMARY KEY, name text COLLATE "C" NOT NULL UNIQUE, version integer NOT NULL, size bigint NOT NULL)
	WITH (fillfactor = 20);
CREATE TABLE {receipts} (log bigint, seq bigint, line bytea NOT NULL, PRIMARY KEY (log, seq));
CREATE TABLE {state} (log bigint, key bytea, value bytea NOT NULL, PRIMARY KEY (log, key));
CREATE TABLE {bodies} (log bigint, ref bytea, digest bytea, data bytea NOT NULL, PRIMARY KEY (log, ref, digest));` + storage

	storage = `
ALTER TABLE {receipts} SET (toast_tuple_target = 8160), ALTER line SET STORAGE EXTERNAL;
ALTER TABLE {state} SET (toast_tuple_target = 8160, fillfactor = 70), ALTER value SET STORAGE EXTERNAL;
ALTER TABLE {bodies} SET (toast_tuple_target = 8160), ALTER data SET STORAGE EXTERNAL`
)

// storedName returns a body's ref or digest as it is stored: a hash as its 32 bytes, and
// any other name behind 33 zeros, so that it cannot be taken for one.
func storedName(name string) []byte {
	if !syntax.IsHex(name, 64) {
		return append(make([]byte, 33), name...)
	}
	hash, _ := hex.DecodeString(name) // checked above
	return hash
}

// makeNamedTables does so unless they are there. It has a transaction of its own, since
// the makers of other logs would wait for as long as that of a restore takes.
func (srv *server) makeNamedTables(ctx context.Context) error {
	return srv.inTransaction(ctx, func(tx pgx.Tx) error {
		var there bool
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('counterfoil_logs'))`)
		if err == nil {
			err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class WHERE relname = 'counterfoil_logs' AND pg_table_is_visible(oid))`).Scan(&there)
		}
		if err == nil && !there {
			_, err = tx.Exec(ctx, named.fill(namedTables))
		}
		return explainOwner(err)
	})
}

// addLog makes an empty log, and returns its id. A named log's is random: a counter
// would give it to another log after the database was put back to an earlier time.
func addLog(ctx context.Context, tx pgx.Tx, name string) (id int64, err error) {
	if name == "" {
		_, err = tx.Exec(ctx, lone.fill(loneTables))
	} else {
		id = rand.Int64() //nolint:gosec // it is no secret
		_, err = tx.Exec(ctx, `INSERT INTO counterfoil_logs VALUES ($1, $2, $3, 0)`, id, name, schemaVersion)
	}
	if code := sqlState(err); code == duplicateTable || code == uniqueViolation {
		return 0, store.ErrExists
	}
	return id, explainOwner(err)
}

// findLog returns the id of a log whose tables this node can use.
func (srv *server) findLog(ctx context.Context, name string) (int64, error) {
	type entry struct {
		ID, Version         int64
		Superuser, Unlogged bool
	}
	const facts = `version, current_setting('is_superuser') = 'on', EXISTS (
		SELECT FROM pg_class WHERE relname IN ('{head}', '{receipts}', '{state}', '{bodies}') AND pg_table_is_visible(oid) AND relpersistence <> 'p')
		FROM {head}`
	sql := `SELECT log, ` + facts + ` WHERE name = $1`
	if name == "" {
		sql = `SELECT 0, ` + facts + ` WHERE $1 = ''`
	}
	found, err := query(ctx, srv, pgx.RowToStructByPos[entry], srv.layout.fill(sql), name)
	switch {
	case sqlState(err) == undefinedTable, err == nil && len(found) == 0 && name != "":
		return 0, srv.noLog(ctx, name)
	case err != nil:
		return 0, explainGrants(err)
	case len(found) == 0:
		return 0, errNoHead
	case found[0].Version != schemaVersion:
		return 0, fmt.Errorf("the log's tables are of version %d, which needs a newer Counterfoil", found[0].Version)
	case found[0].Unlogged:
		return 0, errors.New("a table of the log is unlogged, so a crash would empty it")
	case found[0].Superuser:
		srv.warning.Do(func() {
			slog.Warn("connected to PostgreSQL as a superuser, who can change or delete receipts; use a role that cannot")
		})
	}
	return found[0].ID, nil
}

func (srv *server) noLog(ctx context.Context, name string) error {
	database := srv.pool.Config().ConnConfig.Database
	if name != "" {
		return fmt.Errorf("%w named %q in the database %q", store.ErrNoLog, name, database)
	}
	if names, _ := query(ctx, srv, pgx.RowTo[string], `SELECT name FROM counterfoil_logs LIMIT 1`); len(names) > 0 { // only a hint
		return fmt.Errorf("%w without a name in the database %q; choose one with the URL's parameter %sNAME", store.ErrNoLog, database, logParameter)
	}
	return fmt.Errorf("%w in the database %q", store.ErrNoLog, database)
}

func explainGrants(err error) error {
	if sqlState(err) == notAllowed {
		return fmt.Errorf("the role needs the grants that docs/operators/postgres.md lists: %w", err)
	}
	return err
}

func explainOwner(err error) error {
	if err != nil {
		return fmt.Errorf("cannot make the log; the role should own the database or the schema: %w", err)
	}
	return nil
}

var errNoHead = fmt.Errorf("%w: the row of its head is gone from the database", store.ErrDamaged)
