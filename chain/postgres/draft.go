package postgres

import (
	"context"
	"hash/maphash"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A draft is a log being made or rebuilt. It is one transaction, so a crash never
// leaves tables that open as part of a log.
type draft struct {
	log    *database
	tx     pgx.Tx
	refill bool // the receipts are there already, and stay as they are
	// written is a Bloom filter of the keys committed so far. Most reads are of a key
	// that is not in it, and so need no round trip.
	written []byte
	seed    maphash.Seed
}

func newDraft(log *database, tx pgx.Tx, refill bool) draft {
	return draft{log: log, tx: tx, refill: refill, written: make([]byte, 16<<20), seed: maphash.MakeSeed()}
}

func (d draft) bit(key string) (cell *byte, mask byte) {
	hash := maphash.String(d.seed, key)
	return &d.written[hash/8%uint64(len(d.written))], 1 << (hash % 8)
}

// inTransaction runs fn in a transaction that may be idle for long, since its input may be slow.
func (srv *server) inTransaction(ctx context.Context, fn func(pgx.Tx) error) error {
	conn, err := srv.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	begin := pgx.TxOptions{BeginQuery: srv.begin() + `; SET LOCAL idle_in_transaction_session_timeout = 0`}
	return transact(conn, func() error { return pgx.BeginTxFunc(ctx, conn, begin, fn) })
}

// alone gives fn connections of its own, since making or rebuilding a log may keep them for long.
func alone(ctx context.Context, place string, fn func(srv *server, name string) error) error {
	url, name, err := splitPlace(place)
	if err != nil {
		return err
	}
	tables := named
	if name == "" {
		tables = lone
	}
	srv, err := connect(ctx, url, tables)
	if err != nil {
		return err
	}
	defer srv.close()
	return fn(srv, name)
}

func (driver) Build(ctx context.Context, place string, fill func(store.Draft) error) error {
	return alone(ctx, place, func(srv *server, name string) error {
		if name != "" {
			if err := srv.makeNamedTables(ctx); err != nil {
				return err
			}
		}
		return srv.inTransaction(ctx, func(tx pgx.Tx) error {
			id, err := addLog(ctx, tx, name)
			if err != nil {
				return err
			}
			return fill(newDraft(srv.log(id, nil), tx, false))
		})
	})
}

func (driver) Rebuild(ctx context.Context, place string, fill func(store.Remains, store.Draft) error) error {
	return alone(ctx, place, func(srv *server, name string) error {
		id, err := srv.findLog(ctx, name)
		if err != nil {
			return err
		}
		return srv.inTransaction(ctx, func(tx pgx.Tx) error {
			old := &remains{database: srv.log(id, nil)} // on another connection, which still sees the bodies
			err := tx.QueryRow(ctx, old.inline(`SELECT greatest(size, (SELECT max(seq) + 1 FROM {receipts} WHERE {ours}))
				FROM {head} WHERE {this} FOR UPDATE`)).Scan(&old.size)
			if err == nil {
				_, err = tx.Exec(ctx, old.inline(`DELETE FROM {state} WHERE {ours}; DELETE FROM {bodies} WHERE {ours}; UPDATE {head} SET size = 0 WHERE {this}`))
			}
			if err != nil {
				return err
			}
			return fill(old, newDraft(old.database, tx, true))
		})
	})
}

func (d draft) Get(ctx context.Context, key string) ([]byte, error) {
	if cell, mask := d.bit(key); *cell&mask == 0 {
		return nil, nil
	}
	rows, _ := d.tx.Query(ctx, d.log.layout.fill(getValue), d.log.id, []byte(key)) // the rows report its error
	return first(pgx.CollectRows(rows, pgx.RowTo[[]byte]))
}

func (d draft) Commit(ctx context.Context, b *store.Batch) error {
	for key := range b.State {
		cell, mask := d.bit(key)
		*cell |= mask
	}
	return d.log.run(ctx, d.tx.Conn(), d.log.commitStatement(b, basis{}, d.refill))
}

// Copies returns the names of the other logs that begin with a named draft's first receipt.
func (d draft) Copies(ctx context.Context) ([]string, error) {
	rows, _ := d.tx.Query(ctx, d.log.layout.fill(`SELECT name FROM {head} JOIN {receipts} USING (log)
		WHERE seq = 0 AND log <> $1 AND line = (SELECT line FROM {receipts} WHERE {ours} AND seq = 0) ORDER BY name`), d.log.id) // the rows report its error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

type remains struct {
	*database
	size int64
}

func (r *remains) Size() int64 { return r.size }
