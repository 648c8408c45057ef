package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
)

// A peak is the most memory that a process held, in MiB.
type peak struct {
	resident  float64 // with the pages of mapped files, which the kernel can take back
	anonymous float64 // without them
}

// watch runs a command and samples its memory. Linux's rusage will not do: a
// child's figure there starts from its parent's.
func watch(cmd *exec.Cmd) (p peak, err error) {
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return p, err
	}
	done := make(chan error)
	go func() { done <- cmd.Wait() }()
	for tick := time.Tick(10 * time.Millisecond); ; {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have ended
		p = peak{max(p.resident, mebibytes(status, "VmHWM:")), max(p.anonymous, mebibytes(status, "RssAnon:"))}
		select {
		case err := <-done:
			return p, err
		case <-tick:
		}
	}
}

func mebibytes(status []byte, field string) (n float64) {
	_, rest, _ := strings.Cut(string(status), field)
	_, _ = fmt.Sscan(rest, &n)
	return n / 1024
}

func (r *run) memoryRow(ctx context.Context) error {
	if _, err := os.Stat("/proc/self/status"); err != nil {
		return fmt.Errorf("%w: it needs Linux's /proc", errNotRun)
	}
	return errors.Join(r.verifierMemory(ctx), r.writerMemory(ctx))
}

func (r *run) verifierMemory(ctx context.Context) error {
	dir, _, err := r.longLog(ctx, r.small)
	if err != nil {
		return err
	}
	program, err := r.build(ctx, product, "cmd/counterfoil-verify")
	if err != nil {
		return err
	}
	return withLog(ctx, dir, func(log *chain.Log, size int64) error {
		key, err := log.Key(ctx)
		if err != nil {
			return err
		}
		export, w := io.Pipe()
		exported := make(chan error)
		go func() { err := log.Export(ctx, w); w.CloseWithError(err); exported <- err }()
		cmd := exec.CommandContext(ctx, program, "-", "--key", key.String())
		cmd.Stdin = export
		p, err := watch(cmd)
		if err = errors.Join(err, export.Close(), <-exported); err == nil {
			r.compare(fmt.Sprintf("The verifier's memory, %d receipts", size), "64 MiB and 100 bytes an action",
				"%.0f MiB", p.resident, verifierLimit(size), noTarget)
		}
		return err
	})
}

// verifierLimit is the memory, in MiB, that the verifier may take for a log of two receipts an action.
func verifierLimit(receipts int64) float64 { return 64 + 100*float64(receipts/2)/(1<<20) }

func (r *run) writerMemory(ctx context.Context) error {
	least := max(r.small, r.large)
	dir, size, err := r.longLog(ctx, least)
	if err != nil {
		return err
	}
	p, seen := r.grown[least]
	if !seen { // an earlier run built the log
		if p, err = write(ctx, dir, 0, r.duration); err != nil {
			return err
		}
	}
	r.compare(fmt.Sprintf("The writer's memory, %d receipts, %s (%.0f MiB with mapped files)", size, crowd(builders), p.resident),
		"its limit", "%.0f MiB", p.anonymous, 600, noTarget)
	return nil
}
