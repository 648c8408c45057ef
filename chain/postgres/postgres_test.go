package postgres

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/anchor"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/anchortest"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/internal/test/storetest"
	"github.com/counterfoil/counterfoil/receipt"
)

var (
	must    = logtest.Must
	testKey = ed25519.NewKeyFromSeed(make([]byte, 32))
)

func options() *chain.Options {
	return &chain.Options{Name: "test", Signer: testKey}
}

func keep(t *testing.T) func(*chain.Log, error) *chain.Log {
	return func(log *chain.Log, err error) *chain.Log {
		t.Helper()
		must(t, err)
		t.Cleanup(func() { must(t, log.Close()) })
		return log
	}
}

func newLog(t *testing.T, server *pgtest.Server) (log *chain.Log, name, url string) {
	name, url, err := server.Database()
	must(t, err)
	return keep(t)(chain.Create(t.Context(), url, options())), name, url
}

func expect(t *testing.T, log *chain.Log, scope string, want chain.Status) chain.Answer {
	t.Helper()
	answer, err := log.Claim(t.Context(), logtest.Payment(scope, "1"))
	if answer.Status != want {
		t.Fatalf("%s: got %q, %v; want %q", scope, answer.Status, err, want)
	}
	return answer
}

func TestOneServer(t *testing.T) {
	server := pgtest.New(t)
	for name, test := range map[string]func(*testing.T, *pgtest.Server){
		"store suite": suite, "same bytes": sameBytes, "two nodes": twoNodes, "refusals": refusals,
		"documented role": documentedRole, "lost reply": lostReply, "gone back": goneBack, "draft": draftReadsBack,
		"store suite, pooled": suiteThroughAPooler, "nodes, pooled": nodesThroughAPooler,
	} {
		t.Run(name, func(t *testing.T) { test(t, server) })
	}
}

func suite(t *testing.T, server *pgtest.Server) {
	suiteAt(t, func(t *testing.T) string {
		_, url, err := server.Database()
		must(t, err)
		return url
	})
}

func draftReadsBack(t *testing.T, server *pgtest.Server) {
	_, url, err := server.Database()
	must(t, err)
	must(t, driver{}.Build(t.Context(), url, func(d store.Draft) error {
		var model storetest.Model
		for range 10 {
			b := model.Next()
			must(t, d.Commit(t.Context(), b))
			model.Apply(b)
		}
		for key, want := range model.State {
			if got, err := d.Get(t.Context(), key); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s is %q, %v; want %q", key, got, err, want)
			}
		}
		return nil
	}))
}

func sameBytes(t *testing.T, server *pgtest.Server) {
	_, url, err := server.Database()
	must(t, err)
	var exports [2]bytes.Buffer
	for i, place := range []string{url, filepath.Join(t.TempDir(), "log")} {
		opts := options()
		opts.Clock = func() time.Time { return time.Unix(1_800_000_000, 0) }
		log := keep(t)(chain.Create(t.Context(), place, opts))
		_, err := log.Issue(t.Context(), receipt.Mandate{ID: "m", Agent: "bot", Currency: "USD", Budget: "20"}, nil)
		must(t, err)
		for n := range 20 {
			_, err := log.Settle(t.Context(), expect(t, log, fmt.Sprint(n), chain.Proceed).Claim, chain.Outcome{Status: receipt.Succeeded, Result: []byte("\x00ok")})
			must(t, err)
		}
		expect(t, log, "over", chain.Denied)
		if got := expect(t, log, "3", chain.Skip).Result; string(got) != "\x00ok" {
			t.Errorf("replayed %q", got)
		}
		must(t, log.Export(t.Context(), &exports[i]))
	}
	if exports[0].String() != exports[1].String() {
		t.Error("the export differs from that of a folder")
	}
}

// Neither node may answer from what it remembers.
func twoNodes(t *testing.T, server *pgtest.Server) {
	a, _, url := newLog(t, server)
	b := keep(t)(chain.Open(t.Context(), url, options()))
	first := expect(t, a, "order", chain.Proceed)
	expect(t, b, "order", chain.Pending)
	expect(t, b, "order", chain.Pending)
	_, err := a.Settle(t.Context(), first.Claim, chain.Outcome{Status: receipt.Failed})
	must(t, err)
	second := expect(t, b, "order", chain.Proceed)
	_, err = a.Settle(t.Context(), second.Claim, chain.Outcome{Status: receipt.Succeeded})
	must(t, err)
	expect(t, b, "order", chain.Skip)
}

func refusals(t *testing.T, server *pgtest.Server) {
	stranger, empty, err := server.Database()
	must(t, err)
	if _, err := chain.Open(t.Context(), empty, options()); !errors.Is(err, chain.ErrNoLog) {
		t.Errorf("an empty database: %v", err)
	}
	_, name, url := newLog(t, server)
	if _, err := chain.Create(t.Context(), url, options()); !errors.Is(err, store.ErrExists) {
		t.Errorf("a second init: %v", err)
	}
	if _, err := chain.Create(t.Context(), server.URL(name, "absent"), options()); !errors.Is(err, store.ErrNoLog) {
		t.Errorf("init with no database: %v", err)
	}
	refused := func(url, want string) {
		t.Helper()
		if _, err := chain.Open(t.Context(), url, options()); !strings.Contains(fmt.Sprint(err), want) || strings.Count(fmt.Sprint(err), "grants") > 1 || strings.Contains(fmt.Sprint(err), "hunter2") || strings.Contains(fmt.Sprint(err), "\n") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused("postgres://me:hunter2@127.0.0.1:port/x", "cannot be read")
	refused("postgres://"+server.Address()+"/hunter2@127.0.0.1/x", "percent-encoded") // a user, and a password with a slash
	refused(server.URL("me:a@"+server.Address()+"/hunter2", name), "percent-encoded")
	refused(strings.Replace(server.URL("nobody:hunter2", name), "disable", "prefer", 1), "does not exist")
	refused(server.URL(stranger, name), "needs the grants")
	keep(t)(chain.Open(t.Context(), url+"&password=a@b", options()))
	keep(t)(chain.Open(t.Context(), strings.Replace(url, "postgres", "PostgreSQL", 1), options()))
	refused(url+"&synchronous_commit=off", "synchronous_commit is off")
	must(t, server.Exec(name, "ALTER TABLE counterfoil_state SET UNLOGGED"))
	refused(url, "unlogged")
	must(t, server.Exec(name, "UPDATE counterfoil_head SET version = 2"))
	refused(url, "newer Counterfoil")
}

const nodeRole = "counterfoil"

// grantAsDocumented runs the manual's grants for the tables of a head, and returns the role.
func grantAsDocumented(t *testing.T, server *pgtest.Server, database, head string) string {
	manual, err := os.ReadFile("../../docs/operators/postgres.md")
	must(t, err)
	_ = server.Exec(database, "CREATE ROLE "+nodeRole+" LOGIN") // another test may have
	must(t, server.Exec(database, string(regexp.MustCompile("```sql\n([^`]*" + head + "[^`]*)```").FindSubmatch(manual)[1])))
	return nodeRole
}

func refusedToRole(t *testing.T, url, receipts string) {
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	defer func() { must(t, conn.Close(t.Context())) }()
	for _, sql := range []string{"UPDATE %s SET line = ''", "DELETE FROM %s", "TRUNCATE %s"} {
		if _, err := conn.Exec(t.Context(), fmt.Sprintf(sql, receipts)); sqlState(err) != notAllowed {
			t.Errorf("%s: %v", sql, err)
		}
	}
}

func documentedRole(t *testing.T, server *pgtest.Server) {
	_, name, _ := newLog(t, server)
	url := server.URL(grantAsDocumented(t, server, name, "counterfoil_head"), name)

	var warnings bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&warnings, nil)))
	log := keep(t)(chain.Open(t.Context(), url, options()))
	quiet := warnings.Len() == 0
	root := keep(t)(chain.Open(t.Context(), server.URL("postgres", name), options()))
	if !quiet || !strings.Contains(warnings.String(), "superuser") {
		t.Errorf("warnings: %s", &warnings)
	}
	a := expect(t, root, "order", chain.Proceed) // so that the role must take the lock
	_, err := log.Settle(t.Context(), a.Claim, chain.Outcome{Status: receipt.Succeeded, Result: []byte("secret")})
	must(t, err)
	_, err = log.Append(t.Context(), receipt.Receipt{Kind: receipt.KindErasure, Ref: a.Ref})
	must(t, err)
	replay := expect(t, log, "order", chain.Skip)
	if body, err := log.Body(t.Context(), a.Ref, replay.ResultDigest); body != nil || err != nil {
		t.Errorf("after erasure: %q, %v", body, err)
	}

	key, err := log.Key(t.Context())
	must(t, err)
	witness := anchortest.StandInWitness(t, key.String())
	for _, node := range []*chain.Log{log, root} {
		_, err = anchor.Witness(witness.URL, witness.Key).Send(t.Context(), node)
		must(t, err)
	}

	refusedToRole(t, url, "counterfoil_receipts")
}

func lostReply(t *testing.T, server *pgtest.Server) {
	direct, _, url := newLog(t, server)
	proxy := pgtest.NewProxy(t, server.Address())
	log := keep(t)(chain.Open(t.Context(), strings.Replace(url, server.Address(), proxy.Address, 1), options()))
	var sent, lost atomic.Bool
	proxy.Set(func(data []byte, toServer bool) pgtest.Fault {
		if toServer && bytes.Contains(data, []byte(`"authorization"`)) {
			sent.Store(true)
		}
		const rowOfNoColumns = "D\x00\x00\x00\x06\x00\x00" // which only a commit returns
		return pgtest.Fault{Cut: !toServer && sent.Load() && bytes.Contains(data, []byte(rowOfNoColumns)) && !lost.Swap(true)}
	})
	expect(t, log, "order", chain.Proceed)
	if expect(t, direct, "order", chain.Pending); !lost.Load() {
		t.Error("no reply was lost")
	}
}

// A failover to a replica that was behind, after which another node writes as much as was lost.
func goneBack(t *testing.T, server *pgtest.Server) {
	writer, name, url := newLog(t, server)
	must(t, server.Exec(name, "CREATE TABLE saved AS TABLE counterfoil_state"))
	expect(t, writer, "paid", chain.Proceed)
	reader := keep(t)(chain.Open(t.Context(), url, options()))
	must(t, server.Exec(name, `DELETE FROM counterfoil_state; INSERT INTO counterfoil_state TABLE saved;
		DELETE FROM counterfoil_receipts WHERE seq > 0; UPDATE counterfoil_head SET size = 1`))
	// Now and then one of the two notices first, and its alarm stops this node too.
	if _, err := keep(t)(chain.Open(t.Context(), url, options())).Claim(t.Context(), logtest.Payment("other", "1")); !errors.Is(err, chain.ErrDamaged) {
		must(t, err)
	}
	for _, log := range []*chain.Log{writer, reader} {
		for _, scope := range []string{"next", "paid"} {
			if _, err := log.Claim(t.Context(), logtest.Payment(scope, "1")); !errors.Is(err, chain.ErrDamaged) {
				t.Errorf("%s: %v", scope, err)
			}
		}
	}
}
