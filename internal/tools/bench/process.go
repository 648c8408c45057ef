package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/counterfoil/counterfoil/chain"
)

// The modules whose programs are built here.
const (
	product = "github.com/counterfoil/counterfoil"
	harness = product + "/internal/tools/bench"
)

func command(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s%s", filepath.Base(program), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

// build compiles a program as `make build` does, and returns its path.
func (r *run) build(ctx context.Context, module, pkg string) (string, error) {
	root, err := command(ctx, "go", "list", "-m", "-f", "{{.Dir}}", module)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", r.dir, "./"+pkg)
	cmd.Dir, cmd.Env, cmd.Stderr = root, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return filepath.Join(r.dir, path.Base(pkg)), cmd.Run()
}

// A duel is our command against the bare Badger program.
type duel struct{ ours, theirs string }

func (r *run) processRow(ctx context.Context) (err error) {
	var d duel
	if d.ours, err = r.build(ctx, product, "cmd/counterfoil"); err != nil {
		return err
	}
	if d.theirs, err = r.build(ctx, harness, "barebadger"); err != nil {
		return err
	}
	err = r.scratch(func(dir string) error {
		err := withNewLog(ctx, dir, nil, func(*chain.Log) error { return nil })
		for i := 0; i < r.calls && err == nil; i++ {
			err = d.claim(ctx, dir)
		}
		if err != nil {
			return err
		}
		return d.compare(ctx, r, fmt.Sprintf("after %d calls", r.calls), dir, int64(r.calls), noTarget)
	})
	if err != nil {
		return err
	}
	dir, size, err := r.longLog(ctx, r.small)
	if err != nil {
		return err
	}
	return d.compare(ctx, r, fmt.Sprintf("at %d receipts", size), dir, size, atMost(2))
}

// claim succeeds only on PROCEED.
func (d duel) claim(ctx context.Context, dir string) error {
	in := payment(payer)
	_, err := command(ctx, d.ours, "claim", "--log", dir, "--agent", in.Agent, "--type", in.Type, "--scope", in.Scope, "--id", in.ID,
		"--args", `{"confirm":true}`, "--amount", in.Payment.Amount, "--currency", in.Payment.Currency, "--payee", in.Payment.Payee)
	return err
}

// compare runs the two in turn. Each process leaves Badger a table, and slows the
// next: the peer's are compacted off the clock, and ours on it.
func (d duel) compare(ctx context.Context, r *run, when, dir string, records int64, t target) error {
	return r.scratch(func(bare string) error {
		peer := func(flags ...string) error {
			_, err := command(ctx, d.theirs, append(flags, bare)...)
			return err
		}
		err := peer("-compact", "-records", fmt.Sprint(records))
		var ours, theirs tally
		for err == nil && min(ours.spent, theirs.spent) < r.duration {
			if err = ours.repeat(ctx, 0, 1, func() error { return d.claim(ctx, dir) }); err == nil {
				err = theirs.repeat(ctx, 0, 1, func() error { return peer() })
			}
			if err == nil && theirs.done%32 == 0 {
				err = peer("-compact")
			}
		}
		if err == nil {
			r.compare("One `claim` process, "+when, "opening Badger, one commit, closing", "%.1f ms", ours.millis(), theirs.millis(), t)
		}
		return err
	})
}
