package postgres

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A database that was put back to an earlier time looks sound. Only a node that saw the
// later receipts can tell, so each node follows the head even while it is idle. One that
// finds a receipt gone raises an alarm in the database, for the nodes that had not seen it.
const (
	followEvery = 250 * time.Millisecond
	// restartPause is how long a node waits, after the server has restarted, for such an alarm.
	restartPause = 4 * followEvery

	// These keys of the state are no part of the log; a check passes over their prefix.
	alarmKey   = "commit/alarm"
	barrierKey = "commit/barrier"

	// serverStart is SQL for a number that changes with a restart or a failover.
	serverStart = `(extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint`
)

// A mark is a receipt that the database must go on holding. Comparing sizes is not
// enough: a restored database can grow to the same size with other receipts.
type mark struct {
	seq  int64
	line []byte
}

// A basis is what a node's answers rest on. Each commit checks all of it.
type basis struct {
	known   mark   // the newest durable receipt that the node has seen
	started int64  // the serverStart of the server that it has checked
	alarm   []byte // one that was there before the node started, and so is not for it
}

// A memory holds a node's basis, for the goroutine that commits and the one that follows the head.
type memory struct {
	sync.Mutex
	basis
	damage error // what following the head last found
}

func (m *memory) get() basis {
	m.Lock()
	defer m.Unlock()
	return m.basis
}

func (m *memory) advance(last mark) {
	m.Lock()
	defer m.Unlock()
	if last.line != nil && (m.known.line == nil || last.seq > m.known.seq) {
		m.known = last
	}
}

// A head is what the database says of itself now.
type head struct {
	basis
	standby bool // commits wait for one
	lost    bool // it lacks a receipt that this node has seen
}

// readHead fails if the database has lost a receipt, or is set up so that it could lose one.
func (d *database) readHead(ctx context.Context) (h head, err error) {
	was := d.memory.get()
	var held bool
	var setting string
	scan := func(row pgx.CollectableRow) (bool, error) {
		return true, row.Scan(&h.known.seq, &h.known.line, &h.started, &h.alarm, &held, &h.standby, &setting)
	}
	found, err := read(ctx, d, scan, `SELECT size - 1, (SELECT line FROM {receipts} WHERE {ours} AND seq = size - 1), `+serverStart+`,
		coalesce((SELECT value FROM {state} WHERE {ours} AND key = '`+alarmKey+`'), ''),
		EXISTS (SELECT FROM {receipts} WHERE {ours} AND seq = $2 AND line = $3),
		current_setting('synchronous_standby_names') <> '', `+d.hazard+` FROM {head} WHERE {this}`, was.known.seq, was.known.line)
	const cause = "it was restored, or failed over to a replica that was behind"
	switch {
	case err != nil:
		return h, err
	case len(found) == 0:
		return h, errNoHead
	case was.known.line != nil && (!held || h.known.seq < was.known.seq):
		h.lost = true
		return h, fmt.Errorf("%w: the database no longer holds receipt %d; %s", store.ErrDamaged, was.known.seq, cause)
	case was.started != 0 && len(h.alarm) > 0 && string(h.alarm) != string(was.alarm):
		return h, fmt.Errorf("%w: another node has found that the database lost receipts; %s", store.ErrDamaged, cause)
	}
	return h, refuse(setting)
}

// awaitAlarm follows a restart of the server. It gives the other nodes time to look.
func (d *database) awaitAlarm(ctx context.Context, started int64) error {
	if err := sleep(ctx, restartPause); err != nil {
		return err
	}
	_, err := d.readHead(ctx)
	if err == nil {
		d.memory.Lock()
		d.memory.started = started
		d.memory.Unlock()
	}
	return err
}
