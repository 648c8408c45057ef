package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A follower keeps up with the head of each log that has been opened on a server. It goes
// on after a log is closed, since nobody else may have seen that log's last receipts.
type follower struct {
	sync.Mutex
	logs map[int64]*followed
	stop func()
}

type followed struct {
	*database
	looking atomic.Bool // whoever sets it may use the rest
	seen    string      // the log's summary before the last look that left nothing to do
	raised  bool        // the alarm
}

// remember returns the node's memory of a log. One that is new begins as the database is now.
func (srv *server) remember(ctx context.Context, id int64) (*memory, error) {
	f, log := &srv.follower, srv.log(id, new(memory))
	f.Lock()
	if old := f.logs[id]; old != nil {
		log.memory = old.memory
	}
	f.Unlock()
	h, err := log.readHead(ctx)
	if err != nil {
		return nil, err
	}
	f.Lock()
	defer f.Unlock()
	if f.logs == nil {
		following, stop := context.WithCancel(context.Background())
		var done sync.WaitGroup
		done.Go(func() { srv.follow(following) })
		f.logs, f.stop = map[int64]*followed{}, func() { stop(); done.Wait() }
	}
	if f.logs[id] == nil {
		log.memory.basis, f.logs[id] = h.basis, &followed{database: log}
	}
	return f.logs[id].memory, nil
}

func (srv *server) follow(ctx context.Context) {
	var looks errgroup.Group
	looks.SetLimit(srv.portion())
	for tick := time.Tick(followEvery); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			_ = looks.Wait() // they return no errors
			return
		}
		srv.follower.Lock()
		logs := maps.Clone(srv.follower.logs)
		srv.follower.Unlock()
		for _, now := range srv.survey(ctx, slices.Collect(maps.Keys(logs))) {
			log := logs[now.ID]
			if log.looking.Swap(true) {
				continue
			} else if now.Summary != "" && now.Summary == log.seen {
				log.looking.Store(false)
				continue
			}
			looks.Go(func() error {
				defer log.looking.Store(false)
				if log.seen = ""; log.look(ctx) {
					log.seen = now.Summary
				}
				return nil
			})
		}
	}
}

type summary struct {
	ID int64
	// Summary changes with each commit, alarm and restart. It is empty if it is not known.
	Summary string
	Size    int64
}

// survey finds with one query which logs have changed, so that idle logs cost no query each. Those
// that have shrunk come first: after a restart every log must be read, and the other nodes wait
// only restartPause for an alarm.
func (srv *server) survey(ctx context.Context, ids []int64) []summary {
	if srv.layout == lone {
		return []summary{{}}
	}
	all, _ := query(ctx, srv, pgx.RowToStructByPos[summary], `SELECT id, concat_ws(' ', head.xmin, size, `+serverStart+`,
			(SELECT value FROM counterfoil_log_state WHERE log = id AND key = '`+alarmKey+`')), coalesce(size, 0)
		FROM unnest($1::bigint[]) AS id LEFT JOIN counterfoil_logs head ON log = id`, ids) // the next tick tries again
	srv.follower.Lock()
	defer srv.follower.Unlock()
	var shrunk, rest []summary
	for _, now := range all {
		if now.Size <= srv.follower.logs[now.ID].memory.get().known.seq {
			shrunk = append(shrunk, now)
		} else {
			rest = append(rest, now)
		}
	}
	return append(shrunk, rest...)
}

// look reads the head, and reports whether nothing is left to do until that changes.
func (f *followed) look(ctx context.Context) (done bool) {
	h, err := f.readHead(ctx)
	if done = err == nil || errors.Is(err, store.ErrDamaged); done {
		f.memory.Lock()
		f.memory.damage = err
		f.memory.Unlock()
	}
	switch {
	case h.lost && !f.raised:
		f.raised = f.note(ctx, alarmKey) == nil
		return f.raised
	case err != nil:
		return done
	// A receipt can be read before the standby has it, and a failover may then
	// rightly lose it. The standby has it once a later commit has returned.
	case h.known.seq > f.memory.get().known.seq:
		if done = !h.standby || f.note(ctx, barrierKey) == nil; done {
			f.memory.advance(h.known)
		}
	}
	f.raised = false
	return done
}

// note commits a new random value under a key. It does not touch the head.
func (d *database) note(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	conn, err := d.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	s := newStatement(d.id)
	s.add(`INSERT INTO {state} SELECT {id,} ?::bytea, ?::bytea FROM {head} WHERE {this}
		ON CONFLICT ({log,} key) DO UPDATE SET value = excluded.value`, []byte(key), []byte(rand.Text()))
	return transact(conn, func() error { return d.run(ctx, conn.Conn(), s) })
}

// Confirm implements store.Store, from what following the head last found.
func (d *database) Confirm(context.Context) error {
	d.memory.Lock()
	defer d.memory.Unlock()
	return d.memory.damage
}
