package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// lockLease is how long a node may hold a head's lock and do nothing.
	lockLease = 10 * time.Second
	// lockPatience is how long a node tries for the lock.
	lockPatience = 25 * time.Second
	// briefWait is how long a try may keep a connection, when others need the pool.
	briefWait = 10 * time.Millisecond
)

// A lease is the connection whose transaction has locked the head, from Lock until the
// next Commit or Unlock. Meanwhile the log reads through it too: if each log that held a
// connection waited for a second one, they could use up the pool and wait for ever.
type lease struct {
	sync.Mutex
	conn   *pgxpool.Conn
	expiry *time.Timer
}

// take ends the lease, and returns its connection if it had one.
func (l *lease) take() (conn *pgxpool.Conn) {
	l.Lock()
	defer l.Unlock()
	if conn, l.conn = l.conn, nil; conn != nil {
		l.expiry.Stop()
	}
	return conn
}

func (d *database) Lock(ctx context.Context) (size int64, err error) {
	d.Unlock()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	for err == nil {
		if err = d.awaitLock(ctx); err != nil {
			return 0, err
		}
		var h head
		if h, err = d.readHead(ctx); err == nil && h.started == d.memory.get().started {
			return h.known.seq + 1, nil
		}
		if d.Unlock(); err == nil {
			err = d.awaitAlarm(ctx, h.started)
		}
	}
	d.resetAfter(err)
	return 0, err
}

// awaitLock queues for the lock, which is fair, if the pool can spare a connection for
// that. Otherwise it tries now and then, so that locked logs leave the pool to the rest.
func (d *database) awaitLock(ctx context.Context) error {
	giveUp, retried := time.Now().Add(lockPatience), false
	for pause := briefWait; ; pause = min(2*pause, time.Second) {
		var err error
		if d.queueing.TryAcquire(1) {
			err = d.tryLock(ctx, max(time.Until(giveUp), briefWait))
			d.queueing.Release(1)
		} else {
			err = d.tryLock(ctx, briefWait)
		}
		switch {
		case sqlState(err) != lockNotAvailable:
			if !d.resetAfter(err) || retried || ctx.Err() != nil {
				return err
			}
			retried = true
		case time.Now().After(giveUp):
			return fmt.Errorf("another session has kept the log's head locked for %v: %w", lockPatience, err)
		default:
			if err := sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
}

func (d *database) tryLock(ctx context.Context, wait time.Duration) error {
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	// With no parameters, the statements go in one round trip.
	lock := fmt.Sprintf(`%s; SET LOCAL lock_timeout = %d; %s; SET LOCAL lock_timeout = DEFAULT`,
		d.begin(), wait.Milliseconds(), d.inline(`SELECT FROM {head} WHERE {this} FOR UPDATE`))
	if _, err := conn.Exec(ctx, lock); err != nil {
		rollBack(conn)
		return err
	}
	d.lease.Lock()
	defer d.lease.Unlock()
	d.lease.conn, d.lease.expiry = conn, time.AfterFunc(lockLease, d.Unlock)
	return nil
}

func (d *database) Unlock() {
	if conn := d.lease.take(); conn != nil {
		rollBack(conn)
	}
}

func rollBack(conn *pgxpool.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
	defer cancel()
	_, _ = conn.Exec(ctx, `ROLLBACK`) // failing that, the pool closes the connection
	conn.Release()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
