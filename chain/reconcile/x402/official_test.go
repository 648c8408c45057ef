package x402_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

// official is anvil, with the official client and facilitator. One serves every test.
type official struct {
	node *evmtest.Node
	mu   sync.Mutex
	in   *json.Encoder
	out  *json.Decoder
	t    *testing.T
}

func startOfficial(t *testing.T) *official {
	modules := os.Getenv("COUNTERFOIL_X402_MODULES")
	if modules == "" {
		t.Skip("COUNTERFOIL_X402_MODULES is not set")
	}
	node := evmtest.Anvil(t, "--chain-id", "84532")
	cmd := exec.Command("node", "testdata/official.cjs", node.URL, evmtest.FundedKey)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), "NODE_PATH="+modules), os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return &official{node: node, in: json.NewEncoder(in), out: json.NewDecoder(out), t: t}
}

func (o *official) call(result any, line ...any) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.in.Encode(line); err != nil || o.out.Decode(&result) != nil {
		o.t.Errorf("the official packages failed at %s", line[0])
	}
}

// fresh returns a new token. The facilitator reads the real clock, so the chain
// goes back to it after each test.
func (o *official) fresh(t *testing.T) (url string, token evm.Address) {
	o.call(&token, "deploy")
	snapshot := o.node.Do("evm_snapshot")
	t.Cleanup(func() {
		o.node.Do("evm_revert", snapshot)
		o.node.Do("evm_setTime", time.Now().Unix())
	})
	return o.node.URL, token
}

func (o *official) sign(demand object) (header [2]string) { o.call(&header, "sign", demand); return }
func (o *official) batch(payloads ...json.RawMessage)     { o.call(nil, "batch", payloads) }
func (o *official) cancel(nonce string)                   { o.call(nil, "cancel", nonce) }
func (o *official) received() (n int)                     { o.call(&n, "balance", payee); return }

func (o *official) settle(payload json.RawMessage, offer object) (settlement object) {
	o.call(&settlement, "settle", payload, offer)
	return settlement
}

func (o *official) mine(blocks int, after time.Duration) {
	o.node.Do("evm_increaseTime", int(after.Seconds()))
	o.node.Mine(blocks)
}
