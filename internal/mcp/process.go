package mcp

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"
)

// exitWait is what a server gets to exit by itself, and again after SIGTERM.
const exitWait = 2 * time.Second

// A process is a server that we started. Its command is often only a launcher, such
// as sh or npx, so it is ended as a group, with all that it has started.
type process struct {
	*stream
	stdin, stdout *os.File
	cmd           *exec.Cmd
	group         *group

	exited  chan struct{}
	status  error // set before exited is closed
	silent  chan struct{}
	silence func() // closes silent: no process holds stdout any more
	stop    func()
}

// Start runs a server that speaks on stdin and stdout. It does not inherit our
// variables, which may hold the way into the log.
func Start(words []string, stderr io.Writer) (Server, error) {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "COUNTERFOIL_") })
	cmd.Stderr, cmd.WaitDelay = stderr, exitWait
	// The pipes are our own, because Wait would close those of exec with replies unread.
	itsIn, stdin, inErr := os.Pipe()
	stdout, itsOut, outErr := os.Pipe()
	defer func() { _, _ = itsIn.Close(), itsOut.Close() }()
	cmd.Stdin, cmd.Stdout = itsIn, itsOut
	p := &process{stream: newStream(stdout, stdin), stdin: stdin, stdout: stdout, cmd: cmd, exited: make(chan struct{}), silent: make(chan struct{})}
	err := errors.Join(inErr, outErr)
	if err == nil {
		p.group, err = startGroup(cmd)
	}
	if err != nil {
		_, _ = stdin.Close(), stdout.Close()
		return nil, fmt.Errorf("cannot start the server: %w", err)
	}
	p.silence, p.stop = sync.OnceFunc(func() { close(p.silent) }), sync.OnceFunc(p.endGroup)
	go func() {
		p.status = cmd.Wait()
		close(p.exited)
		// A helper that it leaves behind may hold its stdout open, and hide that it has gone.
		waitFor(p.silent)
		p.stop()
	}()
	return p, nil
}

func (p *process) read() ([]*message, error) {
	found, err := p.stream.read()
	if err != nil && !errors.Is(err, errNoMessage) {
		p.silence()
	}
	return found, err
}

func (p *process) endGroup() {
	p.group.terminate()
	waitFor(p.exited, p.silent)
	p.group.kill()
	_ = p.cmd.Process.Kill() // it may have left the group
}

// waitFor waits for all of the events, but no longer than exitWait.
func waitFor(events ...chan struct{}) {
	limit := time.After(exitWait)
	for _, event := range events {
		select {
		case <-event:
		case <-limit:
			return
		}
	}
}

func (p *process) Close() error {
	_ = p.stdin.Close()
	waitFor(p.exited, p.silent)
	p.stop()
	<-p.exited
	_ = p.stdout.Close()
	return p.status
}
