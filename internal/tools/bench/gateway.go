package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/provider/lookup"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
)

const (
	inFlight    = 1000
	providerKey = "sk_test_bench"
)

// startProvider answers each PaymentIntent on loopback, once wait has returned.
func startProvider(wait func()) *httptest.Server {
	var made atomic.Int64
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		amount := r.PostFormValue("amount")
		wait()
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"id":"pi_%d","object":"payment_intent","amount":%s,"currency":"usd","status":"succeeded"}`, made.Add(1), amount)
	}))
}

// payThrough makes, as an SDK would, the payment that the other rows claim.
func payThrough(ctx context.Context, transport http.RoundTripper, url, secret string) error {
	in := payment(payer)
	form := fmt.Sprintf("amount=%s&currency=usd&confirm=true&payment_method=pm_card_visa&description=%s&transfer_data[destination]=%s",
		in.Payment.Amount, in.ID, in.Payment.Payee)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/payment_intents", strings.NewReader(form))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + secret}, "Content-Type": {"application/x-www-form-urlencoded"},
		"Counterfoil-Id": {in.ID}, "Counterfoil-Task": {in.Context.Task}}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK || reply.Header.Get("Counterfoil-Status") != string(chain.Proceed) {
		err = fmt.Errorf("%s was answered %d: %s", in.ID, reply.StatusCode, body)
	}
	return errors.Join(err, reply.Body.Close())
}

func agentToken(dir string) (path, secret string, err error) {
	path = filepath.Join(dir, "tokens.jsonl")
	secret, err = token.Create(path, token.Token{Name: payer, Role: token.Agent, Agent: payer})
	return path, secret, err
}

func (r *run) gatewayRow(ctx context.Context) error {
	served, err := r.served(ctx)
	if err != nil {
		return err
	}
	guarded, err := r.once("Payments through the gateway, 64 callers", func() (l load, err error) {
		err = r.scratch(func(dir string) error {
			return withNewLog(ctx, dir, nil, func(log *chain.Log) (err error) {
				l, err = throughGateway(ctx, log, dir, r.duration)
				return err
			})
		})
		return l, err
	})
	if err == nil {
		r.compare("Through the gateway, 64 callers, an instant provider", "claiming and settling over HTTP", "%.0f/s", guarded.rate(), served.rate(), atLeast(0.8))
	}
	return err
}

// throughGateway is set up as overHTTP is. The callers and the provider share the gateway's cores.
func throughGateway(ctx context.Context, log *chain.Log, dir string, d time.Duration) (load, error) {
	provider := startProvider(func() {})
	defer provider.Close()
	file, err := rail.Builtin("stripe")
	if err != nil {
		return load{}, err
	}
	client, connectErr := file.Connect(provider.URL, providerKey, nil)
	tokens, secret, tokenErr := agentToken(dir)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err = errors.Join(connectErr, tokenErr, err); err != nil {
		return load{}, err
	}
	g := gateway.New(log, gateway.Config{Rail: gateway.FileRail(file, client, nil), Reconciler: gateway.NewReconciler(lookup.Provider(client))},
		service.Config{Tokens: tokens, Rate: 1e9, Logger: slog.New(slog.NewJSONHandler(io.Discard, nil))})
	serving, stop := context.WithCancel(ctx)
	served, transport := make(chan error), &http.Transport{MaxIdleConnsPerHost: 64}
	go func() { served <- g.Serve(serving, listener) }()
	l, err := drive(ctx, 64, d, func(ctx context.Context) error {
		return payThrough(ctx, transport, "http://"+listener.Addr().String(), secret)
	})
	transport.CloseIdleConnections()
	stop()
	head, headErr := (*engine.Log)(log).Head(ctx)
	if err = errors.Join(err, <-served, headErr); err == nil && head.Succeeded != l.done {
		err = fmt.Errorf("%d payments were made, but the log has %d successes", l.done, head.Succeeded)
	}
	return l, err
}

// inFlightRow has the provider answer nobody until it holds every call.
func (r *run) inFlightRow(ctx context.Context) error {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		return fmt.Errorf("%w: it needs Linux's /proc", errNotRun)
	}
	program, err := r.build(ctx, product, "cmd/counterfoil")
	if err != nil {
		return err
	}
	var arrived atomic.Int64
	held, release := context.WithTimeout(ctx, 45*time.Second)
	defer release()
	provider := startProvider(func() {
		if arrived.Add(1) == inFlight && held.Err() == nil {
			time.AfterFunc(2*time.Second, release)
		}
		<-held.Done()
	})
	defer provider.Close()
	return r.scratch(func(dir string) error {
		p, err := flood(ctx, program, dir, provider.URL)
		if err == nil && errors.Is(held.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("%d calls were never in flight together", inFlight)
		}
		if err == nil {
			r.compare(fmt.Sprintf("The gateway's memory, %d calls in flight", inFlight), "its limit", "%.0f MiB", p.resident, 300, atMost(1))
		}
		return err
	})
}

// flood runs the command, and makes all the calls at once.
func flood(ctx context.Context, program, dir, upstream string) (peak, error) {
	err := withNewLog(ctx, dir, nil, func(*chain.Log) error { return nil })
	_, secret, tokenErr := agentToken(dir)
	if err = errors.Join(err, tokenErr); err != nil {
		return peak{}, err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(running, program, "gateway", "stripe", "--log", dir, "--listen", "127.0.0.1:0", "--upstream", upstream, "--log-level", "error")
	stdout, w := io.Pipe()
	cmd.Env, cmd.Stdout = append(os.Environ(), "COUNTERFOIL_RAIL_SECRET="+providerKey), w
	var calls errgroup.Group
	calls.Go(func() error {
		defer stop()
		var ready struct{ URL string }
		line, _ := bufio.NewReader(stdout).ReadBytes('\n')
		if err := json.Unmarshal(line, &ready); err != nil {
			return errors.New("the gateway did not start")
		}
		var each errgroup.Group
		for range inFlight {
			each.Go(func() error { return payThrough(ctx, &http.Transport{}, ready.URL, secret) })
		}
		return each.Wait()
	})
	p, _ := watch(cmd) // it is killed
	return p, errors.Join(w.Close(), calls.Wait())
}
