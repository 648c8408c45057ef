package postgres

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func holds(server *pgtest.Server, condition string) func() bool {
	return func() bool { return server.Exec("postgres", "DO $$ BEGIN ASSERT "+condition+"; END $$") == nil }
}

func configure(t *testing.T, server *pgtest.Server, name, value string) {
	must(t, server.Exec("postgres", fmt.Sprintf("ALTER SYSTEM SET %s = '%s'", name, value)))
	must(t, server.Exec("postgres", "SELECT pg_reload_conf()"))
	await(t, name, holds(server, fmt.Sprintf("current_setting('%s') = '%s'", name, value)))
}

func TestSettingsThatChangeUnderANode(t *testing.T) {
	server := pgtest.New(t)
	log, _, url := newLog(t, server)
	for _, name := range []string{"fsync", "full_page_writes"} {
		expect(t, log, name, chain.Proceed)
		configure(t, server, name, "off")
		if _, err := log.Claim(t.Context(), logtest.Payment("unsafe", "1")); !strings.Contains(fmt.Sprint(err), name+" is off") {
			t.Errorf("with %s off: %v", name, err)
		}
		if _, err := chain.Open(t.Context(), url, options()); !strings.Contains(fmt.Sprint(err), "trust_storage=true") {
			t.Errorf("opening with %s off: %v", name, err)
		}
		expect(t, keep(t)(chain.Open(t.Context(), url+"&trust_storage=true", options())), "trusted "+name, chain.Proceed)
		configure(t, server, name, "on")
	}

	for extra, want := range map[string]string{"true&synchronous_commit=off": "synchronous_commit is off", "yes": "true or false"} {
		if _, err := chain.Open(t.Context(), url+"&trust_storage="+extra, options()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with trust_storage=%s: %v", extra, err)
		}
	}

	// An operator ends every wait for a standby that is not there.
	configure(t, server, "synchronous_standby_names", "absent")
	must(t, server.Exec("postgres", "CHECKPOINT")) // the checkpointer tells the others of a standby
	var stop atomic.Bool
	var operator sync.WaitGroup
	operator.Go(func() {
		for !stop.Load() {
			_ = server.Exec("postgres", "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
		}
	})
	in := logtest.Payment("unreplicated", "1")
	in.Secret = strings.Repeat("s", 32)
	_, first := log.Claim(t.Context(), in)
	other := keep(t)(chain.Open(t.Context(), url, options()))
	_, resent := other.Claim(t.Context(), in)
	stop.Store(true)
	operator.Wait()
	for _, err := range []error{first, resent} {
		if !strings.Contains(fmt.Sprint(err), unreplicated) {
			t.Errorf("with no standby: %v", err)
		}
	}
	configure(t, server, "synchronous_standby_names", "")
	_, err := other.Claim(t.Context(), in)
	must(t, err)
}

func TestFailoverToASynchronousReplica(t *testing.T) {
	primary := pgtest.New(t)
	_, _, url := newLog(t, primary)
	standby := primary.Standby(t)
	configure(t, primary, "synchronous_standby_names", "*")
	await(t, "the standby", holds(primary, "EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')"))
	url = strings.Replace(url, primary.Address(), standby.Address()+","+primary.Address(), 1)
	log := keep(t)(chain.Open(t.Context(), url, options()))

	var orders, count atomic.Int64
	var allowed sync.Map
	var callers sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer callers.Wait()
	defer stop()
	for range 8 {
		callers.Go(func() {
			for ctx.Err() == nil {
				order := fmt.Sprint(orders.Add(1))
				if _, err := log.Claim(ctx, logtest.Payment(order, "1")); err != nil {
					time.Sleep(20 * time.Millisecond)
					continue
				}
				allowed.Store(order, true)
				count.Add(1)
			}
		})
	}
	await(t, "claims", func() bool { return count.Load() > 100 })
	must(t, primary.Stop())
	before := count.Load()
	must(t, standby.Promote())
	await(t, "claims after the failover", func() bool { return count.Load() > before+100 })
	stop()
	callers.Wait()

	for a, err := range log.List(t.Context(), chain.Query{}) {
		must(t, err)
		allowed.Delete(a.Intent.Scope)
	}
	for order := range allowed.Range {
		t.Errorf("order %s was allowed, and then forgotten", order)
	}
	_, err := (*engine.Log)(log).Check(t.Context())
	must(t, err)
}
