package auditor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/fixtures"
	"github.com/counterfoil/counterfoil/internal/audit/conformance"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	// maxSilences is how many cases in a row may get no answer before a run stops.
	maxSilences = 3
	// stderrLines is how much of a program's stderr is shown with a failure.
	stderrLines = 12
)

// Conformance returns the conformance command of the named program.
func Conformance(program string) *cli.Command {
	return &cli.Command{
		Name:      "conformance",
		Usage:     "check an implementation of the format against the kit",
		UsageText: fmt.Sprintf("%[1]s conformance [--exec CMD] [--level LEVEL...]\n%[1]s conformance --write DIR", program),
		Description: fmt.Sprintf(`Runs the kit's cases on this program, or on yours. For each case the shell
starts CMD, which reads a JSON question on stdin and prints a JSON answer;
docs/spec/conformance.md describes both. Exits 0 if every case passed, 1 if any
failed, and 2 if it could not run.

Examples:
  %[1]s conformance
  %[1]s conformance --exec 'node kit.js' --level digests,chain
  %[1]s conformance --write kit`, program),
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "exec", Usage: "put the questions to the shell command `CMD`"},
			&cli.StringSliceFlag{Name: "level", Usage: "only this `LEVEL`: digests, chain or rules"},
			&cli.DurationFlag{Name: "timeout", Value: 10 * time.Second, Usage: "the `TIME` that CMD has for a case"},
			&cli.StringFlag{Name: "write", Usage: "write the kit into the new or empty `DIR`"},
		},
		Action: runConformance,
	}
}

func runConformance(c *cli.Context) error {
	switch {
	case c.NArg() > 0:
		return shell.Usage(c, "%.40q is no flag; put all of CMD in quotes after --exec", c.Args().First())
	case c.IsSet("write") && (c.IsSet("exec") || c.IsSet("level") || c.IsSet("timeout") || c.String("write") == ""):
		return shell.Usage(c, "--write takes a folder, and no other flag")
	case c.IsSet("write"):
		return writeKit(c.String("write"))
	case c.IsSet("exec") && strings.TrimSpace(c.String("exec")) == "":
		// An empty shell variable must not pass our program off as theirs.
		return shell.Usage(c, "--exec needs a command")
	case c.Duration("timeout") <= 0:
		return shell.Usage(c, "--timeout must be above zero")
	}
	levels := shell.List(c, "level")
	for i := range levels {
		levels[i] = strings.ToLower(levels[i])
	}
	// The program has a process group of its own, which Ctrl-C does not reach.
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	return runKit(ctx, c, levels)
}

func writeKit(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; give a new folder", dir)
	}
	return os.CopyFS(dir, fixtures.Kit())
}

func runKit(ctx context.Context, c *cli.Context, levels []string) error {
	program := conformance.Program{Command: c.String("exec"), Timeout: c.Duration("timeout")}
	answer, silences := conformance.Own, 0
	if program.Command != "" {
		answer = program.Answer
	}
	var reached []string // the levels, in the kit's order
	cases, failed := map[string]int{}, map[string]int{}
	for name, err := range fixtures.Run(ctx, answer, levels...) {
		switch {
		case name == "":
			return err
		case ctx.Err() != nil:
			return errors.New("interrupted")
		}
		level := path.Dir(name)
		if cases[level]++; cases[level] == 1 {
			reached = append(reached, level)
		}
		if err != nil {
			failed[level]++
			sayFailure(c, name, err, program.Stderr)
		}
		if silences++; !errors.Is(err, conformance.ErrNoAnswer) {
			silences = 0
		} else if silences == maxSilences {
			return shell.Exit(1, fmt.Errorf("stopped after %d cases in a row with no answer; see docs/spec/conformance.md for what CMD must print", silences))
		}
	}
	var allCases, allFailed int
	for _, level := range reached {
		say(c, "%-8s %d of %d passed", level, cases[level]-failed[level], cases[level])
		allCases, allFailed = allCases+cases[level], allFailed+failed[level]
	}
	if allFailed > 0 {
		say(c, "FAILED: %d of %d cases", allFailed, allCases)
		return shell.Exit(1, nil)
	}
	say(c, "PASSED: all %d cases", allCases)
	return nil
}

func sayFailure(c *cli.Context, name string, err error, stderr string) {
	say(c, "FAIL %s", name)
	for line := range strings.SplitSeq(err.Error(), "\n") {
		say(c, "    %s", line)
	}
	lines := strings.FieldsFunc(stderr, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines[:min(len(lines), stderrLines)] {
		say(c, "    stderr: %.200s", line)
	}
}

func say(c *cli.Context, format string, args ...any) {
	_, _ = fmt.Fprintln(c.App.Writer, text.Safe(fmt.Sprintf(format, args...))) // shell.Run notices a failed write
}
