package simulation

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

// A site is the real program, a log in a folder, and a provider on loopback.
type site struct {
	t            *testing.T
	program, dir string
	upstream     string
	mu           sync.Mutex
	running      [2]*exec.Cmd
	urls         [2]string
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(s.program, args...)
	cmd.Env = []string{"COUNTERFOIL_LOG=" + s.dir, "STRIPE_API_KEY=" + stripetest.Key, "HOME=" + filepath.Dir(s.dir)}
	return cmd
}

func (s *site) run(args ...string) string {
	out, err := s.command(args...).Output()
	must(s.t, err)
	return strings.TrimSpace(string(out))
}

// restart kills a gateway, if it runs, and starts another in its place.
func (s *site) restart(i int) {
	s.kill(i)
	cmd := s.command("gateway", "stripe", "--listen", "127.0.0.1:0", "--upstream", s.upstream, "--id", "metadata.order_id")
	stdout, err := cmd.StdoutPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	s.running[i] = cmd
	var ready struct{ URL string }
	line, _ := bufio.NewReader(stdout).ReadBytes('\n')
	must(s.t, json.Unmarshal(line, &ready))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.urls[i] = ready.URL
}

func (s *site) kill(i int) {
	if cmd := s.running[i]; cmd != nil {
		_, _ = cmd.Process.Kill(), cmd.Wait()
	}
}

// pay asks either gateway until the order is paid.
func (s *site) pay(ctx context.Context, o *order, secret string, dice *rand.Rand) {
	for ctx.Err() == nil {
		s.mu.Lock()
		url := s.urls[dice.IntN(2)]
		s.mu.Unlock()
		if reply, err := http.DefaultTransport.RoundTrip(o.request(ctx, url, secret, 0, sdkKey(dice))); err == nil {
			body, _ := io.ReadAll(reply.Body)
			if _ = reply.Body.Close(); o.hear(reply.StatusCode, body) {
				return
			}
		}
		time.Sleep(100 * time.Millisecond)
	}
	s.t.Errorf("%s was never given its success", o.name)
}

// Two real gateways share a folder. One is killed just before or just after a request
// takes effect, while others are at whatever step they have reached.
func TestKillingTheRealProgram(t *testing.T) {
	s := &site{t: t, program: filepath.Join(t.TempDir(), "counterfoil.exe"), dir: filepath.Join(t.TempDir(), "log")}
	build := exec.Command("go", "build", "-o", s.program, "../../../cmd/counterfoil")
	build.Stderr = os.Stderr
	must(t, build.Run())
	provider, arrived := stripetest.New(t, time.Now), make(chan bool)
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		select {
		case takesEffect := <-arrived:
			if takesEffect {
				provider.ServeHTTP(httptest.NewRecorder(), r)
			}
			time.Sleep(50 * time.Millisecond)
			panic(http.ErrAbortHandler)
		default:
			provider.ServeHTTP(w, r)
		}
	}))
	defer slow.Close()
	s.upstream = slow.URL
	s.run("init")
	secret := s.run("token", "create", agent, "--role", "agent")
	defer func() { s.kill(0); s.kill(1) }()
	s.restart(0)
	s.restart(1)

	dice := rand.New(rand.NewPCG(*seed, 5))
	orders := newOrders(dice, provider, 8**kills)
	before := len(provider.Objects)
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute) // within the lease
	defer cancel()
	var agents sync.WaitGroup
	for round := range *kills {
		for _, o := range orders[8*round:][:8] {
			own := rand.New(rand.NewPCG(dice.Uint64(), 6))
			agents.Go(func() { s.pay(ctx, o, secret, own) })
		}
		select {
		case arrived <- round%2 == 0:
		case <-time.After(time.Second):
		}
		s.restart(dice.IntN(2))
	}
	agents.Wait()

	books := auditBooks(provider, before, orders)
	t.Logf("seed %d\n%7d  kills\n%7d  orders\n%7d  paid\n%7d  double payments", *seed, *kills, len(orders), books.paid, books.twice)
	if books.paid != len(orders) || books.twice > 0 || len(books.dropped) > 0 {
		t.Errorf("the books say %+v", books)
	}
	export := filepath.Join(t.TempDir(), "log.jsonl")
	s.run("export", "--output", export)
	s.run("verify", export, "--key", s.run("key"))
}
