package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// syncsRow measures the disk, which bounds a lone caller, and counts that caller's syncs.
func (r *run) syncsRow(ctx context.Context) error {
	if _, err := r.once("Bare 1 KiB append and sync", func() (load, error) { return r.bareSyncs(ctx) }); err != nil {
		return err
	}
	if _, err := exec.LookPath("strace"); err != nil {
		return fmt.Errorf("%w: install strace", errNotRun)
	}
	return r.scratch(func(dir string) error {
		before, err := sizeOf(ctx, dir)
		if err != nil {
			return err
		}
		args, err := writerArgs(dir, 1, 0, r.duration/4)
		if err != nil {
			return err
		}
		args = append([]string{"-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync,msync", "-o", dir + ".trace"}, args...)
		if _, err := command(ctx, "strace", args...); err != nil {
			return err
		}
		trace, err := os.ReadFile(dir + ".trace")
		if err != nil {
			return err
		}
		after, err := sizeOf(ctx, dir)
		syncs := int64(bytes.Count(trace, []byte("sync(")))
		if err == nil && syncs < after-before {
			return fmt.Errorf("%d receipts had only %d syncs, so some were not durable", after-before, syncs)
		} else if err == nil {
			// Opening, closing and upkeep add a few.
			r.compare("Syncs, 1 caller", "its receipts", "%.0f", float64(syncs), float64(after-before), noTarget)
		}
		return err
	})
}

func (r *run) bareSyncs(ctx context.Context) (load, error) {
	f, err := os.CreateTemp(r.dir, "")
	if err != nil {
		return load{}, err
	}
	block := make([]byte, 1<<10)
	l, err := drive(ctx, 1, r.duration/10, func(context.Context) error {
		_, err := f.Write(block)
		return errors.Join(err, f.Sync())
	})
	return l, errors.Join(err, f.Close())
}
