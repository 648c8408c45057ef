package pgtest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// PoolerVariable names the program pgbouncer.
const PoolerVariable = "COUNTERFOIL_PGBOUNCER"

// Pooler starts pgbouncer in transaction mode, for some roles, and returns its address.
// It hands out its few sessions in turn, so each transaction is likely to get another.
func (s *Server) Pooler(t testing.TB, roles ...string) string {
	t.Helper()
	program := os.Getenv(PoolerVariable)
	if program == "" {
		t.Skip(PoolerVariable + " is not set")
	}
	port, err := freePort()
	if err != nil {
		t.Fatal(err)
	}
	var users []byte
	for _, role := range roles {
		users = fmt.Appendf(users, "%q \"\"\n", role)
	}
	base := filepath.Join(s.dir, fmt.Sprint("pooler-", port))
	config := fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = trust
auth_file = %s.users
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
`, s.port, port, base)
	for name, data := range map[string][]byte{base + ".users": users, base + ".ini": config} {
		if err := os.WriteFile(name, data, 0o644); err != nil { //nolint:gosec // pgbouncer may run as another user
			t.Fatal(err)
		}
	}
	cmd := s.command(program, base+".ini")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	address := fmt.Sprint("127.0.0.1:", port)
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
			return address
		} else if time.Now().After(giveUp) {
			t.Fatalf("pgbouncer did not start: %v", err)
		}
	}
}
