package main

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// turns is how often short measurements alternate, so that a passing load on the
// machine falls on them all.
const turns = 10

// A load is what some callers got done.
type load struct {
	tally
	p99   time.Duration
	bytes int64 // on disk afterwards, if known
}

// drive has each caller repeat fn, at least once and until d has passed.
func drive(ctx context.Context, callers int, d time.Duration, fn func(context.Context) error) (load, error) {
	runtime.GC() // so that nobody pays for the garbage of the one before
	group, ctx := errgroup.WithContext(ctx)
	waits, began := make([][]time.Duration, callers), time.Now()
	for i := range waits {
		group.Go(func() error {
			for last := time.Now(); len(waits[i]) == 0 || last.Sub(began) < d; {
				if err := errors.Join(fn(ctx), ctx.Err()); err != nil {
					return err
				}
				now := time.Now()
				waits[i], last = append(waits[i], now.Sub(last)), now
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return load{}, err
	}
	spent, all := time.Since(began), slices.Concat(waits...)
	slices.Sort(all)
	return load{tally: tally{int64(len(all)), spent}, p99: all[(len(all)*99+99)/100-1]}, nil
}

// once measures a load the first time that a row asks for it.
func (r *run) once(name string, measure func() (load, error)) (l load, err error) {
	l, known := r.loads[name]
	if !known {
		if l, err = measure(); err == nil {
			r.loads[name] = l
			r.figure(name, l)
		}
	}
	return l, err
}

// best gives each of a peer's settings a short trial, and returns the fastest.
func best[S any](r *run, settings []S, try func(S, time.Duration) (load, error)) (winner S, err error) {
	var fastest float64
	for _, s := range settings {
		l, err := try(s, r.duration/15)
		if err != nil {
			return winner, err
		}
		if progress("trial of %v: %.0f a second", s, l.rate()); l.rate() > fastest {
			winner, fastest = s, l.rate()
		}
	}
	return winner, nil
}

// A tally adds up work and the time that it took.
type tally struct {
	done  int64
	spent time.Duration
}

// repeat calls fn, which does so many units of work, at least once and until d has passed.
func (t *tally) repeat(ctx context.Context, d time.Duration, units int64, fn func() error) error {
	for began := time.Now(); ; {
		if err := errors.Join(ctx.Err(), fn()); err != nil {
			return err
		}
		t.done += units
		if spent := time.Since(began); spent >= d {
			t.spent += spent
			return nil
		}
	}
}

func (t tally) rate() float64   { return float64(t.done) / t.spent.Seconds() }
func (t tally) millis() float64 { return 1000 / t.rate() }

func folderSize(dir string) (size int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}
