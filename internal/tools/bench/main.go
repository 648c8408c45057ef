// Command bench measures Counterfoil and its peers in turn, and prints the ratios
// as Markdown. docs/performance.md gives the method. It is a module of its own,
// so that no user of the library depends on a peer.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A row is one or more lines of the report, which -rows can choose.
type row struct {
	name    string
	measure func(*run, context.Context) error
}

var rows = []row{
	{"lone", (*run).loneRow},
	{"guard", (*run).guardRow},
	{"postgres", (*run).postgresRow},
	{"nodes", (*run).nodesRow},
	{"http", (*run).httpRow},
	{"gateway", (*run).gatewayRow},
	{"in-flight", (*run).inFlightRow},
	{"verify", (*run).verifyRow},
	{"process", (*run).processRow},
	{"logs", (*run).logsRow},
	{"nested", (*run).nestedRow},
	{"audit", (*run).auditRow},
	{"callers", (*run).callersRow},
	{"syncs", (*run).syncsRow},
	{"tessera", (*run).tesseraRow},
	{"mandate", (*run).mandateRow},
	{"growth", (*run).growthRow},
	{"memory", (*run).memoryRow},
}

// A run holds the settings, and what several rows share.
type run struct {
	duration     time.Duration
	dir, keep    string
	small, large int64
	calls        int

	report
	loads map[string]load // by name
	grown map[int64]peak  // the writer's memory while it built a log, by size
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := start(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func start(ctx context.Context) error {
	if len(os.Args) > 1 && os.Args[1] == writerCommand {
		return writerMain(ctx, os.Args[2:])
	}
	var names []string
	for _, row := range rows {
		names = append(names, row.name)
	}
	r := &run{loads: map[string]load{}, grown: map[int64]peak{}}
	flag.DurationVar(&r.duration, "duration", 10*time.Second, "how long each measurement runs")
	flag.StringVar(&r.dir, "dir", os.TempDir(), "a `folder` on the disk to measure; in memory, a sync costs nothing")
	flag.StringVar(&r.keep, "keep", "", "keep the long logs in this `folder`, and resume those that are there")
	flag.Int64Var(&r.small, "small", 1_000_000, "`receipts` in the long log")
	flag.Int64Var(&r.large, "large", 0, "`receipts` in the longer log, such as 10000000; without it, growth is not run")
	flag.IntVar(&r.calls, "calls", 1000, "claim processes to run before one is timed")
	list := flag.String("rows", strings.Join(names, ","), "what to measure")
	profile := flag.String("cpuprofile", "", "write a CPU profile of this process to `file`")
	flag.Parse()
	if flag.NArg() > 0 || r.duration <= 0 || r.small < 10 || r.calls < 0 || r.large != 0 && r.large <= r.small {
		return errors.New("give only flags: a duration above zero, -small of 10 or more, and -large above that")
	}
	var chosen []row
	for name := range strings.SplitSeq(*list, ",") {
		i := slices.Index(names, strings.TrimSpace(name))
		if i < 0 {
			return fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(names, ", "))
		}
		chosen = append(chosen, rows[i])
	}
	return profiled(*profile, func() error { return r.measure(ctx, chosen) })
}

func profiled(path string, fn func() error) error {
	if path == "" {
		return fn()
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = pprof.StartCPUProfile(f); err == nil {
		err = fn()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, f.Close())
}

// measure goes on after a row that fails, since the others take minutes.
func (r *run) measure(ctx context.Context, chosen []row) (err error) {
	if r.dir, err = filepath.Abs(r.dir); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp(r.dir, "counterfoil-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()
	r.keep = cmp.Or(r.keep, r.dir)
	// PostgreSQL may run as another user, who must reach its folder inside.
	if err := errors.Join(os.Chmod(r.dir, 0o711), os.MkdirAll(r.keep, 0o700)); err != nil {
		return err
	}
	for _, row := range chosen {
		progress("%s", row.name)
		if failure := row.measure(r, ctx); errors.Is(failure, errNotRun) {
			r.absent(row.name, failure.Error())
		} else if failure != nil {
			r.absent(row.name, "failed")
			err = errors.Join(err, fmt.Errorf("%s: %w", row.name, failure))
		}
		if ctx.Err() != nil {
			break
		}
	}
	r.print(r.duration)
	return err
}

// scratch calls fn with the path of a folder that is yet to be made, and then removes it.
func (r *run) scratch(fn func(dir string) error) error {
	parent, err := os.MkdirTemp(r.dir, "")
	if err != nil {
		return err
	}
	return errors.Join(fn(filepath.Join(parent, "log")), os.RemoveAll(parent))
}
