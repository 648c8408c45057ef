package postgres

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
	"github.com/counterfoil/counterfoil/receipt"
)

func pooledDatabase(t *testing.T, server *pgtest.Server) string {
	name, url, err := server.Database()
	must(t, err)
	must(t, server.Exec("postgres", "ALTER DATABASE "+name+" SET default_transaction_isolation = serializable"))
	return strings.Replace(url, server.Address(), server.Pooler(t, name), 1)
}

func suiteThroughAPooler(t *testing.T, server *pgtest.Server) {
	suiteAt(t, func(t *testing.T) string { return pooledDatabase(t, server) })
}

// suiteAt runs the store's suite, and makes each of its logs at a new place.
func suiteAt(t *testing.T, newPlace func(*testing.T) string) {
	storetest.Run(t, func(t *testing.T, first *store.Batch) func() store.Store {
		url := newPlace(t)
		must(t, driver{}.Build(t.Context(), url, func(d store.Draft) error { return d.Commit(t.Context(), first) }))
		return func() store.Store {
			st, err := driver{}.Open(t.Context(), url)
			must(t, err)
			return st
		}
	})
}

func nodesThroughAPooler(t *testing.T, server *pgtest.Server) {
	const orders = 40
	url, result := pooledDatabase(t, server), bytes.Repeat([]byte("x"), 100<<10)
	nodes := []*chain.Log{keep(t)(chain.Create(t.Context(), url, options())), keep(t)(chain.Open(t.Context(), url, options()))}
	var paid atomic.Int64
	var callers sync.WaitGroup
	for i := range 6 {
		callers.Go(func() {
			for order := range orders {
				answer, err := nodes[i%2].Claim(t.Context(), logtest.Payment(fmt.Sprint(order), "1"))
				if answer.Status == chain.Proceed {
					paid.Add(1)
					_, err = nodes[i%2].Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: result})
				} else if answer.Status != "" {
					continue
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	if callers.Wait(); paid.Load() != orders || !bytes.Equal(expect(t, nodes[0], "7", chain.Skip).Result, result) {
		t.Errorf("%d payments for %d orders, or a wrong result", paid.Load(), orders)
	}
	for _, node := range nodes {
		must(t, node.Close())
	}
	_, err := engine.Repair(t.Context(), url, engine.Options{Signer: testKey})
	must(t, err)
	_, err = (*engine.Log)(keep(t)(chain.Open(t.Context(), url, options()))).Check(t.Context())
	must(t, err)

	// The pooler's other clients get its sessions as they were.
	conn, err := pgx.Connect(t.Context(), url+"&default_query_exec_mode=simple_protocol")
	must(t, err)
	defer func() { must(t, conn.Close(t.Context())) }()
	for range 8 {
		var left int
		must(t, conn.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM pg_settings WHERE source = 'session' AND name IN
			('jit', 'enable_seqscan', 'idle_in_transaction_session_timeout')) + (SELECT count(*) FROM pg_prepared_statements)`).Scan(&left))
		if left > 0 {
			t.Fatalf("%d settings or statements were left in a session", left)
		}
	}
}
