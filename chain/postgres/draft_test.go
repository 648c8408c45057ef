package postgres

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// checkWhileClaiming demands that records newer than the check are not taken for strays.
func checkWhileClaiming(t *testing.T, log *chain.Log, round int) {
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	load.Go(func() {
		for n := 0; !stop.Load() && n < 500; n++ {
			if _, err := log.Claim(t.Context(), logtest.Payment(fmt.Sprint(round, "/", n), "1")); err != nil {
				t.Error(err)
			}
		}
	})
	for range 3 {
		_, err := (*engine.Log)(log).Check(t.Context())
		must(t, err)
	}
}

func TestALogMovesInAndOutAndIsRepaired(t *testing.T) {
	ctx, server, in := t.Context(), pgtest.New(t), logtest.Payment("a", "1")
	name, url, err := server.Database()
	must(t, err)
	move := func(from *chain.Log, to string) *chain.Log {
		_, err := from.Append(ctx, receipt.Receipt{Kind: receipt.KindControl, Control: "seal"})
		must(t, err)
		var file bytes.Buffer
		_, err = (*engine.Log)(from).Backup(ctx, &file, nil)
		must(t, err)
		restore := func(file []byte) error {
			_, err := engine.Restore(ctx, to, engine.Options{Signer: testKey}, engine.Restoration{Backup: bytes.NewReader(file)})
			return err
		}
		if cut, whole, again := restore(file.Bytes()[:file.Len()-1]), restore(file.Bytes()), restore(file.Bytes()); cut == nil || whole != nil || !errors.Is(again, store.ErrExists) {
			t.Fatalf("cut: %v; whole: %v; again: %v", cut, whole, again)
		}
		return keep(t)(chain.Open(ctx, to, options()))
	}
	l := logtest.New(t, func(o *chain.Options) { o.Signer = options().Signer })
	_, err = l.Settle(ctx, l.Expect(in, chain.Proceed).Claim, chain.Outcome{Status: receipt.Succeeded, Result: []byte("paid")})
	must(t, err)

	log := move(l.Log, url)
	for i, damage := range []string{`DELETE FROM counterfoil_state WHERE ctid = (SELECT max(ctid) FROM counterfoil_state)`, `INSERT INTO counterfoil_state VALUES ('\x00ff', '{}')`} {
		must(t, server.Exec(name, damage))
		if _, err := (*engine.Log)(log).Check(ctx); !errors.Is(err, chain.ErrDamaged) {
			t.Fatal(damage, err)
		}
		_, err = engine.Repair(ctx, url, engine.Options{})
		must(t, err)
		checkWhileClaiming(t, log, i)
	}

	log = move(log, filepath.Join(t.TempDir(), "log"))
	if answer, _ := log.Claim(ctx, in); string(answer.Result) != "paid" {
		t.Fatalf("%+v", answer)
	}
	_, err = log.Claim(ctx, logtest.Payment("b", "1"))
	must(t, err)
}
