package postgres

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/pgtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

const (
	orders     = 600
	affordable = 400
)

// A node is a process of counterfoil serve.
type node struct {
	URL, Token string
	cmd        *exec.Cmd
}

// A fleet is three nodes behind a balancer, so a call that is sent again may reach another.
type fleet struct {
	program string
	env     []string
	nodes   [3]atomic.Pointer[node]
	calls   atomic.Int64
}

func startFleet(t *testing.T, place string) (f *fleet, address string) {
	dir := t.TempDir()
	key, err := keys.Marshal(testKey)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "key.pem"), key, 0o600))
	f = &fleet{program: filepath.Join(dir, "counterfoil"), env: []string{"COUNTERFOIL_LOG=" + place, "COUNTERFOIL_SIGNER=" + filepath.Join(dir, "key.pem")}}
	if out, err := exec.Command("go", "build", "-o", f.program, "../../cmd/counterfoil").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for i := range f.nodes {
		f.start(t, i)
	}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			n := f.nodes[f.calls.Add(1)%3].Load()
			target, _ := url.Parse(n.URL)
			r.SetURL(target)
			r.Out.Header.Set("Authorization", "Bearer "+n.Token)
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(balancer.Close)
	return f, balancer.URL
}

func (f *fleet) start(t *testing.T, i int) {
	n := &node{cmd: exec.Command(f.program, "serve", "--sidecar")}
	n.cmd.Env = f.env
	_, err := n.cmd.StdinPipe() // it ends the node if this process dies
	must(t, err)
	out, err := n.cmd.StdoutPipe()
	must(t, err)
	must(t, n.cmd.Start())
	t.Cleanup(n.kill)
	must(t, json.NewDecoder(out).Decode(n))
	f.nodes[i].Store(n)
}

func (n *node) kill() { _, _ = n.cmd.Process.Kill(), n.cmd.Wait() }

// A till counts what was paid, apart from any log.
type till struct {
	paid    [orders]atomic.Int32
	total   atomic.Int64
	allowed atomic.Int64 // payers pause when the total reaches it, so that no fault comes after the last payment
}

// pay tries orders until the budget has run out. Payers with one seed try the same ones.
func (till *till) pay(ctx context.Context, log *chain.Log, seed int) {
	for rng := rand.New(rand.NewPCG(uint64(seed), 0)); ctx.Err() == nil; {
		if till.total.Load() >= till.allowed.Load() {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		order := rng.IntN(orders)
		answer, _ := log.Do(ctx, logtest.Payment(strconv.Itoa(order), "10"), func(context.Context, chain.Answer) (chain.Outcome, error) {
			till.paid[order].Add(1)
			till.total.Add(1)
			return chain.Outcome{ProviderID: strconv.Itoa(order)}, nil
		})
		if answer.Code == "over_limit" {
			return
		} else if answer.Status == "" {
			time.Sleep(20 * time.Millisecond)
		}
	}
}

func TestThreeNodesRaceWhileKilled(t *testing.T) {
	server := pgtest.New(t)
	library, _, place := newLog(t, server)
	_, err := library.Issue(t.Context(), receipt.Mandate{Agent: "bot", Currency: "USD", Budget: fmt.Sprint(10 * affordable)}, nil)
	must(t, err)
	fleet, address := startFleet(t, place)
	served := keep(t)(chain.Open(t.Context(), address, &chain.Options{Token: "replaced"}))

	var till till
	var payers sync.WaitGroup
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	defer payers.Wait()
	defer stop()
	for i, log := range []*chain.Log{served, served, served, library} {
		for seed := range 6 - i {
			payers.Go(func() { till.pay(ctx, log, seed) })
		}
	}
	for round := range 7 {
		till.allowed.Store(int64(round+1) * 40)
		await(t, "payments", func() bool { return till.total.Load() >= int64(round)*40+10 })
		if fleet.nodes[round%3].Load().kill(); round%3 == 1 {
			must(t, server.Crash())
		}
		fleet.start(t, round%3)
	}
	till.allowed.Store(orders)
	if payers.Wait(); ctx.Err() != nil || till.total.Load() > affordable {
		t.Errorf("%d orders were paid, of %d affordable; %v", till.total.Load(), affordable, ctx.Err())
	}
	till.audit(t, library)
}

func (till *till) audit(t *testing.T, log *chain.Log) {
	var export bytes.Buffer
	must(t, log.Export(t.Context(), &export))
	key, err := log.Key(t.Context())
	must(t, err)
	_, err = verify.Read(t.Context(), &export, verify.Options{Keys: []keys.Public{key}})
	must(t, err)
	_, err = (*engine.Log)(log).Check(t.Context())
	must(t, err)
	unauthorized := till.total.Load()
	for a, err := range log.List(t.Context(), chain.Query{}) {
		must(t, err)
		order, err := strconv.Atoi(a.Intent.Scope)
		must(t, err)
		n := till.paid[order].Load()
		if unauthorized -= int64(n); n > 1 || n == 0 && a.State == receipt.Succeeded {
			t.Errorf("order %d is %s, and was paid %d times", order, a.State, n)
		}
	}
	if unauthorized != 0 {
		t.Errorf("%d payments had no authorization", unauthorized)
	}
}
