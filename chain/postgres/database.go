package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/internal/store"
)

const (
	// maxBatchBytes keeps a batch well within the protocol's largest message.
	maxBatchBytes = 256 << 20
	// receiptsAtOnce is how many are read before the connection goes back to the pool.
	receiptsAtOnce = 512
)

// A database is one node's view of the log.
type database struct {
	pool *pgxpool.Pool

	// The writer's own.
	locked pgx.Tx // holds the head's row, from Lock until the next Commit or Unlock
	// The newest receipt that this node has had acknowledged.
	lastSeq  int64
	lastLine []byte
}

var _ store.Shared = (*database)(nil)

// query runs a read. It tries twice, because a restart of the server breaks every
// connection in the pool.
func query[T any](ctx context.Context, d *database, scan pgx.RowToFunc[T], sql string, args ...any) (out []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range 2 {
		rows, _ := d.pool.Query(ctx, sql, args...) // the rows report its error
		if out, err = pgx.CollectRows(rows, scan); err == nil || ctx.Err() != nil {
			break
		}
		d.pool.Reset()
	}
	return out, err
}

func first(values [][]byte, err error) ([]byte, error) {
	if len(values) == 0 {
		return nil, err
	}
	return values[0], err
}

func (d *database) Get(ctx context.Context, key string) ([]byte, error) {
	return first(query(ctx, d, pgx.RowTo[[]byte], `SELECT value FROM counterfoil_state WHERE key = $1`, []byte(key)))
}

func (d *database) GetMany(ctx context.Context, keys []string) ([][]byte, error) {
	raw := make([][]byte, len(keys))
	for i, key := range keys {
		raw[i] = []byte(key)
	}
	// A subquery for each key uses the index however small the table was when it was planned.
	return query(ctx, d, pgx.RowTo[[]byte], `SELECT (SELECT value FROM counterfoil_state WHERE key = wanted)
		FROM unnest($1::bytea[]) WITH ORDINALITY AS list (wanted, n) ORDER BY n`, raw)
}

func (d *database) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return first(query(ctx, d, pgx.RowTo[[]byte], `SELECT data FROM counterfoil_bodies WHERE ref = $1 AND digest = $2`, ref, digest))
}

func (d *database) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	for ; from < to; from += receiptsAtOnce {
		end := min(from+receiptsAtOnce, to)
		lines, err := query(ctx, d, pgx.RowTo[[]byte], `SELECT line FROM counterfoil_receipts WHERE seq >= $1 AND seq < $2 ORDER BY seq`, from, end)
		if err != nil {
			return err
		}
		if int64(len(lines)) != end-from {
			return fmt.Errorf("%w: a receipt from %d to %d is missing", store.ErrDamaged, from, end-1)
		}
		for _, line := range lines {
			if err := fn(line); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *database) Lock(ctx context.Context) (size int64, err error) {
	d.Unlock()
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if d.locked, err = d.pool.Begin(ctx); err != nil {
		return 0, err
	}
	if err = d.locked.QueryRow(ctx, `SELECT size FROM counterfoil_head FOR UPDATE`).Scan(&size); err == nil && size <= d.lastSeq && d.lastLine != nil {
		err = d.wentBack()
	}
	if err != nil {
		d.Unlock()
	}
	return size, err
}

func (d *database) wentBack() error {
	return fmt.Errorf("%w: the database no longer holds receipt %d, which it acknowledged; it was restored, or failed over to a replica that was behind",
		store.ErrDamaged, d.lastSeq)
}

func (d *database) Unlock() {
	if d.locked != nil {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = d.locked.Rollback(ctx) // failing that, pgx closes the connection
		d.locked = nil
	}
}

func (d *database) Commit(ctx context.Context, b *store.Batch) error {
	defer d.Unlock()
	size := 0
	for _, body := range b.Bodies {
		size += len(body.Data)
	}
	if size > maxBatchBytes {
		return store.ErrTooBig
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if len(b.Lines) == 0 && len(b.State) == 0 && len(b.Bodies) == 0 && len(b.Erase) == 0 {
		return d.compare(ctx, b.Size)
	}
	var err error
	if d.locked == nil {
		err = d.pool.SendBatch(ctx, d.guarded(b)).Close()
	} else if err = d.locked.SendBatch(ctx, d.guarded(b)).Close(); err == nil {
		err = d.locked.Commit(ctx)
	}
	switch sqlState(err) {
	case notNullViolation:
		return store.ErrStale
	case diskFull:
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	}
	if n := len(b.Lines); err == nil && n > 0 {
		d.lastSeq, d.lastLine = b.Size+int64(n)-1, b.Lines[n-1]
	}
	return err
}

// guarded fails, by dividing by zero, unless the database still holds what it
// last acknowledged. Its size alone could be that of another history.
func (d *database) guarded(b *store.Batch) *pgx.Batch {
	batch := statements(b)
	if d.lastLine != nil {
		batch.Queue(`SELECT 1 / count(*) FROM counterfoil_receipts WHERE seq = $1 AND line = $2`, d.lastSeq, d.lastLine)
	}
	return batch
}

// compare is the commit of a batch that writes nothing.
func (d *database) compare(ctx context.Context, size int64) error {
	sizes, err := query(ctx, d, pgx.RowTo[int64], `SELECT size FROM counterfoil_head`)
	if err == nil && (len(sizes) != 1 || sizes[0] != size) {
		return store.ErrStale
	}
	return err
}

// Reload waits out a commit of ours that the server may still be running.
func (d *database) Reload(ctx context.Context) error {
	d.Unlock()
	d.pool.Reset()
	if _, err := d.Lock(ctx); err != nil {
		return err
	}
	d.Unlock()
	if d.lastLine == nil {
		return nil
	}
	err := d.Receipts(ctx, d.lastSeq, d.lastSeq+1, func(line []byte) error {
		if !bytes.Equal(line, d.lastLine) {
			return store.ErrDamaged
		}
		return nil
	})
	if errors.Is(err, store.ErrDamaged) {
		return d.wentBack()
	}
	return err
}

func (d *database) Close() error {
	d.Unlock()
	d.pool.Close()
	return nil
}
