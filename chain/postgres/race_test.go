package postgres

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/logtest"
	"github.com/counterfoil/counterfoil/internal/pgtest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

const (
	nodeVariable = "COUNTERFOIL_TEST_NODE"
	orders       = 900
	affordable   = 600
)

func TestMain(m *testing.M) {
	if url := os.Getenv(nodeVariable); url != "" {
		node(url)
	}
	os.Exit(m.Run())
}

// node pays orders until it is killed, or its stdin closes. Printing one is the payment.
func node(url string) {
	go func() { _, _ = io.Copy(io.Discard, os.Stdin); os.Exit(0) }()
	ctx := context.Background()
	log, err := chain.Open(ctx, url, options())
	for ; err != nil; log, err = chain.Open(ctx, url, options()) {
		time.Sleep(20 * time.Millisecond)
	}
	for worker := range 8 {
		go func() {
			for rng := rand.New(rand.NewPCG(uint64(worker), 0)); ; { // the same on every node
				order := strconv.Itoa(rng.IntN(orders))
				answer, _ := log.Do(ctx, logtest.Payment(order, "10"), func(context.Context, chain.Answer) (chain.Outcome, error) {
					_, err := fmt.Println(order)
					return chain.Outcome{ProviderID: order}, err
				})
				if answer.Code == "over_limit" {
					fmt.Println("denied")
				} else if answer.Status == "" {
					time.Sleep(20 * time.Millisecond)
				}
			}
		}()
	}
	select {}
}

func TestThreeNodesRaceWhileKilled(t *testing.T) {
	server := pgtest.New(t)
	log, _, url := newLog(t, server)
	_, err := log.Issue(t.Context(), receipt.Mandate{Agent: "bot", Currency: "USD", Budget: fmt.Sprint(10 * affordable)}, nil)
	must(t, err)
	payments, out, err := os.Pipe()
	must(t, err)
	must(t, payments.SetReadDeadline(time.Now().Add(5*time.Minute)))
	var nodes [3]*exec.Cmd
	kill := func(i int) { _, _ = nodes[i].Process.Kill(), nodes[i].Wait() }
	start := func(i int) {
		nodes[i] = exec.Command(os.Args[0])
		nodes[i].Env, nodes[i].Stdout, nodes[i].Stderr = append(os.Environ(), nodeVariable+"="+url), out, os.Stderr
		_, err := nodes[i].StdinPipe()
		must(t, err)
		must(t, nodes[i].Start())
	}
	for i := range nodes {
		start(i)
	}
	paid, stopped := map[string]int{}, false
	for lines := bufio.NewScanner(payments); lines.Scan(); {
		order := lines.Text()
		if order != "denied" {
			paid[order]++
		}
		switch n := len(paid); {
		case stopped:
		case order == "denied":
			for i := range nodes {
				kill(i)
			}
			stopped = true
			must(t, out.Close())
		case n%170 == 0:
			must(t, server.Crash())
		case n%40 == 0:
			kill(n / 40 % 3)
			start(n / 40 % 3)
		}
	}
	if !stopped || len(paid) > affordable || len(paid) < 340 {
		t.Errorf("%d of %d affordable orders were paid; the budget ran out: %v", len(paid), affordable, stopped)
	}

	var export bytes.Buffer
	log = keep(t)(chain.Open(t.Context(), url, options()))
	must(t, log.Export(t.Context(), &export))
	key, err := log.Key(t.Context())
	must(t, err)
	_, err = verify.Read(t.Context(), &export, verify.Options{Keys: []keys.Public{key}})
	must(t, err)
	for a, err := range log.List(t.Context(), chain.Query{}) {
		must(t, err)
		if n := paid[a.Intent.Scope]; n > 1 || n == 0 && a.State == receipt.Succeeded {
			t.Errorf("order %s is %s, and was paid %d times", a.Intent.Scope, a.State, n)
		}
		delete(paid, a.Intent.Scope)
	}
	if len(paid) > 0 {
		t.Errorf("paid with no authorization: %v", paid)
	}
}
