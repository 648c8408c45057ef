package simulation

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// upstream is never dialled: a process is its own transport.
const upstream = "http://127.0.0.1:1"

var errCrashed = errors.New("the process has crashed")

// A process is one life of a gateway. After a crash its goroutines run on, but nothing
// that they do reaches the database, the provider or an agent.
type process struct {
	world *world
	// life is nil in a process that cannot crash.
	life    context.Context
	end     context.CancelFunc
	gateway *gateway.Gateway
}

func (p *process) err() error {
	if p.life != nil && p.life.Err() != nil {
		return errCrashed
	}
	return nil
}

// step is a point at which the process may crash.
func (p *process) step(when string) error {
	if p.life != nil && p.err() == nil && p.world.crashes(when) {
		p.end()
	}
	return p.err()
}

// open opens the world's log for a process.
func (p *process) open(how func(context.Context, string, *chain.Options) (*chain.Log, error), options chain.Options) (*chain.Log, error) {
	url := fmt.Sprintf("simulated://%p", p)
	connections.Store(url, &connection{p.world.database, p})
	defer connections.Delete(url)
	options.Signer = p.world.key
	return how(context.Background(), url, &options)
}

// startGateway does what the command does.
func (w *world) startGateway() *process {
	p := &process{world: w}
	p.life, p.end = context.WithCancel(context.Background())
	file, err := rail.Builtin("stripe")
	must(w.t, err)
	client, err := file.Connect(upstream, stripetest.Key, p)
	must(w.t, err)
	reconciler := gateway.NewReconciler(lookup.Provider(client))
	log, err := p.open(chain.Open, chain.Options{Reconcile: gateway.Recheck(reconciler)})
	if err != nil {
		p.end()
		return p
	}
	p.gateway = gateway.New(log, gateway.Config{Rail: gateway.FileRail(file, client, []string{"metadata.order_id"}), Reconciler: reconciler},
		service.Config{Tokens: w.tokens})
	w.processes.Go(func() {
		reconciler.Watch(p.life, log, 30*time.Minute, func(reconcile.Result, error) {})
		time.Sleep(time.Hour) // Close holds a mutex, and the clock stops while anyone waits for one
		_ = log.Close()
	})
	return p
}

// RoundTrip takes an agent's request to one of the two gateways, and restarts that if it has crashed.
func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	slot := <-w.gateways
	if slot == nil || slot.err() != nil {
		slot = w.startGateway()
	}
	w.gateways <- slot
	if slot.gateway == nil {
		return nil, errReset
	}
	recorder, done := httptest.NewRecorder(), make(chan struct{})
	w.processes.Go(func() {
		defer close(done)
		slot.gateway.Server.ServeHTTP(recorder, r)
	})
	select {
	case <-done:
	case <-slot.life.Done():
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	if slot.step("before a reply") != nil {
		return nil, errReset
	}
	return recorder.Result(), nil
}
