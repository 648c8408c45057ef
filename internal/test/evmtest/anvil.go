// Package evmtest gives tests an EVM node on the loopback interface.
package evmtest

import (
	"bufio"
	"errors"
	"io"
	"math/big"
	"os/exec"
	"strings"
	"testing"

	"github.com/counterfoil/counterfoil/internal/provider/evm"
)

const (
	// ChainID is the chain of every test node.
	ChainID = 31337
	// Finality is how many blocks the finalized one trails the latest.
	Finality = 2
	// FundedKey is the first of anvil's well-known development keys.
	FundedKey = "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"
)

// A Node mines a block for each transaction. Its helpers fail the test on a surprise.
type Node struct {
	*evm.Client
	URL string
	Key *evm.Key // FundedKey

	t testing.TB
}

// Anvil starts Foundry's anvil, with any further flags, or skips the test.
func Anvil(t testing.TB, flags ...string) *Node {
	t.Helper()
	if _, err := exec.LookPath("anvil"); err != nil {
		t.Skip("anvil is not installed")
	}
	cmd := exec.Command("anvil", append([]string{"--host", "127.0.0.1", "--port", "0", "--slots-in-an-epoch", "1"}, flags...)...)
	cmd.Env = append(cmd.Environ(), "HOME="+t.TempDir(), "NO_COLOR=1")
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if address, ok := strings.CutPrefix(lines.Text(), "Listening on "); ok {
			go func() { _, _ = io.Copy(io.Discard, out) }()
			return newNode(t, "http://"+address)
		}
	}
	t.Fatal("anvil ended before it listened")
	return nil
}

func newNode(t testing.TB, url string) *Node {
	client, err := evm.NewClient(url)
	must(t, err)
	key, err := evm.ParseKey([]byte(FundedKey))
	must(t, err)
	return &Node{Client: client, URL: url, Key: key, t: t}
}

// Do calls a method, such as evm_snapshot, and returns its result.
func (n *Node) Do(method string, params ...any) (result any) {
	n.t.Helper()
	if err := n.Call(n.t.Context(), &result, method, params...); !errors.Is(err, evm.ErrNotFound) {
		must(n.t, err)
	}
	return result
}

// Mine adds blocks. Mine(Finality) makes final all that was mined before.
func (n *Node) Mine(blocks int) { n.t.Helper(); n.Do("anvil_mine", evm.Quantity(blocks)) }

// Send signs and sends a transaction from Key, with the next nonce that no block
// has used. If to is nil it makes a contract.
func (n *Node) Send(to *evm.Address, input []byte) evm.Hash {
	n.t.Helper()
	nonce, err := n.Nonce(n.t.Context(), n.Key.Address(), evm.Latest)
	must(n.t, err)
	raw := n.Key.SignTransaction(evm.Draft{ChainID: ChainID, Nonce: nonce, Gas: 5_000_000,
		Tip: big.NewInt(1e10), FeeCap: big.NewInt(1e12), To: to, Input: input})
	n.Do("eth_sendRawTransaction", raw)
	return evm.Keccak(raw)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
