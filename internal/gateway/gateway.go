// Package gateway stands between an agent's SDK and a provider. It names each
// request's action, claims it, sends it with the real credential, records what the
// provider said, and replays that to a retry. docs/agents/gateway.md is its manual.
//
// All that it decides by is in the log, so any number of gateways can share one.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/receipt"
)

// The headers that the gateway reads and writes. The rail reads Counterfoil-Id.
const (
	taskHeader    = "Counterfoil-Task"
	mandateHeader = "Counterfoil-Mandate"
	statusHeader  = "Counterfoil-Status"
	refHeader     = "Counterfoil-Action-Ref"
)

// The defaults and limits of a Config.
const (
	DefaultWindow = 24 * time.Hour
	DefaultLease  = 5 * time.Minute
	ShortestLease = time.Second
	LongestLease  = time.Hour
)

// A Config describes a gateway.
type Config struct {
	Rail Rail
	// Reconciler looks the rail's effects up. It comes from [NewReconciler].
	Reconciler *reconcile.Reconciler
	// Window is how long a success is replayed to a request with no business id,
	// from when a caller was first given it.
	Window time.Duration
	// Lease is how long an attempt may be sent, and sent again.
	Lease time.Duration
	// RefuseIdentical makes a conflict of a request that nothing tells apart from a success.
	RefuseIdentical bool
	// Trial must say whether the log is a trial log.
	Trial bool
}

// A Gateway guards one provider. Its Server takes the calls.
type Gateway struct {
	Server *service.Server

	config Config
	log    *chain.Log
	engine *engine.Log
	// sending holds the action_refs that this process is sending. It only spares the
	// provider a lookup: no verdict rests on it.
	sending sync.Map
	// warned holds the action types that have come with no business id.
	warned sync.Map
	// calls is read-locked by each call under way.
	calls    sync.RWMutex
	stopping chan struct{}
}

// New returns a gateway. Open its log with [Recheck] as Options.Reconcile.
func New(log *chain.Log, config Config, serving service.Config) *Gateway {
	config.Window, config.Lease = cmp.Or(config.Window, DefaultWindow), cmp.Or(config.Lease, DefaultLease)
	if config.Trial {
		config.Rail = forTrial(config.Rail)
	}
	g := &Gateway{config: config, log: log, engine: (*engine.Log)(log), stopping: make(chan struct{})}
	g.Server = service.NewFront(log, serving, front{g})
	g.Server.Go(func(ctx context.Context) {
		<-ctx.Done()
		close(g.stopping)
	})
	return g
}

// CheckAccess demands that a service's token may do what a gateway does: claim for any
// agent, and record findings. It offers an empty finding, which the service turns away
// for the token's role before it does so for the content.
func CheckAccess(ctx context.Context, log *chain.Log) error {
	_, err := log.Append(ctx, receipt.Receipt{Kind: receipt.KindFinding})
	if e, ok := errors.AsType[*api.Error](err); ok && (e.Code == api.Forbidden || e.Code == api.Unauthorized) {
		return errors.New("a gateway needs an operator's token for the service, in COUNTERFOIL_TOKEN")
	}
	return nil
}

// Serve answers until ctx ends. It returns once every request that has gone to the
// provider is recorded, also one whose agent has been cut off.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener) error {
	err := g.Server.Serve(ctx, listener)
	g.calls.Lock()
	defer g.calls.Unlock()
	return err
}

// front is the gateway as its server sees it.
type front struct{ *Gateway }

func (f front) Token(r *http.Request) string { return f.config.Rail.Token(r) }

func (f front) Answer(w http.ResponseWriter, r *http.Request, caller service.Caller, body []byte) (ref string, answer chain.Status) {
	f.calls.RLock()
	defer f.calls.RUnlock()
	x := &exchange{Gateway: f.Gateway, ctx: context.WithoutCancel(r.Context()), request: r, body: body, caller: caller}
	out := x.run()
	out.write(w)
	if out.code != "" { // many of these leave no receipt
		f.Server.Logger.Info("refused", "caller", caller.Name, "answer", out.status, "code", out.code, "action_ref", out.ref)
	}
	return out.ref, out.status
}

func (f front) Reject(w http.ResponseWriter, e *api.Error) {
	kind := rail.Unavailable
	switch e.Status() {
	case http.StatusUnauthorized:
		kind = rail.Unauthorized
	case http.StatusForbidden:
		kind = rail.Denied
	case http.StatusRequestEntityTooLarge:
		kind, e = rail.Invalid, &api.Error{Code: e.Code, Message: "the request is past the limit of 24 MiB"}
	}
	reply := f.config.Rail.Refuse(kind, e.Code, "Counterfoil sent nothing: "+e.Message)
	if e.Code == api.RateLimited { // every SDK knows what to do with a 429
		reply.Status = http.StatusTooManyRequests
	}
	outcome{reply: reply, status: chain.Denied}.write(w)
}
