package postgres

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/internal/store"
)

const schemaVersion = 1

// Every writer waits while a commit runs, so nothing is compressed, and a row stays
// whole if a page can hold it. The state leaves room in each page, so that an update
// need not touch its index.
const schema = `
CREATE TABLE counterfoil_head (
	one     boolean PRIMARY KEY DEFAULT true CHECK (one),
	version integer NOT NULL,
	size    bigint NOT NULL
);
CREATE TABLE counterfoil_receipts (seq bigint PRIMARY KEY, line bytea NOT NULL) WITH (toast_tuple_target = 8160);
CREATE TABLE counterfoil_state (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (toast_tuple_target = 8160, fillfactor = 70);
CREATE TABLE counterfoil_bodies (ref bytea, digest bytea, data bytea NOT NULL, PRIMARY KEY (ref, digest)) WITH (toast_tuple_target = 8160);
ALTER TABLE counterfoil_receipts ALTER line SET STORAGE EXTERNAL;
ALTER TABLE counterfoil_state ALTER value SET STORAGE EXTERNAL;
ALTER TABLE counterfoil_bodies ALTER data SET STORAGE EXTERNAL;
INSERT INTO counterfoil_head (version, size) VALUES (1, 0);`

// storedName returns a body's ref or digest as it is stored: a hash as its 32 bytes, and
// any other name behind 33 zeros, so that it cannot be taken for one.
func storedName(name string) []byte {
	if !syntax.IsHex(name, 64) {
		return append(make([]byte, 33), name...)
	}
	hash, _ := hex.DecodeString(name) // checked above
	return hash
}

func checkSchema(ctx context.Context, pool *pgxpool.Pool) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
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
	case sqlState(err) == notAllowed:
		return fmt.Errorf("the role needs the grants that docs/operators/postgres.md lists: %w", err)
	case errors.Is(err, pgx.ErrNoRows):
		return errNoHead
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

var errNoHead = fmt.Errorf("%w: counterfoil_head is empty", store.ErrDamaged)
