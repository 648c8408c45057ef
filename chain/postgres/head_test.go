package postgres

import (
	"errors"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
)

func TestFilesPutBackUnderTwoNodes(t *testing.T) {
	server := pgtest.New(t)
	// In one log the node that paid has gone, and the other has had time to see the payment.
	gone, _, url := newLog(t, server)
	st, err := driver{}.Open(t.Context(), url)
	must(t, err)
	follower := st.(*database)
	defer func() { must(t, follower.Close()) }()
	// In the other, the idle node is cut off until afterwards, and only the one that paid knows.
	busy, _, otherURL := newLog(t, server)
	proxy := pgtest.NewProxy(t, server.Address())
	idle := keep(t)(chain.Open(t.Context(), strings.Replace(otherURL, server.Address(), proxy.Address, 1), options()))

	putBack, err := server.Snapshot()
	must(t, err)
	proxy.Set(func([]byte, bool) pgtest.Fault { return pgtest.Fault{Cut: true} })
	for _, log := range []*chain.Log{gone, busy} {
		await(t, "a claim after the restart", func() bool {
			_, err := log.Claim(t.Context(), logtest.Payment("paid", "1"))
			return err == nil
		})
	}
	must(t, gone.Close())
	await(t, "the idle node to see the payment", func() bool { return follower.memory.get().known.seq == 1 })
	must(t, putBack())
	proxy.Set(nil)

	await(t, "the idle node to refuse", func() bool {
		answer, err := idle.Claim(t.Context(), logtest.Payment("paid", "1"))
		if answer.Status != "" {
			t.Fatalf("the idle node says %s", answer.Status)
		}
		return errors.Is(err, chain.ErrDamaged)
	})
	await(t, "the follower to notice", func() bool { return errors.Is(follower.Confirm(t.Context()), store.ErrDamaged) })
	if _, err := follower.Lock(t.Context()); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("the follower may write: %v", err)
	}
	// The operator's next step is an export, by a process that starts afterwards.
	must(t, keep(t)(chain.Open(t.Context(), otherURL, options())).Export(t.Context(), new(strings.Builder)))
}
