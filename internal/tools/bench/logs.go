package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/chain"
)

const (
	manyLogs = 1000
	oneBusy  = 20 // in so many
)

// A tenant is one of the logs of serve --logs.
type tenant struct{ name, secret string }

func (t tenant) open(ctx context.Context, url string) (*chain.Log, error) {
	return chain.Open(ctx, url+"/logs/"+t.name, &chain.Options{Token: t.secret})
}

func (r *run) logsRow(ctx context.Context) error {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		return fmt.Errorf("%w: it needs Linux's /proc", errNotRun)
	}
	program, err := r.build(ctx, product, "cmd/counterfoil")
	if err != nil {
		return err
	}
	return r.scratch(func(dir string) error {
		tenants, err := makeTenants(ctx, dir, min(max(r.small/1000, oneBusy), manyLogs))
		if err != nil {
			return err
		}
		var l load
		p, err := serveLogs(ctx, program, dir, func(url string) (err error) {
			l, err = callTenants(ctx, url, tenants, r.duration)
			return err
		})
		if err == nil {
			name := fmt.Sprintf("%d logs, %d of them busy", len(tenants), len(tenants)/oneBusy)
			r.figure(name, l)
			r.compare(fmt.Sprintf("One process's memory, %s (%.0f MiB with mapped files)", name, p.resident), "its limit", "%.0f MiB", p.anonymous, 600, atMost(1))
		}
		return err
	})
}

func makeTenants(ctx context.Context, dir string, n int64) ([]tenant, error) {
	tenants := make([]tenant, n)
	var makers errgroup.Group
	makers.SetLimit(8)
	for i := range tenants {
		makers.Go(func() (err error) {
			t := &tenants[i]
			t.name = fmt.Sprint("tenant-", i)
			if err = withNewLog(ctx, filepath.Join(dir, t.name), nil, func(*chain.Log) error { return nil }); err == nil {
				_, t.secret, err = agentToken(filepath.Join(dir, t.name))
			}
			return err
		})
	}
	return tenants, makers.Wait()
}

// serveLogs runs the command, with a notifier for each log, for as long as use takes.
func serveLogs(ctx context.Context, program, dir string, use func(url string) error) (peak, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(running, program, "serve", "--logs", dir, "--listen", "127.0.0.1:0", "--log-level", "error",
		"--console-url", "http://127.0.0.1", "--notify-exec", "true")
	stdout, w := io.Pipe()
	cmd.Stdout, cmd.Cancel = w, func() error { return cmd.Process.Signal(os.Interrupt) } // closing the logs takes memory too
	var calls errgroup.Group
	calls.Go(func() error {
		defer stop()
		var ready struct{ URL string }
		if line, _ := bufio.NewReader(stdout).ReadBytes('\n'); json.Unmarshal(line, &ready) != nil {
			return errors.New("the service did not start")
		}
		return use(ready.URL)
	})
	p, _ := watch(cmd) // it is interrupted
	return p, errors.Join(w.Close(), calls.Wait())
}

// callTenants keeps a caller paying at each busy log, while each of the others takes one
// payment. It goes on for d after the last of those, and returns the load of that time.
func callTenants(ctx context.Context, url string, tenants []tenant, d time.Duration) (load, error) {
	busy := make([]*chain.Log, len(tenants)/oneBusy)
	for i := range busy {
		log, err := tenants[i].open(ctx, url)
		if err != nil {
			return load{}, err
		}
		defer func() { _ = log.Close() }()
		busy[i] = log
	}
	var turn atomic.Int64
	pay := func(ctx context.Context) error { return guard(ctx, busy[turn.Add(1)%int64(len(busy))], payment(payer)) }
	var called atomic.Bool
	var crowd errgroup.Group
	crowd.Go(func() (err error) {
		for !called.Load() && err == nil {
			_, err = drive(ctx, len(busy), d/turns, pay)
		}
		return err
	})
	var quiet errgroup.Group
	quiet.SetLimit(8)
	for _, t := range tenants[len(busy):] {
		quiet.Go(func() error {
			log, err := t.open(ctx, url)
			if err != nil {
				return err
			}
			return errors.Join(guard(ctx, log, payment(payer)), log.Close())
		})
	}
	err := quiet.Wait()
	called.Store(true)
	if err = errors.Join(err, crowd.Wait()); err != nil {
		return load{}, err
	}
	return drive(ctx, len(busy), d, pay)
}
