package postgres

import (
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/internal/store"
)

const schemaVersion = 1

// The state table leaves room in each page, so that an update need not touch its index.
const schema = `
CREATE TABLE counterfoil_head (
	one     boolean PRIMARY KEY DEFAULT true CHECK (one),
	version integer NOT NULL,
	size    bigint NOT NULL
);
CREATE TABLE counterfoil_receipts (seq bigint PRIMARY KEY, line bytea NOT NULL);
CREATE TABLE counterfoil_state (key bytea PRIMARY KEY, value bytea NOT NULL) WITH (fillfactor = 80);
CREATE TABLE counterfoil_bodies (
	ref    text COLLATE "C",
	digest text COLLATE "C",
	data   bytea NOT NULL,
	PRIMARY KEY (ref, digest)
);
ALTER TABLE counterfoil_state ALTER value SET STORAGE EXTERNAL;
INSERT INTO counterfoil_head (version, size) VALUES (1, 0);`

// statements returns a batch as one exchange with the server, and one transaction.
func statements(b *store.Batch) *pgx.Batch {
	out := new(pgx.Batch)
	// The compare and swap. Any other size makes a null, which undoes the lot.
	out.Queue(`UPDATE counterfoil_head SET size = CASE WHEN size = $1 THEN $2::bigint END`, b.Size, b.Size+int64(len(b.Lines)))
	out.Queue(`INSERT INTO counterfoil_receipts SELECT $1 + n - 1, line FROM unnest($2::bytea[]) WITH ORDINALITY AS new (line, n)`, b.Size, b.Lines)

	var keys, values, removed [][]byte
	for _, key := range slices.Sorted(maps.Keys(b.State)) {
		if value := b.State[key]; value != nil {
			keys, values = append(keys, []byte(key)), append(values, value)
		} else {
			removed = append(removed, []byte(key))
		}
	}
	out.Queue(`INSERT INTO counterfoil_state SELECT * FROM unnest($1::bytea[], $2::bytea[])
		ON CONFLICT (key) DO UPDATE SET value = excluded.value`, keys, values)
	if len(removed) > 0 {
		out.Queue(`DELETE FROM counterfoil_state WHERE key = ANY ($1)`, removed)
	}

	if len(b.Erase) > 0 {
		out.Queue(`DELETE FROM counterfoil_bodies WHERE ref = ANY ($1)`, b.Erase)
	}
	var refs, digests []string
	var data [][]byte
	for _, body := range b.Bodies {
		refs, digests, data = append(refs, body.Ref), append(digests, body.Digest), append(data, body.Data)
	}
	if len(refs) > 0 {
		out.Queue(`INSERT INTO counterfoil_bodies SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[]) ON CONFLICT DO NOTHING`, refs, digests, data)
	}
	return out
}
