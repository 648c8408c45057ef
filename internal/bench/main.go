// Command bench measures how fast a log takes actions and how fast its export
// verifies. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"time"
)

func main() {
	duration := flag.Duration("duration", 3*time.Second, "how long each measurement runs")
	dir := flag.String("dir", ".", "a folder on the disk to measure; in memory, a sync costs nothing")
	profile := flag.String("cpuprofile", "", "write a CPU profile of the whole run to this `file`")
	flag.Parse()
	if err := run(*dir, *profile, *duration); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(parent, profile string, d time.Duration) (err error) {
	if d <= 0 || flag.NArg() > 0 {
		return errors.New("give only flags, and a duration above zero")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp(parent, ".bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if profile != "" {
		f, createErr := os.Create(profile)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return measure(ctx, dir, d)
}

func measure(ctx context.Context, dir string, d time.Duration) error {
	cores := runtime.GOMAXPROCS(0)
	syncs, err := syncRate(ctx, filepath.Join(dir, "sync"), d/3)
	if err != nil {
		return err
	}
	lone, _, err := actionRate(ctx, filepath.Join(dir, "lone"), 1, d, direct)
	if err != nil {
		return err
	}
	many, log, err := actionRate(ctx, filepath.Join(dir, "many"), 64, d, direct)
	if err != nil {
		return err
	}
	served, _, err := actionRate(ctx, filepath.Join(dir, "served"), 64, d, overHTTP)
	if err != nil {
		return err
	}
	v, err := verifyRates(ctx, log, d)
	if err != nil {
		return err
	}
	fmt.Printf("%s, %s/%s, %d cores, %v a measurement, an export of %d receipts\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, cores, d, log.receipts)
	fmt.Print("| Measure | A second | Ratio | Target |\n|---|--:|---|---|\n")
	fmt.Printf("| Bare 1 KiB append and sync | %.0f | | |\n", syncs)
	fmt.Printf("| Actions, 1 caller | %.0f | | |\n", lone)
	fmt.Printf("| Actions, 64 callers | %.0f | %.2fx 1 caller | %s |\n", many, many/lone, target(many/lone, 4))
	fmt.Printf("| Actions over HTTP, 64 callers | %.0f | %.2fx the library | %s |\n", served, served/many, target(served/many, 0.5))
	fmt.Printf("| Bare crypto/ed25519 verify, 1 core | %.0f | | |\n", v.bare)
	fmt.Printf("| Receipts verified, 1 core | %.0f | %.2fx bare | %s |\n", v.one, v.one/v.bare, target(v.one/v.bare, 1))
	perCore := v.all / float64(cores) / v.bare
	fmt.Printf("| Receipts verified, all cores | %.0f | %.2fx bare, per core | %s |\n", v.all, perCore, target(perCore, 1))
	return nil
}

func target(ratio, least float64) string {
	if ratio < least {
		return fmt.Sprintf("%gx: missed", least)
	}
	return fmt.Sprintf("%gx: met", least)
}

// A tally adds up work and the time that it took.
type tally struct {
	units int64
	spent time.Duration
}

// repeat calls fn, which does so many units of work, at least once and until d has passed.
func (t *tally) repeat(ctx context.Context, d time.Duration, units int64, fn func() error) error {
	began := time.Now()
	for {
		if err := errors.Join(ctx.Err(), fn()); err != nil {
			return err
		}
		t.units += units
		if spent := time.Since(began); spent >= d {
			t.spent += spent
			return nil
		}
	}
}

func (t *tally) rate() float64 { return float64(t.units) / t.spent.Seconds() }
