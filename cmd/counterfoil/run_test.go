package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

const runPayment = "run " + payment + "--id pay-1 "

func TestKilledAfterTheCharge(t *testing.T) {
	d := newLog(t)
	const pay = "-- provider await:never"
	first := d.start(d.command(runPayment + "--lease 3s " + pay))
	d.awaitCharge()
	if err := first.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = first.Wait()

	_, stderr := d.exits(82, runPayment+"--wait 1m "+pay)
	if strings.Contains(stderr, "resolve") || strings.Contains(stderr, "--id") {
		t.Errorf("the refusal teaches how to lift it: %s", stderr)
	}
	d.write("found", "ch_1\n")
	d.ok("resolve --status succeeded --reason dashboard --result found", d.only().Ref)
	if got := d.ok(runPayment + pay); got != "ch_1\n" {
		t.Errorf("the retry got %q", got)
	}
	d.wantCharges(1)
	d.wantValid()
}

func TestThirtyParallelRuns(t *testing.T) {
	for name, flags := range map[string]string{"at once": "", "waiting": "--wait 2m "} {
		t.Run(name, func(t *testing.T) {
			d := newLog(t)
			var runs []*exec.Cmd
			for range 30 {
				cmd := d.command(runPayment + flags + "-- provider say:paid")
				cmd.Stdout, cmd.Stderr = new(bytes.Buffer), new(bytes.Buffer)
				runs = append(runs, d.start(cmd))
			}
			for _, cmd := range runs {
				code, stdout := exitCode(cmd.Wait()), fmt.Sprint(cmd.Stdout)
				paid, turnedAway := code == 0 && stdout == "paid\n", code == 81 && stdout == "" && flags == ""
				if !paid && !turnedAway {
					t.Errorf("exit code %d, stdout %q, stderr %s", code, stdout, cmd.Stderr)
				}
			}
			d.wantCharges(1)
			d.wantValid()
		})
	}
}

func TestWorkThatOutlivesItsLease(t *testing.T) {
	d := newLog(t)
	const pay = "-- provider await:go say:late"
	first := d.command(runPayment + "--lease 3s " + pay)
	first.Stderr = d.messages()
	d.start(first)
	d.await("the warning", func() bool { return strings.Contains(d.read("stderr"), "the lease has ended") })
	d.exits(82, runPayment+pay)
	d.write("go", "")
	if err := first.Wait(); err != nil {
		t.Fatal(err)
	}
	d.wantIn(d.ok(runPayment+pay), "late")
	d.wantCharges(1)
}

func TestSignalLeavesUnknown(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send SIGTERM")
	}
	for name, c := range map[string]struct {
		trap, exit string
		want       int
	}{
		"dies":                     {"", "0", 143},
		"exits 0":                  {"yes", "0", 82},
		"exits with a listed code": {"yes", "3", 3},
	} {
		t.Run(name, func(t *testing.T) {
			d := newLog(t)
			d.env = append(d.env, "TRAP="+c.trap)
			cmd := d.start(d.command(runPayment + "--failed-exit 3 -- provider await:never exit:" + c.exit))
			d.awaitCharge()
			_ = cmd.Process.Signal(syscall.SIGTERM)
			if code := exitCode(cmd.Wait()); code != c.want {
				t.Errorf("exit code %d, want %d", code, c.want)
			}
			if a := d.only(); a.State != receipt.Unknown || a.Code != "signal" {
				t.Errorf("the action is %s (%s)", a.State, a.Code)
			}
		})
	}
}

func closedPipe(t *testing.T) *os.File {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no EPIPE")
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	_ = r.Close()
	t.Cleanup(func() { _ = w.Close() })
	return w
}

func TestOutputIsRecordedAfterItsReaderLeaves(t *testing.T) {
	d := newLog(t)
	const line = runPayment + "-- provider bytes:300000"
	cmd := d.command(line)
	cmd.Stdout = closedPipe(t)
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	if got := d.ok(line); got != string(noise(300000)) {
		t.Errorf("the replay differs; it has %d bytes", len(got))
	}
	d.wantCharges(1)
}

func TestOutputPastTheLimitKeepsItsDigest(t *testing.T) {
	d := newLog(t)
	line, want := fmt.Sprint(runPayment, "-- provider bytes:", syntax.MaxBody+1), noise(syntax.MaxBody+1)
	if got := d.ok(line); got != string(want) {
		t.Errorf("the output differs; it has %d bytes", len(got))
	}
	stdout, stderr := d.exits(0, line)
	d.wantIn(stderr, fmt.Sprintf("not kept, only the digest %x", sha256.Sum256(want)))
	if stdout != "" {
		t.Errorf("the replay has %d bytes", len(stdout))
	}
}

func TestOutcomeThatCannotBeRecorded(t *testing.T) {
	d := newLog(t)
	cmd := d.command(runPayment + "-- provider await:go")
	cmd.Stderr = d.messages()
	d.start(cmd)
	d.awaitCharge()
	claim := d.only().Claim
	if err := os.Rename(d.path("log"), d.path("away")); err != nil {
		t.Fatal(err)
	}
	d.write("go", "")
	if code := exitCode(cmd.Wait()); code != 125 {
		t.Errorf("exit code %d", code)
	}
	d.wantIn(d.read("stderr"), "settle "+claim+" --status succeeded")
}
