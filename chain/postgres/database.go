package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/sync/semaphore"

	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

const (
	// maxBatchBytes keeps a batch well within the protocol's largest message.
	maxBatchBytes = 256 << 20
	// receiptsAtOnce is how many are read before the connection goes back to the pool.
	receiptsAtOnce = 512
)

// A database is one node's view of a log.
type database struct {
	*server
	id      int64
	memory  *memory
	lease   lease
	readers *semaphore.Weighted
	closing sync.Once
	written int64 // the log's size after this node's last commit; for the goroutine that commits
}

var _ store.Shared = (*database)(nil)

func (srv *server) log(id int64, m *memory) *database {
	return &database{server: srv, id: id, memory: m, readers: semaphore.NewWeighted(int64(srv.portion()))}
}

// inline fills in SQL that can have no parameters, since it is several statements.
func (d *database) inline(sql string) string {
	return strings.ReplaceAll(d.layout.fill(sql), "$1", strconv.FormatInt(d.id, 10))
}

// read runs a query on the log's rows. Its own arguments begin at $2.
func read[T any](ctx context.Context, d *database, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	sql, args = d.layout.fill(sql), append([]any{d.id}, args...)
	if d.lease.Lock(); d.lease.conn != nil {
		defer d.lease.Unlock()
		d.lease.expiry.Reset(lockLease)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exchangeTimeout) // a reader that leaves must not cost the lock
		defer cancel()
		rows, _ := d.lease.conn.Query(ctx, sql, args...) // the rows report its error
		return pgx.CollectRows(rows, scan)
	}
	d.lease.Unlock()
	if err := d.readers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer d.readers.Release(1)
	return query(ctx, d.server, scan, sql, args...)
}

func first(values [][]byte, err error) ([]byte, error) {
	if len(values) == 0 {
		return nil, err
	}
	return values[0], err
}

const getValue = `SELECT value FROM {state} WHERE {ours} AND key = $2`

func (d *database) Get(ctx context.Context, key string) ([]byte, error) {
	return first(read(ctx, d, pgx.RowTo[[]byte], getValue, []byte(key)))
}

func (d *database) GetMany(ctx context.Context, keys []string) ([][]byte, error) {
	raw := make(pgtype.FlatArray[[]byte], len(keys))
	for i, key := range keys {
		raw[i] = []byte(key)
	}
	return read(ctx, d, pgx.RowTo[[]byte], `SELECT (SELECT value FROM {state} WHERE {ours} AND key = wanted)
		FROM unnest($2::bytea[]) WITH ORDINALITY AS list (wanted, n) ORDER BY n`, raw)
}

// Body asks twice for a large one, so that it is not fetched before the caller has room for it.
func (d *database) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	type body struct {
		Size int64
		Data []byte
	}
	for room := int64(fair.Small); ; {
		found, err := read(ctx, d, pgx.RowToStructByPos[body], `SELECT length(data), CASE WHEN length(data) <= $4::bigint THEN data END
			FROM {bodies} WHERE {ours} AND ref = $2 AND digest = $3`, storedName(ref), storedName(digest), room)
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
		lines, err := read(ctx, d, pgx.RowTo[[]byte], `SELECT line FROM {receipts} WHERE {ours} AND seq >= $2 AND seq < $3 ORDER BY seq`, from, end)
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
		keys, err := read(ctx, d, pgx.RowTo[[]byte], `SELECT key FROM {state} WHERE {ours} AND key > $2 ORDER BY key LIMIT 4096`, after)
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
	h, err := d.readHead(ctx)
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
	conn := d.lease.take()
	locked := conn != nil
	if !locked {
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
	switch d.resetAfter(err); {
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
	size, err := d.Lock(ctx)
	if err != nil {
		return err
	}
	return d.Commit(ctx, &store.Batch{Size: size})
}

func (d *database) Close() error {
	d.Unlock()
	d.closing.Do(d.release)
	return nil
}
