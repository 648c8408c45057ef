package main

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/receipt"
)

const payment = "--agent billing --type payment.send --scope invoice:1 --amount 4200 --currency USD "

// A desk is a folder in which a test runs the program as real processes.
type desk struct {
	*testing.T
	dir string
	env []string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{T: t, dir: t.TempDir()}
	d.env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "COUNTERFOIL_") })
	d.env = append(d.env, "COUNTERFOIL_LOG="+d.path("log"))
	return d
}

func newLog(t *testing.T) *desk {
	d := newDesk(t)
	d.write("log.pub", d.ok("init"))
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name, content string) {
	if err := os.WriteFile(d.path(name), []byte(content), 0o600); err != nil {
		d.Fatal(err)
	}
}

func (d *desk) read(name string) string {
	data, _ := os.ReadFile(d.path(name))
	return string(data)
}

// command splits line at spaces, and adds more as they are.
func (d *desk) command(line string, more ...string) *exec.Cmd {
	cmd := exec.CommandContext(d.Context(), "counterfoil", append(strings.Fields(line), more...)...)
	cmd.Dir, cmd.Env = d.dir, d.env
	return cmd
}

func (d *desk) start(cmd *exec.Cmd) *exec.Cmd {
	if err := cmd.Start(); err != nil {
		d.Fatal(err)
	}
	return cmd
}

func (d *desk) exits(want int, line string, more ...string) (stdout, stderr string) {
	d.Helper()
	var out, messages bytes.Buffer
	cmd := d.command(line, more...)
	cmd.Stdout, cmd.Stderr = &out, &messages
	if code := exitCode(cmd.Run()); code != want {
		d.Fatalf("%s: exit code %d, want %d\n%.500s%s", line, code, want, &out, &messages)
	}
	return out.String(), messages.String()
}

func (d *desk) ok(line string, more ...string) string {
	d.Helper()
	stdout, _ := d.exits(0, line, more...)
	return stdout
}

func (d *desk) member(text, name string) string {
	d.Helper()
	var members map[string]any
	err := json.Unmarshal([]byte(text), &members)
	value, ok := members[name].(string)
	if err != nil || !ok {
		d.Fatalf("no %s in %s", name, text)
	}
	return value
}

// only returns the log's one action.
func (d *desk) only() receipt.Action {
	d.Helper()
	var actions []receipt.Action
	if err := json.Unmarshal([]byte(d.ok("list --json")), &actions); err != nil || len(actions) != 1 {
		d.Fatalf("want one action, got %v (%v)", actions, err)
	}
	return actions[0]
}

func (d *desk) await(what string, done func() bool) {
	d.Helper()
	for giveUp := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(giveUp) {
			d.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (d *desk) awaitCharge() { d.await("the charge", func() bool { return d.read("charges") != "" }) }

func (d *desk) wantCharges(want int) {
	d.Helper()
	if got := strings.Count(d.read("charges"), "\n"); got != want {
		d.Errorf("%d charges, want %d", got, want)
	}
}

func (d *desk) wantIn(text, part string) {
	d.Helper()
	if !strings.Contains(text, part) {
		d.Errorf("%q is not in %.500q", part, text)
	}
}

func (d *desk) wantValid() {
	d.Helper()
	d.ok("export --output log.jsonl")
	d.ok("verify log.jsonl --key log.pub")
}

// messages sends a command's stderr to the file "stderr".
func (d *desk) messages() io.Writer {
	f, err := os.Create(d.path("stderr"))
	if err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() { _ = f.Close() })
	return f
}
