// Package pgtest runs a throwaway PostgreSQL server on the loopback address, for
// tests and benchmarks.
package pgtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Variable names the folder that holds initdb and pg_ctl.
const Variable = "COUNTERFOIL_POSTGRES_BIN"

// A Server is a cluster in a folder of its own, with PostgreSQL's default settings.
type Server struct {
	bin, dir  string
	port      int
	databases atomic.Int32
}

// Start makes and starts a cluster under the folder parent, or the temporary one.
func Start(bin, parent string) (*Server, error) {
	return start(bin, parent, "initdb", "--no-sync", "--auth=trust", "--username=postgres", "--data-checksums")
}

// start has a program make the cluster's files.
func start(bin, parent, program string, args ...string) (s *Server, err error) {
	s = &Server{bin: bin}
	if s.dir, err = os.MkdirTemp(parent, "postgres-"); err != nil {
		return nil, err
	}
	if s.port, err = freePort(); err == nil {
		err = os.Chmod(s.dir, 0o777)
	}
	if err == nil {
		err = s.run(program, args...)
	}
	if err == nil {
		err = s.control("start")
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

// New starts a server for a test, or skips the test.
func New(t testing.TB) *Server {
	t.Helper()
	if os.Getenv(Variable) == "" {
		t.Skip(Variable + " is not set")
	}
	s, err := Start(os.Getenv(Variable), "")
	return keep(t, s, err)
}

// Standby starts a streaming replica for a test.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	standby, err := start(s.bin, "", "pg_basebackup", "--no-sync", "--checkpoint=fast", "--write-recovery-conf", "--dbname", s.URL("postgres", "postgres"))
	return keep(t, standby, err)
}

func keep(t testing.TB, s *Server, err error) *Server {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

func (s *Server) command(words ...string) *exec.Cmd {
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		words = append([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}, words...)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = s.dir
	return cmd
}

func (s *Server) run(program string, args ...string) error {
	cmd := s.command(append([]string{filepath.Join(s.bin, program), "-D", filepath.Join(s.dir, "data")}, args...)...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

func (s *Server) control(args ...string) error {
	options := fmt.Sprintf("-p %d -c listen_addresses=127.0.0.1 -c unix_socket_directories=", s.port)
	return s.run("pg_ctl", append(args, "--wait", "--log", filepath.Join(s.dir, "log"), "--options", options)...)
}

// Crash stops the server with no checkpoint, and starts it again.
func (s *Server) Crash() error { return s.control("restart", "--mode=immediate") }

// Restart stops the server cleanly, and starts it again.
func (s *Server) Restart() error { return s.control("restart", "--mode=fast") }

// Snapshot copies the server's files, and returns a function that puts them back. Each restarts it.
func (s *Server) Snapshot() (putBack func() error, err error) {
	data, saved := filepath.Join(s.dir, "data"), filepath.Join(s.dir, "saved")
	putBack = func() error {
		return cmp.Or(s.control("stop", "--mode=immediate"), os.RemoveAll(data), os.Rename(saved, data), s.control("start"))
	}
	return putBack, cmp.Or(s.control("stop", "--mode=fast"), s.command("cp", "-a", data, saved).Run(), s.control("start"))
}

// Promote makes a standby a primary.
func (s *Server) Promote() error { return s.control("promote") }

// Stop stops the server with no checkpoint and removes its files, if they are still there.
func (s *Server) Stop() error {
	if _, err := os.Stat(s.dir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return errors.Join(s.control("stop", "--mode=immediate"), os.RemoveAll(s.dir))
}

// Address returns the server's host and port.
func (s *Server) Address() string { return fmt.Sprint("127.0.0.1:", s.port) }

// URL returns that of a database, for a role.
func (s *Server) URL(role, database string) string {
	return fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", role, s.Address(), database)
}

// Exec runs SQL as the superuser.
func (s *Server) Exec(database, sql string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, s.URL("postgres", database))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

// Database makes an empty database, and a role of the same name that owns it.
func (s *Server) Database() (name, url string, err error) {
	name = fmt.Sprint("log", s.databases.Add(1))
	err = cmp.Or(s.Exec("postgres", "CREATE ROLE "+name+" LOGIN"), s.Exec("postgres", "CREATE DATABASE "+name+" OWNER "+name))
	return name, s.URL(name, name), err
}
