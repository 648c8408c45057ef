package postgres

import (
	"context"
	"fmt"
	"hash/maphash"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A draft is a log being made or rebuilt. It is one transaction, so a crash never
// leaves tables that open as part of a log.
type draft struct {
	server *server
	tx     pgx.Tx
	refill bool // the receipts are there already, and stay as they are
	// written is a Bloom filter of the keys committed so far. Most reads are of a key
	// that is not in it, and so need no round trip.
	written []byte
	seed    maphash.Seed
}

func newDraft(srv *server, tx pgx.Tx, refill bool) draft {
	return draft{server: srv, tx: tx, refill: refill, written: make([]byte, 16<<20), seed: maphash.MakeSeed()}
}

func (d draft) bit(key string) (cell *byte, mask byte) {
	hash := maphash.String(d.seed, key)
	return &d.written[hash/8%uint64(len(d.written))], 1 << (hash % 8)
}

var _ store.Builder = driver{}

// inTransaction runs fn in a transaction that may be idle for long, since its input may be slow.
func (srv *server) inTransaction(ctx context.Context, fn func(pgx.Tx) error) error {
	conn, err := srv.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	begin := pgx.TxOptions{BeginQuery: srv.begin() + `; SET LOCAL idle_in_transaction_session_timeout = 0`}
	return transact(conn, func() error { return pgx.BeginTxFunc(ctx, conn, begin, fn) })
}

func (driver) Build(ctx context.Context, url string, fill func(store.Draft) error) error {
	srv, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer srv.pool.Close()
	return srv.inTransaction(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, schema)
		if code := sqlState(err); code == duplicateTable || code == uniqueViolation {
			return store.ErrExists
		} else if err != nil {
			return fmt.Errorf("cannot make the log's tables; the role should own the database or the schema: %w", err)
		}
		return fill(newDraft(srv, tx, false))
	})
}

func (driver) Rebuild(ctx context.Context, url string, fill func(store.Remains, store.Draft) error) error {
	srv, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer srv.pool.Close()
	if err := checkSchema(ctx, srv.pool); err != nil {
		return err
	}
	return srv.inTransaction(ctx, func(tx pgx.Tx) error {
		old := &remains{database: &database{server: srv}} // on another connection, which still sees the bodies
		err := tx.QueryRow(ctx, `SELECT greatest(size, (SELECT max(seq) + 1 FROM counterfoil_receipts)) FROM counterfoil_head FOR UPDATE`).Scan(&old.size)
		if err == nil {
			_, err = tx.Exec(ctx, `DELETE FROM counterfoil_state; DELETE FROM counterfoil_bodies; UPDATE counterfoil_head SET size = 0`)
		}
		if err != nil {
			return err
		}
		return fill(old, newDraft(srv, tx, true))
	})
}

func (d draft) Get(ctx context.Context, key string) ([]byte, error) {
	if cell, mask := d.bit(key); *cell&mask == 0 {
		return nil, nil
	}
	rows, _ := d.tx.Query(ctx, `SELECT value FROM counterfoil_state WHERE key = $1`, []byte(key)) // the rows report its error
	return first(pgx.CollectRows(rows, pgx.RowTo[[]byte]))
}

func (d draft) Commit(ctx context.Context, b *store.Batch) error {
	for key := range b.State {
		cell, mask := d.bit(key)
		*cell |= mask
	}
	return d.server.run(ctx, d.tx.Conn(), d.server.commitStatement(b, basis{}, d.refill))
}

type remains struct {
	*database
	size int64
}

func (r *remains) Size() int64 { return r.size }
