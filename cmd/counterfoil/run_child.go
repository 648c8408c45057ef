package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/text"
	"github.com/counterfoil/counterfoil/receipt"
)

// lingerTime is how long stdout may stay open after the command has exited. Then we
// say that we are waiting or, if a signal has come, stop waiting.
const lingerTime = 2 * time.Second

// A child is the command that run guards.
type child struct {
	words []string
	stdin []byte                 // nil without --stdin
	exits map[int]receipt.Status // from --failed-exit and --declined-exit

	stops     chan os.Signal
	stoppedBy os.Signal // the last signal that came while it ran
	stdout    relay
}

// run runs the command under an authorization, and returns its outcome and our exit code.
func (ch *child) run(c *cli.Context, answer chain.Answer) (chain.Outcome, int) {
	notStarted := func(code int, why any) (chain.Outcome, int) {
		return chain.Outcome{Status: receipt.Failed, Code: "not_started", Reason: fmt.Sprint("the command did not start: ", why)}, code
	}
	if len(ch.stops) > 0 {
		s := <-ch.stops
		return notStarted(signalCode(s), s)
	}
	if !time.Now().Before(answer.Expires) {
		return notStarted(exitRunFault, "its --lease had already ended")
	}
	if ch.isLaxCurl() {
		tell(c, "warning: without --fail, curl exits 0 on an HTTP error, which is then recorded as a success")
	}
	cmd := ch.command(answer)
	drained, err := ch.start(cmd)
	if err != nil {
		return notStarted(exitCannotStart, err)
	}
	defer time.AfterFunc(time.Until(answer.Expires), func() {
		tell(c, "warning: the lease has ended and the command still runs; until it ends, a retry is told UNKNOWN")
	}).Stop()
	ch.wait(cmd)
	ch.drain(c, drained)
	if inputWaits() {
		tell(c, "warning: the command does not get stdin, nor is it part of the action; give --stdin, or redirect it from %s", os.DevNull)
	}
	o, code := ch.judge(cmd.ProcessState)
	ch.stdout.addTo(&o)
	return o, code
}

var curlFailFlag = text.Pattern(`^(--fail(-with-body)?$|-[a-zA-Z#]*f)`)

// isLaxCurl reports whether the command is curl without --fail. It may be wrong,
// since curl also reads flags from files, so it leads only to a warning.
func (ch *child) isLaxCurl() bool {
	return strings.TrimSuffix(filepath.Base(ch.words[0]), ".exe") == "curl" && !slices.ContainsFunc(ch.words, curlFailFlag().MatchString)
}

func (ch *child) command(answer chain.Answer) *exec.Cmd {
	cmd := exec.Command(ch.words[0])
	for _, word := range ch.words[1:] {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(word, "{idempotency_key}", answer.IdempotencyKey))
	}
	cmd.Env = append(os.Environ(), "COUNTERFOIL_ACTION_REF="+answer.Ref, "COUNTERFOIL_IDEMPOTENCY_KEY="+answer.IdempotencyKey,
		"COUNTERFOIL_FIRST_KEY="+answer.FirstKey, "COUNTERFOIL_AMOUNT="+answer.Amount)
	cmd.Stderr = os.Stderr
	if ch.stdin != nil {
		cmd.Stdin = bytes.NewReader(ch.stdin)
		cmd.WaitDelay = lingerTime // a background process may hold stdin open and never read it
	}
	return cmd
}

// start starts the command. The channel is closed at the end of its output. We
// make the pipe ourselves, so that Wait returns even while stdout is still open.
func (ch *child) start(cmd *exec.Cmd) (<-chan struct{}, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }()
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&ch.stdout, r)
		_ = r.Close()
	}()
	cmd.Stdout = w
	return drained, cmd.Start()
}

// wait passes signals on until the command ends.
func (ch *child) wait(cmd *exec.Cmd) {
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState says how it ended
	}()
	for {
		select {
		case ch.stoppedBy = <-ch.stops:
			_ = cmd.Process.Signal(ch.stoppedBy)
		case <-ended:
			return
		}
	}
}

// drain waits for the end of the output, as a shell's $(...) does, unless we are
// being stopped. A terminal signals us and the command at once, so a signal that
// is seen only now may still be what ended it.
func (ch *child) drain(c *cli.Context, drained <-chan struct{}) {
	linger := time.NewTimer(lingerTime)
	defer linger.Stop()
	for {
		select {
		case ch.stoppedBy = <-ch.stops:
			linger.Reset(lingerTime)
		case <-linger.C:
			if ch.stoppedBy != nil {
				return
			}
			tell(c, "the command has ended, but its stdout is still open or unread; waiting for the rest")
		case <-drained:
			if len(ch.stops) > 0 {
				ch.stoppedBy = <-ch.stops
			}
			return
		}
	}
}

// judge returns the outcome and our exit code. After a signal the outcome is unknown:
// an interrupted command may exit with any code, whatever it had sent by then.
func (ch *child) judge(state *os.ProcessState) (chain.Outcome, int) {
	o := chain.Outcome{Status: receipt.Unknown, Code: "signal"}
	if state == nil {
		o.Code, o.Reason = "lost", "the command could not be waited for"
		return o, exitRunFault
	}
	code := state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		o.Reason = fmt.Sprintf("the command was ended by a signal (%v)", status.Signal())
		return o, signalCode(status.Signal())
	}
	if ch.stoppedBy != nil {
		o.Reason = fmt.Sprintf("the command exited with code %d after a signal (%v)", code, ch.stoppedBy)
		if code == 0 { // the caller would take 0 for a success
			code = answerCodes[chain.Unknown]
		}
		return o, code
	}
	if code == 0 {
		return chain.Outcome{Status: receipt.Succeeded}, 0
	}
	if status, definite := ch.exits[code]; definite {
		o.Status = status
	}
	o.Code, o.Reason = fmt.Sprint("exit_", code), fmt.Sprint("the command exited with code ", code)
	return o, code
}

// A relay records output and passes it to stdout. It never fails, so that the
// command is not cut off in the middle of its action when our reader goes away.
type relay struct {
	mu     sync.Mutex // never held while stdout blocks
	result result
	err    error
}

func (r *relay) Write(p []byte) (int, error) {
	r.mu.Lock()
	_, _ = r.result.Write(p)
	err := r.err
	r.mu.Unlock()
	if err == nil && len(p) > 0 {
		_, err = os.Stdout.Write(p)
		r.mu.Lock()
		r.err = err
		r.mu.Unlock()
	}
	return len(p), nil
}

func (r *relay) addTo(o *chain.Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.addTo(o)
}

// exit ends run with code, unless that would hide output that was lost. A broken
// pipe is no loss: a reader such as head chose to stop.
func (r *relay) exit(code int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if code == 0 && r.err != nil && !errors.Is(r.err, syscall.EPIPE) {
		return fmt.Errorf("the action is done and recorded, but its output could not be written: %w", r.err)
	}
	return shell.Exit(code, nil)
}

// surviveBrokenPipe makes a write to a closed stdout an error instead of the
// end of the program. Unlike signal.Ignore, it is not inherited.
func surviveBrokenPipe() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// stopSignals returns the signals that would end the program. One that our parent
// had us ignore, as nohup does, stays ignored. Go never inherits that for SIGTERM,
// so the list is not empty, which package signal would take for all signals.
func stopSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}, signal.Ignored)
}

// signalCode is the exit code by which a shell reports death by a signal.
func signalCode(s os.Signal) int {
	number, _ := s.(syscall.Signal)
	return 128 + int(number)
}
