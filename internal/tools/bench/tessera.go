package main

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
	"k8s.io/klog/v2"
)

// entrySize is a little below that of our receipts.
const entrySize = 600

// A batching is how many entries Tessera gathers, and for how long at most.
type batching struct {
	size uint
	age  time.Duration
}

func (b batching) String() string { return fmt.Sprintf("batches of %d or %v", b.size, b.age) }

// tesseraLoad waits for each entry's index, which the POSIX driver gives once the
// entry is durable, and not for a checkpoint.
func (r *run) tesseraLoad(ctx context.Context, callers int, b batching, d time.Duration) (l load, err error) {
	private, _, err := note.GenerateKey(rand.Reader, "bench")
	if err != nil {
		return l, err
	}
	signer, err := note.NewSigner(private)
	if err != nil {
		return l, err
	}
	err = r.scratch(func(dir string) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		driver, err := posix.New(ctx, posix.Config{Path: dir})
		if err != nil {
			return err
		}
		appender, shutdown, _, err := tessera.NewAppender(ctx, driver,
			tessera.NewAppendOptions().WithCheckpointSigner(signer).WithCheckpointInterval(time.Second).WithBatching(b.size, b.age))
		if err != nil {
			return err
		}
		l, err = drive(ctx, callers, d, func(ctx context.Context) error {
			entry := make([]byte, entrySize)
			binary.BigEndian.PutUint64(entry, uint64(invoices.Add(1)))
			_, err := appender.Add(ctx, tessera.NewEntry(entry))()
			return err
		})
		return errors.Join(err, shutdown(ctx))
	})
	return l, err
}

func (r *run) tesseraRow(ctx context.Context) error {
	klog.SetSlogLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	return errors.Join(
		r.againstTessera(ctx, 64, []batching{{64, time.Millisecond}, {64, 10 * time.Millisecond}, {32, 10 * time.Millisecond}}),
		r.againstTessera(ctx, 1024, []batching{
			{tessera.DefaultBatchMaxSize, tessera.DefaultBatchMaxAge}, {512, 50 * time.Millisecond},
			{1024, 50 * time.Millisecond}, {1024, 5 * time.Millisecond},
		}))
}

func (r *run) againstTessera(ctx context.Context, callers int, settings []batching) error {
	try := func(b batching, d time.Duration) (load, error) { return r.tesseraLoad(ctx, callers, b, d) }
	b, err := best(r, settings, try)
	if err != nil {
		return err
	}
	theirs, err := r.once("Entries in Tessera, "+crowd(callers), func() (load, error) { return try(b, r.duration) })
	if err != nil {
		return err
	}
	ours, err := r.library(ctx, callers)
	if err == nil {
		r.compare("Receipts, "+crowd(callers), "Tessera POSIX, "+b.String(), "%.0f/s", 2*ours.rate(), theirs.rate(), noTarget)
	}
	return err
}
