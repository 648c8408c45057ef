package simulation

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
	"github.com/counterfoil/counterfoil/keys"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

var (
	faults = flag.Int("faults", 1000, "simulate until this many faults have struck")
	seed   = flag.Uint64("seed", 1, "the first world's seed")
	kills  = flag.Int("kills", 4, "how often to kill the real program")

	must = logtest.Must
)

const (
	agent = "bot"
	// A world is small, since the stand-in reads all its books for each lookup.
	worldOrders = 12
	maxCalls    = 10
	// settleTime covers the day for which Stripe may complete a stored 500, and the reconciler's longest pause.
	settleTime = 42 * time.Hour
)

// A world is some orders, two gateways, their log and a provider, on a simulated clock.
type world struct {
	t        *testing.T
	provider *stripetest.Fake
	serving  sync.Mutex
	database *database
	key      ed25519.PrivateKey
	tokens   string
	secret   string
	// gateways has two slots. To take one and put it back makes them take turns.
	gateways  chan *process
	processes sync.WaitGroup

	mu     sync.Mutex
	dice   *rand.Rand
	calm   bool
	struck map[string]int
	// crashAt, if set, is the only fault: a crash at that step.
	crashAt, steps int
}

// simulate runs fn in a new world.
func simulate(t *testing.T, seed uint64, fn func(*world)) {
	w := &world{dice: rand.New(rand.NewPCG(seed, 0)), struck: map[string]int{}, tokens: filepath.Join(t.TempDir(), "tokens.jsonl"),
		database: &database{state: map[string][]byte{}, bodies: map[[2]string][]byte{}}, key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	var err error
	w.secret, err = token.Create(w.tokens, token.Token{Name: agent, Role: token.Agent, Agent: agent})
	must(t, err)
	w.provider = stripetest.Start(time.Now)
	w.provider.Close() // it is called directly
	synctest.Test(t, func(t *testing.T) {
		w.t, w.gateways = t, make(chan *process, 2)
		w.gateways <- nil
		w.gateways <- nil
		fn(w)
		for range 2 {
			if p := <-w.gateways; p != nil {
				p.end()
			}
		}
		w.processes.Wait()
		time.Sleep(time.Hour) // for lookups that outlive their callers
	})
}

// strikes decides whether a fault happens now, and counts it if so.
func (w *world) strikes(fault string, chance float64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.calm || w.crashAt > 0 || w.dice.Float64() >= chance {
		return false
	}
	w.struck[fault]++
	return true
}

func (w *world) crashes(when string) bool {
	w.mu.Lock()
	w.steps++
	due := w.steps == w.crashAt
	w.mu.Unlock()
	return due || w.strikes("crashes "+when, 0.02)
}

func (w *world) setCalm(calm bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calm = calm
}

// span returns a random time up to a limit.
func (w *world) span(limit time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Duration(w.dice.Int64N(int64(limit)))
}

// work has agents pursue the orders. Some orders have two agents, which start together.
func (w *world) work(orders []*order, via http.RoundTripper, secret string, seed uint64) {
	var agents sync.WaitGroup
	dice := rand.New(rand.NewPCG(seed, 1))
	for _, o := range orders {
		start := time.Duration(dice.IntN(4)) * time.Second
		for range 1 + dice.IntN(3)/2 {
			own := rand.New(rand.NewPCG(dice.Uint64(), 2))
			agents.Go(func() {
				time.Sleep(start)
				w.pursue(o, via, secret, own)
			})
		}
	}
	agents.Wait()
}

// pursue asks until the order is paid, in other words now and then, and at times even after.
func (w *world) pursue(o *order, via http.RoundTripper, secret string, dice *rand.Rand) {
	plan := dice.IntN(2)
	for calls := 0; calls < maxCalls && !o.isPastWindow(); calls++ {
		if w.call(o, via, secret, plan, sdkKey(dice)) && dice.IntN(5) > 0 {
			return
		}
		plan += dice.IntN(4) / 3
		pause := []time.Duration{time.Second, 10 * time.Second, 2 * time.Minute, 40 * time.Minute}[dice.IntN(4)]
		if w.strikes("retries after the key was pruned", 0.08) {
			pause += 25 * time.Hour
		}
		time.Sleep(pause)
	}
}

// call is one call of an SDK, which tries again under the same key after a reset or a 5xx.
func (w *world) call(o *order, via http.RoundTripper, secret string, plan int, key string) (paid bool) {
	for range 3 {
		patience := 80 * time.Second
		if w.strikes("agents that hung up", 0.1) {
			patience = w.span(300 * time.Millisecond)
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		reply, err := via.RoundTrip(o.request(ctx, upstream, secret, plan, key)) //nolint:bodyclose // it is in memory
		hungUp := ctx.Err() != nil
		cancel()
		if err != nil || reply.StatusCode == http.StatusOK {
			o.mayBeTold()
		}
		switch {
		case hungUp:
			return false
		case err == nil && (reply.StatusCode < 500 || reply.Header.Get("Stripe-Should-Retry") == "false"):
			body, _ := io.ReadAll(reply.Body)
			return o.hear(reply.StatusCode, body)
		}
		time.Sleep(500 * time.Millisecond)
	}
	return false
}

// guarded runs the orders through the gateways, under a budget, and checks all that must hold.
func (w *world) guarded(orders []*order, budget int64, seed uint64) audit {
	ctx, before := context.Background(), len(w.provider.Objects)
	w.setCalm(true)
	log, err := (&process{world: w}).open(chain.Create, chain.Options{})
	must(w.t, err)
	defer func() { must(w.t, log.Close()) }()
	_, err = log.Issue(ctx, receipt.Mandate{Agent: agent, Currency: "USD", Budget: fmt.Sprint(budget)}, nil)
	must(w.t, err)
	w.setCalm(false)

	w.work(orders, w, w.secret, seed)
	w.setCalm(true)
	if p := <-w.gateways; p == nil || p.err() != nil {
		w.gateways <- w.startGateway()
	} else {
		w.gateways <- p
	}
	time.Sleep(settleTime)

	books := auditBooks(w.provider, before, orders)
	if books.twice > 0 || len(books.dropped) > 0 || books.spent > budget {
		w.t.Errorf("seed %d: %d paid twice; dropped in silence: %v; %d spent of %d", seed, books.twice, books.dropped, books.spent, budget)
	}
	w.checkLog(log, seed)
	return books
}

// checkLog demands that every action has ended as the books have it, and that the export is valid.
func (w *world) checkLog(log *chain.Log, seed uint64) {
	ctx, paid := context.Background(), w.provider.Paid()
	for a, err := range log.List(ctx, chain.Query{}) {
		must(w.t, err)
		if want := map[bool]receipt.Status{true: receipt.Succeeded, false: receipt.Failed}[len(paid[a.Ref]) > 0]; a.State != want {
			history, _ := log.Receipts(ctx, a.Ref)
			w.t.Errorf("seed %d: an action is %s (%s), and by the books it has %s:\n%s", seed, a.State, a.Code, want, story(history))
		}
	}
	var export bytes.Buffer
	key, err := log.Key(ctx)
	must(w.t, err)
	must(w.t, log.Export(ctx, &export))
	_, err = verify.Read(ctx, &export, verify.Options{Keys: []keys.Public{key}})
	must(w.t, err)
}

func story(history []receipt.Receipt) (text string) {
	for _, r := range history {
		text += fmt.Sprintln(r.Seq, r.Time.Format("02 15:04:05.000"), r.Kind, r.Status, r.Answer, r.Code, r.ProviderID)
	}
	return text
}

// runWorld runs one seed with the gateways, and then without.
func runWorld(t *testing.T, seed uint64, count func(what string, n int)) {
	simulate(t, seed, func(w *world) {
		orders := newOrders(rand.New(rand.NewPCG(seed, 3)), w.provider, worldOrders)
		books := w.guarded(orders, worldOrders*int64(850+seed%2*1000), seed) // every other budget is too small
		count("orders", len(orders))
		count("orders paid", books.paid)
		count("repeat payments through the gateways", books.twice)
		for fault, n := range w.struck {
			count("faults", n)
			count("faults: "+fault, n)
		}
	})
	simulate(t, seed, func(w *world) {
		orders := newOrders(rand.New(rand.NewPCG(seed, 3)), w.provider, worldOrders)
		before := len(w.provider.Objects)
		w.work(orders, &process{world: w}, stripetest.Key, seed)
		time.Sleep(settleTime)
		count("repeat payments without them", auditBooks(w.provider, before, orders).twice)
	})
}

func TestNoFaultPaysTwice(t *testing.T) {
	var mu sync.Mutex
	counts, next := map[string]int{}, *seed
	count := func(what string, n int) {
		mu.Lock()
		defer mu.Unlock()
		counts[what] += n
	}
	nextSeed := func() (_ uint64, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		next++
		return next - 1, counts["faults"] < *faults && !t.Failed()
	}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for seed, ok := nextSeed(); ok; seed, ok = nextSeed() {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { runWorld(t, seed, count) })
			}
		})
	}
	workers.Wait()
	report := fmt.Sprint("seed ", *seed)
	for _, what := range slices.Sorted(maps.Keys(counts)) {
		report += fmt.Sprintf("\n%7d  %s", counts[what], what)
	}
	if t.Log(report); counts["repeat payments without them"] == 0 || counts["orders paid"] < counts["orders"]/2 {
		t.Error("the simulation proves nothing: it pays too few orders, or is safe without a gateway")
	}
}

// A request with an id and one without are different actions to the log, so only the
// gateway keeps the second from being sent while the first is open.
func TestAnOrderThatLosesItsIDIsPaidOnce(t *testing.T) {
	for n := range uint64(3) {
		simulate(t, *seed+n, func(w *world) {
			orders := newOrders(rand.New(rand.NewPCG(*seed+n, 5)), w.provider, worldOrders)
			orders = slices.DeleteFunc(orders, func(o *order) bool { return o.isTwin })
			for _, o := range orders {
				o.naming = byWhim
			}
			if books := w.guarded(orders, 1_000_000, *seed+n); books.paid < len(orders)/2 {
				w.t.Errorf("only %d of %d orders were paid", books.paid, len(orders))
			}
		})
	}
}

// Each step of a payment and of a refund is in turn the gateway's last. The retry comes
// at once, and must be given the truth within seconds.
func TestACrashAtEveryStep(t *testing.T) {
	for _, form := range []uint64{0, 1, 2, 3, 4, 5} {
		for step, reached := 1, true; reached; step++ {
			simulate(t, form, func(w *world) {
				o := newOrders(rand.New(rand.NewPCG(form, 4)), w.provider, 1)[0]
				before := len(w.provider.Objects)
				w.crashAt = step
				log, err := (&process{world: w}).open(chain.Create, chain.Options{})
				must(w.t, err)
				defer func() { must(w.t, log.Close()) }()
				began := time.Now()
				paid := w.call(o, w, w.secret, 0, sdkKey(w.dice))
				took := time.Since(began)
				books := auditBooks(w.provider, before, []*order{o})
				w.mu.Lock()
				reached = w.steps >= step
				w.mu.Unlock()
				if !paid || took > 7*time.Second || books.paid != 1 || books.twice > 0 {
					w.t.Errorf("%v, a crash at step %d: after %v the agent was told %t, and the books say %+v", o.form, step, took, paid, books)
				}
				w.checkLog(log, form)
			})
		}
	}
}
