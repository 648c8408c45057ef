package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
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

	// These are used only by the goroutine that commits.
	locked  *pgxpool.Conn // holds the head's row, from Lock until the next Commit or Unlock
	known   mark          // the newest receipt that an answer of this node has rested on
	written int64         // the log's size after this node's last commit
}

// A mark is a receipt that the database must go on holding. Comparing sizes is not
// enough: a restored database can grow to the same size with other receipts.
type mark struct {
	seq  int64
	line []byte
}

var _ store.Shared = (*database)(nil)

// query runs a read. It tries twice, because a restart of the server breaks every
// connection in the pool.
func query[T any](ctx context.Context, d *database, scan pgx.RowToFunc[T], sql string, args ...any) (out []T, err error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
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
	raw := make(pgtype.FlatArray[[]byte], len(keys))
	for i, key := range keys {
		raw[i] = []byte(key)
	}
	return query(ctx, d, pgx.RowTo[[]byte], `SELECT (SELECT value FROM counterfoil_state WHERE key = wanted)
		FROM unnest($1::bytea[]) WITH ORDINALITY AS list (wanted, n) ORDER BY n`, raw)
}

func (d *database) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return first(query(ctx, d, pgx.RowTo[[]byte], `SELECT data FROM counterfoil_bodies WHERE ref = $1 AND digest = $2`, storedName(ref), storedName(digest)))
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

// Keys lists the state's keys, a page at a time, for a check.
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

// readHead returns the log's last receipt, and whether commits wait for a standby. It fails
// if the database has lost the known receipt, or is set up so that it could lose one.
// The suffix is added to the query, to lock the head.
func (d *database) readHead(ctx context.Context, ask func(context.Context, string, ...any) pgx.Row, suffix string) (last mark, standby bool, err error) {
	var held bool
	var setting string
	err = ask(ctx, `SELECT size - 1, (SELECT line FROM counterfoil_receipts WHERE seq = size - 1),
		EXISTS (SELECT FROM counterfoil_receipts WHERE seq = $1 AND line = $2), current_setting('synchronous_standby_names') <> '', `+hazard+`
		FROM counterfoil_head WHERE one `+suffix, d.known.seq, d.known.line).Scan(&last.seq, &last.line, &held, &standby, &setting)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		err = errNoHead
	case err != nil:
	case d.known.line != nil && (!held || last.seq < d.known.seq):
		err = fmt.Errorf("%w: the database no longer holds receipt %d; it was restored, or failed over to a replica that was behind",
			store.ErrDamaged, d.known.seq)
	default:
		err = refuse(setting)
	}
	return last, standby, err
}

func (d *database) Lock(ctx context.Context) (size int64, err error) {
	d.Unlock()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	if d.locked, err = d.pool.Acquire(ctx); err != nil {
		return 0, err
	}
	var last mark // its line is missing if the lock was waited for
	if _, err = d.locked.Exec(ctx, `BEGIN`); err == nil {
		last, _, err = d.readHead(ctx, d.locked.QueryRow, "FOR UPDATE")
	}
	if err != nil {
		d.Unlock()
	}
	return last.seq + 1, err
}

func (d *database) Unlock() {
	if d.locked != nil {
		ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
		defer cancel()
		_, _ = d.locked.Exec(ctx, `ROLLBACK`) // failing that, the pool closes the connection
		d.locked.Release()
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exchangeTimeout)
	defer cancel()
	if len(b.Lines)+len(b.State)+len(b.Bodies)+len(b.Erase) == 0 {
		return d.confirm(ctx, b)
	}
	return d.write(ctx, b)
}

// confirm is the commit of a batch that holds nothing. A receipt can be read before
// the standby has it, but the standby has it once a later commit has returned.
func (d *database) confirm(ctx context.Context, b *store.Batch) error {
	last, standby, err := d.readHead(ctx, d.pool.QueryRow, "")
	switch {
	case err != nil:
	case last.seq+1 != b.Size:
		err = store.ErrStale
	case standby && b.Size != d.written:
		err = d.write(ctx, b)
	}
	if err == nil {
		d.known = last
	}
	return err
}

// write takes one round trip, or two if it must end the transaction that Lock began.
func (d *database) write(ctx context.Context, b *store.Batch) (err error) {
	conn, locked := d.locked, d.locked != nil
	if d.locked = nil; !locked {
		if conn, err = d.pool.Acquire(ctx); err != nil {
			return err
		}
	}
	err = transact(conn, func() error {
		err := write(ctx, conn.Conn(), b, d.known, false)
		if err == nil && locked {
			_, err = conn.Exec(ctx, `COMMIT`)
		}
		return err
	})
	switch {
	case sqlState(err) == diskFull:
		return fmt.Errorf("%w: %w", store.ErrFull, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no commit in %v: the database, or its synchronous replica, does not answer", exchangeTimeout)
	case err != nil:
		return err
	}
	if d.written = b.Size + int64(len(b.Lines)); len(b.Lines) > 0 {
		d.known = mark{d.written - 1, b.Lines[len(b.Lines)-1]}
	}
	return nil
}

// Reload takes the head's lock, which waits for any commit of ours that the server is
// still running. Then it waits for the standby to have that commit.
func (d *database) Reload(ctx context.Context) error {
	d.Unlock()
	d.pool.Reset()
	size, err := d.Lock(ctx)
	if err != nil {
		return err
	}
	return d.Commit(ctx, &store.Batch{Size: size})
}

func (d *database) Close() error {
	d.Unlock()
	d.pool.Close()
	return nil
}
