package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

const (
	// maxBatchBytes keeps a batch well within the protocol's largest message.
	maxBatchBytes = 256 << 20
	// receiptsAtOnce is how many are read before the connection goes back to the pool.
	receiptsAtOnce = 512
)

// A database is one node's view of the log.
type database struct {
	*server
	memory     memory
	stopFollow func()

	// These are used only by the goroutine that commits.
	locked  *pgxpool.Conn // holds the head's row, from Lock until the next Commit or Unlock
	written int64         // the log's size after this node's last commit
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

// Body asks twice for a large one, so that it is not fetched before the caller has room for it.
func (d *database) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	type body struct {
		Size int64
		Data []byte
	}
	for room := int64(fair.Small); ; {
		found, err := query(ctx, d, pgx.RowToStructByPos[body], `SELECT length(data), CASE WHEN length(data) <= $3::bigint THEN data END
			FROM counterfoil_bodies WHERE ref = $1 AND digest = $2`, storedName(ref), storedName(digest), room)
		if len(found) == 0 {
			return nil, err
		} else if found[0].Size <= room {
			return found[0].Data, nil
		}
		room = found[0].Size
		if err := fair.Reserve(ctx, room); err != nil {
			return nil, err
		}
	}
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

func (d *database) Lock(ctx context.Context) (size int64, err error) {
	d.Unlock()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	for err == nil {
		if d.locked, err = d.pool.Acquire(ctx); err != nil {
			return 0, err
		}
		var h head // its receipt is missing if the lock was waited for
		if _, err = d.locked.Exec(ctx, d.begin()); err == nil {
			h, err = d.readHead(ctx, d.locked.Conn())
		}
		if err == nil && h.started == d.memory.get().started {
			return h.known.seq + 1, nil
		}
		if d.Unlock(); err == nil {
			err = d.awaitAlarm(ctx, h.started)
		}
	}
	return 0, err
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
		return d.commitNothing(ctx, b)
	}
	return d.write(ctx, b)
}

// commitNothing is the commit of a batch that holds nothing. A receipt can be read before
// the standby has it, but the standby has it once a later commit has returned.
func (d *database) commitNothing(ctx context.Context, b *store.Batch) error {
	var locking *pgx.Conn
	if d.locked != nil { // a pooler may have no other connection to give
		locking = d.locked.Conn()
	}
	h, err := d.readHead(ctx, locking)
	switch {
	case err != nil:
	case h.known.seq+1 != b.Size || h.started != d.memory.get().started:
		err = store.ErrStale
	case h.standby && b.Size != d.written:
		err = d.write(ctx, b)
	}
	if err == nil {
		d.memory.advance(h.known)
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
		err := d.run(ctx, conn.Conn(), d.commitStatement(b, d.memory.get(), false))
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
		d.memory.advance(mark{d.written - 1, b.Lines[len(b.Lines)-1]})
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
	d.stopFollow()
	d.Unlock()
	d.pool.Close()
	return nil
}
