//go:build torture && linux

package torture

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

// hang is how long a process may live before it counts as stuck.
const hang = 3 * time.Minute

// A guard is a way to reach a log: the library, the command line or HTTP.
type guard interface {
	Claim(context.Context, chain.Intent) (chain.Answer, error)
	Settle(context.Context, string, chain.Outcome) (receipt.Action, error)
}

// A cli runs the real binary on a folder, behind the words of a wrapper if it has one.
type cli struct {
	dir     string
	wrapper []string
	life    time.Duration // if longer than hang
}

// A process is one run of the binary.
type process struct {
	*exec.Cmd
	stderr bytes.Buffer
	wait   func() error
}

func (c cli) command(args ...string) *process {
	words := slices.Concat(c.wrapper, []string{program}, args)
	ctx, cancel := context.WithTimeout(context.Background(), max(hang, c.life))
	p := &process{Cmd: exec.CommandContext(ctx, words[0], words[1:]...)}
	p.Env = []string{"COUNTERFOIL_LOG=" + c.dir, "PATH=" + os.Getenv("PATH")}
	p.Stderr, p.WaitDelay = &p.stderr, hang
	p.wait = sync.OnceValue(func() error {
		defer cancel()
		if err := p.Wait(); err != nil {
			return fmt.Errorf("%w: %.2000s", errors.Join(ctx.Err(), err), &p.stderr)
		}
		return nil
	})
	return p
}

// killed reports, after wait, whether SIGKILL found the process still running.
func (p *process) killed() bool {
	return p.ProcessState.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
}

func (c cli) run(stdin []byte, args ...string) ([]byte, error) {
	var out bytes.Buffer
	p := c.command(args...)
	p.Stdin, p.Stdout = bytes.NewReader(stdin), &out
	if err := p.Start(); err != nil {
		return nil, err
	}
	err := p.wait()
	return out.Bytes(), err
}

func (c cli) Claim(_ context.Context, in chain.Intent) (chain.Answer, error) {
	out, err := c.run(nil, "claim", "--agent", in.Agent, "--type", in.Type, "--scope", in.Scope, "--tagged", "--lease", in.Lease.String(),
		"--amount", in.Payment.Amount, "--currency", in.Payment.Currency, "--payee", in.Payment.Payee)
	answer := readAnswer(out)
	if err == nil && answer.Status != chain.Proceed {
		panic(fmt.Sprintf("claim exited 0 with %q", out))
	}
	return answer, err
}

func (c cli) Settle(_ context.Context, claim string, o chain.Outcome) (receipt.Action, error) {
	args := []string{"settle", claim, "--status", string(o.Status)}
	if o.Result != nil {
		args = append(args, "--result", "/dev/stdin")
	}
	_, err := c.run(o.Result, args...)
	return receipt.Action{}, err
}

func (c cli) Export(_ context.Context, w io.Writer) error {
	out, err := c.run(nil, "export")
	if err == nil {
		_, err = w.Write(out)
	}
	return err
}

func readAnswer(data []byte) chain.Answer {
	var answer chain.Answer
	var body struct{ Result json.RawMessage }
	var compact bytes.Buffer
	if json.Unmarshal(data, &answer) != nil || json.Unmarshal(data, &body) != nil {
		return chain.Answer{}
	}
	if json.Compact(&compact, body.Result) == nil {
		answer.Result = compact.Bytes()
	}
	return answer
}

// A server is `serve --sidecar`. Its client sends nothing twice.
type server struct {
	*process
	stdin  io.Closer
	stdout *os.File

	URL, Token string
	client     *api.Client
}

func (c cli) start(t *testing.T) *server {
	t.Helper()
	return c.launch(t, "serve", "--sidecar")
}

func (c cli) launch(t *testing.T, args ...string) *server {
	t.Helper()
	s := &server{process: c.command(args...)}
	r, w, err := os.Pipe()
	must(t, err)
	s.stdout, s.Stdout = r, w
	s.stdin, err = s.StdinPipe()
	must(t, errors.Join(err, s.Start(), w.Close()))
	t.Cleanup(func() { _, _ = s.stop(), r.Close() })
	return s
}

// ready waits until the server listens, or says why it never will.
func (s *server) ready() error {
	line, err := bufio.NewReader(s.stdout).ReadBytes('\n')
	if err != nil {
		return errors.Join(err, s.wait())
	}
	if err = json.Unmarshal(line, s); err == nil {
		s.client, err = api.NewClient(s.URL, s.Token)
	}
	return err
}

func (c cli) serve(t *testing.T) *server {
	t.Helper()
	s := c.start(t)
	must(t, s.ready())
	return s
}

// dismiss asks the server to stop. It would wait for a connection that has not yet been used.
func (s *server) dismiss() {
	if _ = s.stdin.Close(); s.client != nil {
		s.client.Close()
	}
}

func (s *server) stop() error {
	s.dismiss()
	return s.wait()
}

func (s *server) kill() { _, _ = s.Process.Kill(), s.wait() }

func (s *server) post(ctx context.Context, path string, message any) ([]byte, error) {
	body, err := json.Marshal(message)
	if err != nil {
		return nil, err
	}
	_, reply, err := s.client.Do(ctx, api.Call{Path: path, Body: body, Once: true, Also: http.StatusConflict})
	return reply, err
}

func (s *server) Claim(ctx context.Context, in chain.Intent) (chain.Answer, error) {
	var args json.RawMessage
	if in.Args != nil {
		var err error
		if args, err = json.Marshal(in.Args); err != nil {
			return chain.Answer{}, err
		}
	}
	reply, err := s.post(ctx, "/v1/claims", new(api.Intent(in)).Claim(args))
	answer := readAnswer(reply)
	if err == nil && answer.Status == "" {
		err = fmt.Errorf("no status in %.200q", reply)
	}
	return answer, err
}

func (s *server) Settle(ctx context.Context, claim string, o chain.Outcome) (action receipt.Action, err error) {
	message := map[string]any{"status": o.Status}
	if o.Result != nil {
		message["result"] = json.RawMessage(o.Result)
	}
	reply, err := s.post(ctx, "/v1/claims/"+claim+"/outcome", message)
	if err == nil && bytes.HasPrefix(reply, []byte(`{"error"`)) {
		err = errors.New(string(reply))
	}
	return action, err
}

// crashed reports whether an error shows that a process died or hung, rather than refused.
func crashed(err error) bool {
	return err != nil && (errors.Is(err, context.DeadlineExceeded) ||
		slices.ContainsFunc([]string{"goroutine ", "signal: ", "fatal error"}, func(s string) bool { return strings.Contains(err.Error(), s) }))
}
