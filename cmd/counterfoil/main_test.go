package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/test/release"
)

// The test binary is also counterfoil itself, and the provider that it guards.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"counterfoil": main, "provider": provider})
}

// provider adds a line to the file "charges", then does as its arguments say.
func provider() {
	stops := make(chan os.Signal, 1)
	if os.Getenv("TRAP") != "" {
		signal.Notify(stops, syscall.SIGTERM)
	}
	f, err := os.OpenFile("charges", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		panic(err)
	}
	_, _ = fmt.Fprintln(f, os.Getenv("COUNTERFOIL_IDEMPOTENCY_KEY"))
	for _, step := range os.Args[1:] {
		verb, value, _ := strings.Cut(step, ":")
		n, _ := strconv.Atoi(value)
		switch verb {
		case "say":
			fmt.Println(value)
		case "env":
			fmt.Printf("%s=%s\n", value, os.Getenv(value))
		case "cat":
			_, _ = io.Copy(os.Stdout, os.Stdin)
		case "bytes":
			_, _ = os.Stdout.Write(noise(n))
		case "await": // a file, or the end of the test that would make it
			for exists("charges") && !exists(value) && len(stops) == 0 {
				time.Sleep(5 * time.Millisecond)
			}
		case "exit":
			os.Exit(n)
		}
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func noise(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(255 - i%251)
	}
	return data
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("COUNTERFOIL_LOG", env.WorkDir+"/log")
			env.Setenv("RLO", "\u202e") // right-to-left override
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits CODE PROGRAM ARG...
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if code := exitCode(ts.Exec(args[1], args[2:]...)); strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
			// keep VARIABLE MEMBER takes a member of the JSON on stdout.
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				var members map[string]any
				ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &members))
				value, ok := members[args[1]].(string)
				if !ok {
					ts.Fatalf("stdout has no %s", args[1])
				}
				ts.Setenv(args[0], value)
			},
		},
	})
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -2
	}
	return 0
}

func TestHelpFitsAScreen(t *testing.T) {
	d := newDesk(t)
	out := d.ok("--help")
	lines := strings.Split(out, "\n")
	if len(lines) > 36 {
		t.Errorf("the help has %d lines", len(lines))
	}
	var listed, known []string
	for _, line := range lines {
		if len(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
		if names, _, _ := strings.Cut(strings.TrimPrefix(line, "  "), "  "); regexp.MustCompile(`^  [a-z]`).MatchString(line) {
			listed = append(listed, strings.Split(names, ", ")...)
		}
	}
	for _, c := range newApp().Commands {
		if known = append(known, c.Name); !strings.Contains(c.Description, c.Name+" ") {
			t.Errorf("%s has no example", c.Name)
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, known) {
		t.Errorf("the help lists %v, but the commands are %v", listed, known)
	}
	d.wantIn(d.ok("mandate --help"), "\n  revoke ")
}

func TestEachCommandsHelpFitsAScreen(t *testing.T) {
	help := func(args ...string) string {
		var out strings.Builder
		app := newApp()
		app.Writer = &out
		shell.Run(app, args)
		return out.String()
	}
	for _, promise := range release.Commands(newApp()) {
		command, flag, _ := strings.Cut(promise, " --")
		if flag != "" {
			continue
		}
		short, all := help(append(strings.Fields(command), "--help")...), help(append(strings.Fields(command), "--help=all")...)
		if n := strings.Count(short, "\n"); n == 0 || n > 45 || regexp.MustCompile(`.{81}`).MatchString(short+all) {
			t.Errorf("%s --help has %d lines, or a wide one:\n%s", command, n, short)
		}
		for _, described := range regexp.MustCompile(`\n  (--[a-z-]+)`).FindAllStringSubmatch(all, -1) {
			if !strings.Contains(short, described[1]) || strings.Contains(all, "More flags") {
				t.Errorf("%s does not both name and describe %s", command, described[1])
			}
		}
	}
}
