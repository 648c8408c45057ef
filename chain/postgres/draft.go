package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A draft is a log being made or rebuilt. It is one transaction, so a crash never
// leaves tables that open as part of a log.
type draft struct {
	tx     pgx.Tx
	refill bool // the receipts are there already, and stay as they are
}

var _ store.Builder = driver{}

// The input may be slow, and nobody waits on a log that is not there yet.
const noIdleTimeout = `SET LOCAL idle_in_transaction_session_timeout = 0;`

func (driver) Build(ctx context.Context, url string, fill func(store.Draft) error) error {
	pool, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, noIdleTimeout+schema)
		if code := sqlState(err); code == duplicateTable || code == uniqueViolation {
			return store.ErrExists
		} else if err != nil {
			return fmt.Errorf("cannot make the log's tables: %w", err)
		}
		return fill(draft{tx: tx})
	})
}

func (driver) Rebuild(ctx context.Context, url string, fill func(store.Remains, store.Draft) error) error {
	pool, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := checkSchema(ctx, pool); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		old := &remains{database: &database{pool: pool}} // on another connection, which still sees the bodies
		err := tx.QueryRow(ctx, `SELECT greatest(size, (SELECT max(seq) + 1 FROM counterfoil_receipts)) FROM counterfoil_head FOR UPDATE`).Scan(&old.size)
		if err == nil {
			_, err = tx.Exec(ctx, noIdleTimeout+`DELETE FROM counterfoil_state; DELETE FROM counterfoil_bodies; UPDATE counterfoil_head SET size = 0`)
		}
		if err != nil {
			return err
		}
		return fill(old, draft{tx: tx, refill: true})
	})
}

func (d draft) Get(ctx context.Context, key string) ([]byte, error) {
	rows, _ := d.tx.Query(ctx, `SELECT value FROM counterfoil_state WHERE key = $1`, []byte(key)) // the rows report its error
	return first(pgx.CollectRows(rows, pgx.RowTo[[]byte]))
}

func (d draft) Commit(ctx context.Context, b *store.Batch) error {
	batch := statements(b)
	if d.refill {
		batch.QueuedQueries = slices.DeleteFunc(batch.QueuedQueries, func(q *pgx.QueuedQuery) bool {
			return strings.HasPrefix(q.SQL, "INSERT INTO counterfoil_receipts")
		})
	}
	return d.tx.SendBatch(ctx, batch).Close()
}

type remains struct {
	*database
	size int64
}

func (r *remains) Size() int64 { return r.size }

// Keys lists those of the state, a page at a time, for a check.
func (d *database) Keys(ctx context.Context, fn func(key string) error) error {
	for after := []byte{}; ; {
		keys, err := query(ctx, d, pgx.RowTo[[]byte], `SELECT key FROM counterfoil_state WHERE key > $1 ORDER BY key LIMIT 4096`, after)
		if err != nil || len(keys) == 0 {
			return err
		}
		for _, after = range keys {
			if err := fn(string(after)); err != nil {
				return err
			}
		}
	}
}
