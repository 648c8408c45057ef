//go:build torture && linux

package torture

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/receipt"
)

// These are the things that people, and their other programs, do to a running service.

// withTokens starts serve with the token file in the log's folder, and calls it as the agent bot.
func (c cli) withTokens(t *testing.T) *server {
	t.Helper()
	secret, err := c.run(nil, "token", "create", "bot", "--role", "agent")
	must(t, err)
	s := c.launch(t, "serve", "--listen", "127.0.0.1:0", "--log-level", "error")
	s.Token = strings.TrimSpace(string(secret))
	must(t, s.ready())
	t.Cleanup(func() { _ = s.terminate() })
	return s
}

func (s *server) terminate() error {
	s.dismiss()
	_ = s.Process.Signal(syscall.SIGTERM)
	return s.wait()
}

func (s *server) health(t *testing.T) int {
	reply, err := http.Get(s.URL + "/health")
	must(t, err)
	must(t, reply.Body.Close())
	return reply.StatusCode
}

// status returns a number from the process's status file, in MiB.
func (s *server) status(t *testing.T, name string) (n int) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	must(t, err)
	_, rest, _ := strings.Cut(string(text), name+":")
	must(t, second(fmt.Sscan(rest, &n)))
	return n >> 10
}

func TestLinkIsPointedAtAnotherLog(t *testing.T) {
	first, l := newLog(t)
	other, others := newLog(t)
	must(t, others.load(other, dice(t), 1, 2)())
	link := cli{dir: filepath.Join(t.TempDir(), "link")}
	must(t, os.Symlink(first.dir, link.dir))
	s := link.withTokens(t)
	must(t, l.load(s, dice(t), 4, 5)())
	must(t, errors.Join(os.Remove(link.dir), os.Symlink(other.dir, link.dir)))
	must(t, cmp.Or(l.load(s, dice(t), 4, 5)(), s.terminate()))
	l.audit(t, first.dir)
	others.audit(t, other.dir)
}

func TestOldCopyIsPutBack(t *testing.T) {
	for _, how := range []string{"moved", "removed"} {
		c, l := newLog(t)
		old := copyFolder(t, c.dir)
		s := c.serve(t)
		must(t, l.load(s, dice(t), 4, 5)())
		if how == "moved" {
			must(t, os.Rename(c.dir, c.dir+"-aside"))
		}
		must(t, errors.Join(os.RemoveAll(c.dir), os.Rename(old, c.dir)))
		if answer, _ := l.claim(s, l.fresh()); answer.Status != "" || s.health(t) != http.StatusServiceUnavailable {
			t.Errorf("%s: the service says %q, and its health is %d", how, answer.Status, s.health(t))
		}
		if must(t, s.stop()); how == "moved" {
			l.audit(t, c.dir+"-aside")
		}
		must(t, second(c.run(nil, "check")))
	}
}

func TestRootDoesNotLockTheOwnerOut(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	root, l := newLog(t)
	for _, dir := range []string{filepath.Dir(program), filepath.Dir(root.dir), filepath.Dir(filepath.Dir(root.dir))} {
		must(t, os.Chmod(dir, 0o755))
	}
	must(t, filepath.WalkDir(root.dir, func(path string, _ fs.DirEntry, err error) error { return cmp.Or(err, os.Chown(path, 65534, 65534)) }))
	owner := cli{dir: root.dir, wrapper: []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}}
	for _, args := range [][]string{{"status"}, {"check", "--repair"}, {"token", "create", "a", "--role", "agent"}} {
		refused(t, second(root.run(nil, args...)), "sudo -u ")
	}
	s := owner.withTokens(t)
	must(t, second(root.run(nil, "token", "create", "ops", "--role", "operator")))
	must(t, second(root.run(nil, "key", "rotate")))
	must(t, cmp.Or(l.load(s, dice(t), 2, 2)(), s.terminate(), second(l.claim(owner, l.fresh()))))
	must(t, second(l.compare(owner)))
}

func TestIdleConnectionsLeaveTheStoreItsFiles(t *testing.T) {
	c, l := newLog(t)
	c.wrapper = []string{"prlimit", "--nofile=256"}
	s := c.withTokens(t)
	must(t, l.load(s, dice(t), 1, 1)())
	for _, at := range [][2]string{{"tcp", strings.TrimPrefix(s.URL, "http://")}, {"unix", filepath.Join(c.dir, "socket")}} {
		for i := range 276 {
			conn, err := net.Dial(at[0], at[1])
			must(t, err)
			defer func() { _ = conn.Close() }()
			if i%2 == 0 && at[0] == "tcp" { // after a reply, a connection may idle for longer
				must(t, second(fmt.Fprint(conn, "GET /health HTTP/1.1\r\nHost: x\r\n\r\n")))
				must(t, second(bufio.NewReader(conn).ReadString('\n')))
			}
		}
	}
	for range 10 {
		scope := l.fresh() + "07" // whose result needs a file
		answer, err := l.claim(s, scope)
		must(t, cmp.Or(err, l.settle(s, scope, answer.Claim, receipt.Succeeded)))
	}
	must(t, cmp.Or(l.load(cli{dir: c.dir}, dice(t), 1, 2)(), s.terminate()))
	l.audit(t, c.dir)
}

func TestRetriesOfALargeResultStayWithinMemory(t *testing.T) {
	c, _ := newLog(t)
	in, result := order("large"), bytes.Repeat([]byte{0xff}, bodyLimit)
	answer, err := c.Claim(t.Context(), in)
	must(t, err)
	must(t, second(c.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: result})))
	holder := c.withTokens(t)
	guest := cli{dir: c.dir}.serve(t)
	const claim = `{"agent_id":"bot","action_type":"payment.send","scope":"large","tagged":true,"payment":{"amount":"100","currency":"USD","payee":"acme"}}`
	storm := func(s *server, retries int) {
		var callers sync.WaitGroup
		for range retries {
			callers.Go(func() {
				request, _ := http.NewRequest(http.MethodPost, s.URL+"/v1/claims", strings.NewReader(claim))
				request.Header.Set("Authorization", "Bearer "+s.Token)
				reply, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Error(err)
					return
				}
				defer func() { _ = reply.Body.Close() }()
				if n, err := io.Copy(io.Discard, reply.Body); err != nil || n < bodyLimit {
					t.Errorf("a reply of %d bytes, with status %d: %v", n, reply.StatusCode, err)
				}
			})
		}
		callers.Wait()
	}
	storm(holder, 60)
	storm(guest, length(20, 60))
	for name, s := range map[string]*server{"the holder": holder, "a service that is its guest": guest} {
		peak := s.status(t, "VmHWM")
		if t.Logf("%s: %d MiB at most", name, peak); peak >= 600 {
			t.Fail()
		}
	}
}

func TestLargeRequestsOfManyTokensStayWithinMemory(t *testing.T) {
	c, _ := newLog(t)
	s := c.withTokens(t)
	var callers sync.WaitGroup
	for i := range 5 {
		secret, err := c.run(nil, "token", "create", fmt.Sprint("agent", i), "--role", "agent")
		must(t, err)
		log, err := chain.Open(t.Context(), s.URL, &chain.Options{Token: string(secret)})
		must(t, err)
		defer func() { must(t, log.Close()) }()
		for j := range 2 {
			callers.Go(func() {
				answer, err := log.Claim(t.Context(), chain.Intent{Agent: fmt.Sprint("agent", i), Type: "t", Scope: fmt.Sprint(j)})
				if err == nil {
					_, err = log.Settle(t.Context(), answer.Claim, chain.Outcome{Status: receipt.Succeeded, Result: make([]byte, bodyLimit)})
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
	callers.Wait()
	peak := s.status(t, "VmHWM")
	if t.Logf("%d MiB at most", peak); peak >= 600 {
		t.Fail()
	}
}
