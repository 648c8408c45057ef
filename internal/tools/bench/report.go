package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"
)

// errNotRun is for a row whose peer or tool is missing. It does not fail the run.
var errNotRun = errors.New("not run")

// A report is three tables: ratios against targets, ratios with none, and the figures behind both.
type report struct{ ratios, others, figures strings.Builder }

// A target is a bound on a ratio. The zero target is none: the row is only a measurement.
type target struct {
	bound float64
	most  bool
}

var noTarget target

func atLeast(bound float64) target { return target{bound, false} }
func atMost(bound float64) target  { return target{bound, true} }

func (t target) judge(ratio float64) string {
	side, met := "at least", ratio >= t.bound
	if t.most {
		side, met = "at most", ratio <= t.bound
	}
	if met {
		return fmt.Sprintf("%s %gx: met", side, t.bound)
	}
	return fmt.Sprintf("%s %gx: **missed**", side, t.bound)
}

// compare adds a line. The format is that of each of the two figures.
func (r *report) compare(work, against, format string, ours, theirs float64, t target) {
	line := fmt.Sprintf("| %s | %s | %s | %s | %.2fx |", work, fmt.Sprintf(format, ours), against, fmt.Sprintf(format, theirs), ours/theirs)
	table := &r.others
	if t != noTarget {
		table, line = &r.ratios, line+" "+t.judge(ours/theirs)+" |"
	}
	progress("%s", line)
	table.WriteString(line + "\n")
}

func (r *report) absent(row, why string) {
	fmt.Fprintf(&r.ratios, "| %s | | | | | %s |\n", row, why)
}

func (r *report) figure(name string, l load) {
	size := ""
	if l.bytes > 0 {
		size = fmt.Sprint(l.bytes / l.done)
	}
	fmt.Fprintf(&r.figures, "| %s | %.0f | %.2f | %s |\n", name, l.rate(), l.p99.Seconds()*1000, size)
}

func (r *report) print(d time.Duration) {
	fmt.Printf("%s, %s/%s, %d cores, %v a measurement\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), d)
	fmt.Print("| Work | Ours | Against | Theirs | Ratio | Target |\n|---|--:|---|--:|--:|---|\n", r.ratios.String())
	if r.others.Len() > 0 {
		fmt.Print("\n| Work with no target | Ours | Against | Theirs | Ratio |\n|---|--:|---|--:|--:|\n", r.others.String())
	}
	if r.figures.Len() > 0 {
		fmt.Print("\n| Load | A second | 99th percentile, ms | Bytes on disk each |\n|---|--:|--:|--:|\n", r.figures.String())
	}
}

func progress(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
