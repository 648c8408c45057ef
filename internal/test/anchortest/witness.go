// Package anchortest gives tests witnesses and time-stamp authorities on the
// loopback interface: the real programs where they are installed, and stand-ins.
package anchortest

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	cosig "github.com/transparency-dev/formats/note"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/mod/sumdb/note"

	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// A Witness follows one log.
type Witness struct{ URL, Key string }

// A NewWitness starts a witness of the log with that verifier key.
type NewWitness func(t testing.TB, logKey string) Witness

// EachWitness runs a test against the stand-in, and against litewitness if it is installed.
func EachWitness(t *testing.T, test func(*testing.T, NewWitness)) {
	t.Run("stand-in", func(t *testing.T) { test(t, StandInWitness) })
	t.Run("litewitness", func(t *testing.T) { test(t, Litewitness) })
}

// StandInWitness follows version 1.0.0 of the protocol.
func StandInWitness(t testing.TB, logKey string) Witness {
	private, public, err := note.GenerateKey(rand.Reader, "witness.example")
	must(t, err)
	w := new(standIn)
	w.signer, err = cosig.NewSignerForCosignatureV1(private)
	must(t, err)
	w.log, err = note.NewVerifier(strings.TrimSpace(logKey))
	must(t, err)
	public, err = cosig.VKeyToCosignatureV1(public)
	must(t, err)
	server := httptest.NewServer(w)
	t.Cleanup(server.Close)
	return Witness{server.URL, public}
}

type standIn struct {
	signer note.Signer
	log    note.Verifier
	mu     sync.Mutex
	seen   wire.Checkpoint
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	head, signed, _ := strings.Cut(string(body), "\n\n")
	lines := strings.Split(head, "\n")
	var hashes [][]byte
	for _, line := range lines[1:] {
		hash, _ := base64.StdEncoding.DecodeString(line)
		hashes = append(hashes, hash)
	}
	c, _ := wire.ParseCheckpoint([]byte(signed))
	switch n, err := note.Open([]byte(signed), note.VerifierList(s.log)); {
	case err != nil || !strings.HasSuffix(r.URL.Path, "/add-checkpoint"):
		w.WriteHeader(http.StatusForbidden)
	case lines[0] != fmt.Sprint("old ", s.seen.Size) || c.Size == s.seen.Size && c != s.seen:
		http.Error(w, strconv.FormatInt(s.seen.Size, 10), http.StatusConflict)
	case proof.VerifyConsistency(rfc6962.DefaultHasher, uint64(s.seen.Size), uint64(c.Size), hashes, s.seen.Root[:], c.Root[:]) != nil:
		w.WriteHeader(http.StatusUnprocessableEntity)
	default:
		s.seen = c
		cosigned, _ := note.Sign(&note.Note{Text: n.Text}, s.signer)
		_, _ = w.Write(cosigned[len(n.Text)+1:])
	}
}

// Litewitness starts the real program, with a key agent of its own, or skips the test.
func Litewitness(t testing.TB, logKey string) Witness {
	installed(t, "litewitness")
	dir, err := os.MkdirTemp("", "witness") // short enough for a socket's path
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	origin, _, _ := strings.Cut(logKey, "+")
	run(t, dir, "witnessctl", "add-log", "-db", "db", "-origin", origin)
	run(t, dir, "witnessctl", "add-key", "-db", "db", "-origin", origin, "-key", strings.TrimSpace(logKey))
	socket := filepath.Join(dir, "agent")
	fingerprint := startAgent(t, socket)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	address := free.Addr().String()
	must(t, free.Close())

	cmd := exec.Command("litewitness", "-name", "witness.example", "-db", "db", "-ssh-agent", socket, "-key", fingerprint, "-listen", address)
	cmd.Dir = dir
	messages, err := cmd.StderrPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	w := Witness{URL: "http://" + address}
	for lines := bufio.NewScanner(messages); w.Key == "" && lines.Scan(); {
		w.Key = regexp.MustCompile(`witness\.example\+[^\s"]+`).FindString(lines.Text())
	}
	go func() { _, _ = io.Copy(io.Discard, messages) }()
	for giveUp := time.Now().Add(time.Minute); w.Key != "" && time.Now().Before(giveUp); time.Sleep(5 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			must(t, conn.Close())
			return w
		}
	}
	t.Fatal("litewitness did not start")
	return w
}

func startAgent(t testing.TB, socket string) (fingerprint string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	ring := agent.NewKeyring()
	must(t, ring.Add(agent.AddedKey{PrivateKey: private}))
	listener, err := net.Listen("unix", socket)
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = agent.ServeAgent(ring, conn), conn.Close() }()
		}
	}()
	key, err := ssh.NewPublicKey(public)
	must(t, err)
	return ssh.FingerprintSHA256(key)
}

func installed(t testing.TB, program string) {
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

func run(t testing.TB, dir, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s %s: %v\n%s", program, args, err, out)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
