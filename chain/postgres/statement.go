package postgres

import (
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/counterfoil/counterfoil/internal/store"
)

// A statement commits a batch. It is one statement, so the server has all of it before
// it locks the head, and a node that stalls while sending holds up nobody. Each part
// selects from the head's update, and so does nothing if that matched no row.
type statement struct {
	sql  []byte
	args [][]byte // in the protocol's binary form, which spares pgx's reflection and copies
}

func newStatement(log int64) *statement { return &statement{args: [][]byte{bigint(log)}} }

// add appends SQL, with a ? for each argument.
func (s *statement) add(sql string, args ...[]byte) {
	for _, arg := range args {
		before, after, _ := strings.Cut(sql, "?")
		s.args, sql = append(s.args, arg), after
		s.sql = strconv.AppendInt(append(append(s.sql, before...), '$'), int64(len(s.args)), 10)
	}
	s.sql = append(s.sql, sql...)
}

// commitStatement applies a batch, if the database is still as the basis says. A log that is still
// being made (a draft) has no basis. With refill it leaves out the receipts, which are there
// already.
func (d *database) commitStatement(b *store.Batch, was basis, refill bool) *statement {
	// The head must be the very row that the statement's snapshot holds, or the other
	// parts could miss rows that a repair wrote meanwhile: locking finds the newest row, and
	// the update sees only the snapshot's. A head that another has locked is passed over,
	// so that the connection goes back to the pool.
	s := newStatement(d.id)
	s.add(`WITH head AS (UPDATE {head} SET size = ? WHERE ctid = (SELECT ctid FROM {head} WHERE {this} FOR UPDATE SKIP LOCKED)
		AND size = ? AND `+d.hazard+` = ''`, bigint(b.Size+int64(len(b.Lines))), bigint(b.Size))
	if was.known.line != nil {
		s.add(` AND EXISTS (SELECT FROM {receipts} WHERE {ours} AND seq = ? AND line = ?) AND `+serverStart+` = ?
			AND NOT EXISTS (SELECT FROM {state} WHERE {ours} AND key = '`+alarmKey+`' AND value <> ?)`,
			bigint(was.known.seq), was.known.line, bigint(was.started), append([]byte{}, was.alarm...)) // nil would be NULL
	}
	s.add(` RETURNING size)`)
	if len(b.Lines) > 0 && !refill {
		s.add(`, receipts AS (INSERT INTO {receipts}
			SELECT {id,} generate_series(?::bigint, size - 1), unnest(?::bytea[]) FROM head)`, bigint(b.Size), array(b.Lines))
	}
	s.addState(b.State)
	s.addBodies(b.Bodies, b.Erase)
	s.add(` SELECT FROM head`)
	return s
}

// run sends a statement in one round trip, and returns ErrStale unless it yields one row.
func (srv *server) run(ctx context.Context, conn *pgx.Conn, s *statement) error {
	sql, formats := srv.layout.fill(string(s.sql)), []int16{pgx.BinaryFormatCode}
	var batch pgconn.Batch
	at := 0 // the statement's place in the batch
	switch {
	case !srv.pooled:
		prepared, err := conn.Prepare(ctx, sql, sql) // once for each connection
		if err != nil {
			return err
		}
		batch.ExecPrepared(prepared.Name, s.args, formats, nil)
	case conn.PgConn().TxStatus() != 'I': // a transaction has begun, and has our settings
		batch.ExecParams(sql, s.args, nil, formats, nil)
	default:
		batch.ExecParams(beginPooled, nil, nil, nil, nil)
		batch.ExecParams(localSettings, nil, nil, nil, nil)
		batch.ExecParams(sql, s.args, nil, formats, nil)
		batch.ExecParams(`COMMIT`, nil, nil, nil, nil)
		at = 2
	}
	results, err := conn.PgConn().ExecBatch(ctx, &batch).ReadAll()
	if err == nil && results[at].CommandTag.RowsAffected() != 1 {
		return store.ErrStale
	}
	return err
}

func (s *statement) addState(state map[string][]byte) {
	var keys, removed []string
	var values [][]byte
	for _, key := range slices.Sorted(maps.Keys(state)) { // neighbours share the index's pages
		if value := state[key]; value != nil {
			keys, values = append(keys, key), append(values, value)
		} else {
			removed = append(removed, key)
		}
	}
	if len(keys) > 0 {
		s.add(`, state AS (INSERT INTO {state} SELECT {id,} unnest(?::bytea[]), unnest(?::bytea[]) FROM head
			ON CONFLICT ({log,} key) DO UPDATE SET value = excluded.value)`, array(keys), array(values))
	}
	if len(removed) > 0 { // by a lookup for each: given a list, the planner may read all of the log's rows instead
		s.add(`, removed AS (DELETE FROM {state} WHERE ctid = ANY (ARRAY(
			SELECT (SELECT ctid FROM {state} WHERE {ours} AND key = gone) FROM head, unnest(?::bytea[]) AS gone)))`, array(removed))
	}
}

func (s *statement) addBodies(bodies []store.Body, erase []string) {
	var refs, digests, data, erased [][]byte
	for _, body := range bodies {
		refs, digests, data = append(refs, storedName(body.Ref)), append(digests, storedName(body.Digest)), append(data, body.Data)
	}
	for _, ref := range erase {
		erased = append(erased, storedName(ref))
	}
	if len(bodies) > 0 {
		s.add(`, bodies AS (INSERT INTO {bodies} SELECT {id,} unnest(?::bytea[]), unnest(?::bytea[]), unnest(?::bytea[]) FROM head
			ON CONFLICT DO NOTHING)`, array(refs), array(digests), array(data))
	}
	if len(erased) > 0 { // the parts run in no set order, so this one must not delete the bodies being added
		s.add(`, erased AS (DELETE FROM {bodies} WHERE ctid = ANY (ARRAY(
			SELECT unnest(ARRAY(SELECT ctid FROM {bodies} WHERE {ours} AND ref = gone)) FROM head, unnest(?::bytea[]) AS gone))
			AND (ref, digest) NOT IN (SELECT unnest(?::bytea[]), unnest(?::bytea[])))`, array(erased), array(refs), array(digests))
	}
}

func bigint(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

// array encodes a bytea[].
func array[T string | []byte](items []T) []byte {
	header := [...]uint32{1, 0, pgtype.ByteaOID, uint32(len(items)), 1} // dimensions, nulls, type, length, first index
	size := 4 * (len(header) + len(items))
	for _, item := range items {
		size += len(item)
	}
	out := make([]byte, 0, size)
	for _, word := range header {
		out = binary.BigEndian.AppendUint32(out, word)
	}
	for _, item := range items {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(item))), item...)
	}
	return out
}
