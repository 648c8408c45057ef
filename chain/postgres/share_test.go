package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/receipt"
)

func TestNamedLogs(t *testing.T) {
	server := pgtest.New(t)
	for name, test := range map[string]func(*testing.T, *pgtest.Server){
		"store suite": namedSuite, "only create makes one": onlyCreateMakesOne, "apart": apart,
		"locked": lockedLogs, "gone back while closed": goneBackWhileClosed,
		"nodes race":         func(t *testing.T, s *pgtest.Server) { nodesRace(t, s, false) },
		"nodes race, pooled": func(t *testing.T, s *pgtest.Server) { nodesRace(t, s, true) },
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

// A catalog is the URL of a database of named logs.
type catalog string

func (c catalog) Place(name string) string { return string(c) + "&log=" + name }

func newCatalog(t *testing.T, server *pgtest.Server, parameters string) (c catalog, database, url string) {
	database, url, err := server.Database()
	must(t, err)
	return catalog(url + parameters), database, url
}

func idOf(name string) string {
	return "(SELECT log FROM counterfoil_logs WHERE name = '" + name + "')"
}

// The suite's logs are all in one database, and use the same keys.
func namedSuite(t *testing.T, server *pgtest.Server) {
	_, url, err := server.Database()
	must(t, err)
	var count atomic.Int64
	suiteAt(t, func(*testing.T) string { return fmt.Sprint(url, "&log=", count.Add(1)) })
}

func onlyCreateMakesOne(t *testing.T, server *pgtest.Server) {
	c, database, url := newCatalog(t, server, "")
	absent := func(place, want string) {
		t.Helper()
		if _, err := chain.Open(t.Context(), place, options()); !errors.Is(err, chain.ErrNoLog) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	absent(c.Place("a"), `named "a"`)
	var made atomic.Int64
	var makers sync.WaitGroup
	for i := range 6 { // they race for the tables too
		makers.Go(func() {
			if log, err := chain.Create(t.Context(), c.Place([]string{"b", "a"}[i%2]), options()); err == nil {
				made.Add(1)
				_ = log.Close()
			} else if !errors.Is(err, store.ErrExists) {
				t.Error(err)
			}
		})
	}
	makers.Wait()
	absent(c.Place("c"), `named "c"`)
	absent(url, "log=NAME")
	for _, place := range []string{c.Place(""), c.Place("A"), c.Place("a/b"), c.Place("c") + "&log=d"} {
		if _, err := chain.Create(t.Context(), place, options()); err == nil {
			t.Errorf("made %s", place)
		}
	}
	if made.Load() != 2 {
		t.Errorf("%d logs were made", made.Load())
	}
	must(t, server.Exec(database, "DO $$ BEGIN ASSERT (SELECT count(*) FROM counterfoil_logs) = 2; END $$"))
}

// The same payment has the same ref and the same keys in every log.
func apart(t *testing.T, server *pgtest.Server) {
	ctx := t.Context()
	c, database, url := newCatalog(t, server, "")
	var logs []*chain.Log
	var ref string
	for _, place := range []string{c.Place("a"), c.Place("b"), url} {
		opts := options()
		opts.Clock = func() time.Time { return time.Unix(1_700_000_000, 0) }
		log := keep(t)(chain.Create(ctx, place, opts))
		answer := expect(t, log, "order", chain.Proceed)
		_, err := log.Settle(ctx, answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: []byte("paid")})
		must(t, err)
		logs, ref = append(logs, log), answer.Ref
	}
	var file bytes.Buffer
	_, err := (*engine.Log)(logs[0]).Backup(ctx, &file, nil)
	must(t, err)
	_, err = engine.Restore(ctx, c.Place("copy"), engine.Options{Signer: testKey}, engine.Restoration{Backup: &file})
	must(t, err)
	logs = append(logs, keep(t)(chain.Open(ctx, c.Place("copy"), options())))

	_, err = logs[0].Append(ctx, receipt.Receipt{Kind: receipt.KindErasure, Ref: ref})
	must(t, err)
	must(t, server.Exec(database, "INSERT INTO counterfoil_log_state VALUES ("+idOf("a")+", 'stray', '{}')"))
	for i, log := range logs {
		if _, err := (*engine.Log)(log).Check(ctx); (err != nil) != (i == 0) {
			t.Errorf("check of log %d: %v", i, err)
		}
	}
	_, err = engine.Repair(ctx, c.Place("a"), engine.Options{})
	must(t, err)
	for i, log := range logs {
		_, err := (*engine.Log)(log).Check(ctx)
		must(t, err)
		if result := expect(t, log, "order", chain.Skip).Result; (string(result) == "paid") == (i == 0) {
			t.Errorf("log %d replays %q", i, result)
		}
	}
}

// More logs are locked than the pool has connections.
func lockedLogs(t *testing.T, server *pgtest.Server) {
	c, _, url := newCatalog(t, server, "&pool_max_conns=4")
	var logs []*chain.Log
	for i := range 9 {
		logs = append(logs, keep(t)(chain.Create(t.Context(), c.Place(fmt.Sprint(i)), options())))
	}
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	_, err = conn.Exec(t.Context(), "BEGIN; SELECT FROM counterfoil_logs WHERE name <> '0' FOR UPDATE")
	must(t, err)
	var callers sync.WaitGroup
	defer callers.Wait()
	defer func() { must(t, conn.Close(t.Context())) }()
	for _, log := range logs[1:] {
		callers.Go(func() {
			if _, err := log.Claim(t.Context(), logtest.Payment("waits", "1")); err != nil {
				t.Error(err)
			}
		})
	}
	await(t, "a node to wait", holds(server, "EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock')"))
	for i := range 30 {
		expect(t, logs[0], fmt.Sprint(i), chain.Proceed)
	}
}

func goneBackWhileClosed(t *testing.T, server *pgtest.Server) {
	c, database, url := newCatalog(t, server, "")
	sound := keep(t)(chain.Create(t.Context(), c.Place("sound"), options()))
	log := keep(t)(chain.Create(t.Context(), c.Place("a"), options()))
	must(t, server.Exec(database, "CREATE TABLE saved AS SELECT * FROM counterfoil_log_state WHERE log = "+idOf("a")))
	expect(t, log, "paid", chain.Proceed)
	must(t, log.Close())
	must(t, server.Exec(database, fmt.Sprintf(`DELETE FROM counterfoil_log_state WHERE log = %s; INSERT INTO counterfoil_log_state TABLE saved;
		DELETE FROM counterfoil_log_receipts WHERE log = %[1]s AND seq > 0; UPDATE counterfoil_logs SET size = 1 WHERE name = 'a'`, idOf("a"))))
	if _, err := chain.Open(t.Context(), c.Place("a"), options()); !errors.Is(err, chain.ErrDamaged) {
		t.Errorf("opened again: %v", err)
	}
	await(t, "the alarm", func() bool {
		return server.Exec(database, "DO $$ BEGIN ASSERT EXISTS (SELECT FROM counterfoil_log_state WHERE key = '"+alarmKey+"'); END $$") == nil
	})
	expect(t, sound, "order", chain.Proceed)
	expect(t, keep(t)(chain.Open(t.Context(), url+"&application_name=other&log=sound", options())), "order", chain.Pending)
}

// Three nodes, with the documented role and fewer connections than logs, race for every order.
func nodesRace(t *testing.T, server *pgtest.Server, pooled bool) {
	const logs, orders = 8, 6
	owner, database, _ := newCatalog(t, server, "")
	for i := range logs {
		must(t, keep(t)(chain.Create(t.Context(), owner.Place(fmt.Sprint(i)), options())).Close())
	}
	url := server.URL(grantAsDocumented(t, server, database, "counterfoil_logs"), database)
	if pooled {
		url = strings.Replace(url, server.Address(), server.Pooler(t, nodeRole), 1)
	}
	var paid [logs][orders]atomic.Int64
	var callers sync.WaitGroup
	for node := range 3 {
		c := catalog(fmt.Sprint(url, "&pool_max_conns=4&application_name=", node))
		for i := range logs {
			log := keep(t)(chain.Open(t.Context(), c.Place(fmt.Sprint(i)), options()))
			callers.Go(func() {
				for order := range orders {
					answer, err := log.Do(t.Context(), logtest.Payment(fmt.Sprint(order), "1"), func(context.Context, chain.Answer) (chain.Outcome, error) {
						paid[i][order].Add(1)
						return chain.Outcome{}, nil
					})
					if err != nil && answer.Status != chain.Pending {
						t.Error(err)
					}
				}
			})
		}
	}
	callers.Wait()
	for i := range logs {
		for order := range orders {
			if n := paid[i][order].Load(); n != 1 {
				t.Errorf("order %d of log %d was paid %d times", order, i, n)
			}
		}
		_, err := (*engine.Log)(keep(t)(chain.Open(t.Context(), fmt.Sprint(url, "&log=", i), options()))).Check(t.Context())
		must(t, err)
	}
	if _, err := chain.Create(t.Context(), url+"&log=mine", options()); sqlState(err) != notAllowed {
		t.Errorf("a node made a log: %v", err)
	}
	refusedToRole(t, url, "counterfoil_log_receipts")
}
