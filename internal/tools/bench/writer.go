package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
)

// writerCommand makes this program a writer and nothing else, so that its memory
// and system calls can be counted.
const writerCommand = "writer"

// builders is how many callers build a long log.
const builders = 1024

// writerArgs are the words of a process that writes until the log in dir has size
// receipts and d has passed.
func writerArgs(dir string, callers int, size int64, d time.Duration) ([]string, error) {
	self, err := os.Executable()
	return []string{self, writerCommand, "-log", dir, "-callers", fmt.Sprint(callers), "-size", fmt.Sprint(size), "-duration", d.String()}, err
}

func writerMain(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet(writerCommand, flag.ExitOnError)
	dir, callers := flags.String("log", "", "its folder"), flags.Int("callers", 1, "at once")
	size, d := flags.Int64("size", 0, "receipts to reach"), flags.Duration("duration", 0, "the least time to write")
	if err := flags.Parse(args); err != nil {
		return err
	}
	return withLog(ctx, *dir, func(log *chain.Log, found int64) error {
		var group errgroup.Group
		var added atomic.Int64
		began := time.Now()
		for range *callers {
			group.Go(func() (err error) {
				for err == nil && (found+added.Add(2)-2 < *size || time.Since(began) < *d) {
					err = guard(ctx, log, payment(payer))
				}
				return err
			})
		}
		return group.Wait()
	})
}

// withLog calls fn with the log in dir, and its size.
func withLog(ctx context.Context, dir string, fn func(*chain.Log, int64) error) error {
	log, err := chain.Open(ctx, dir, nil)
	if err != nil {
		return err
	}
	head, err := (*engine.Log)(log).Head(ctx)
	if err == nil {
		err = fn(log, head.Size)
	}
	return errors.Join(err, log.Close())
}

// sizeOf returns the number of receipts in a log, which it makes if there is none.
func sizeOf(ctx context.Context, dir string) (size int64, err error) {
	err = withLog(ctx, dir, func(_ *chain.Log, n int64) error { size = n; return nil })
	if errors.Is(err, chain.ErrNoLog) {
		return 1, withNewLog(ctx, dir, nil, func(*chain.Log) error { return nil })
	}
	return size, err
}

func write(ctx context.Context, dir string, size int64, d time.Duration) (peak, error) {
	args, err := writerArgs(dir, builders, size, d)
	if err != nil {
		return peak{}, err
	}
	return watch(exec.CommandContext(ctx, args[0], args[1:]...))
}

// longLog returns the folder of a log of at least so many receipts, and their number.
func (r *run) longLog(ctx context.Context, least int64) (dir string, size int64, err error) {
	dir = filepath.Join(r.keep, fmt.Sprint("log-", least))
	if size, err = sizeOf(ctx, dir); err != nil || size >= least {
		return dir, size, err
	}
	progress("growing a log from %d receipts to %d", size, least)
	memory, err := write(ctx, dir, least, 0)
	if err != nil {
		return dir, 0, err
	}
	if size < least/2 {
		r.grown[least] = memory
	}
	size, err = sizeOf(ctx, dir)
	return dir, size, err
}
