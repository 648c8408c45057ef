package evmtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/provider/evm"
)

// Each runs a test against the stand-in, and against anvil if it is installed.
func Each(t *testing.T, test func(*testing.T, *Node)) {
	t.Run("stand-in", func(t *testing.T) { test(t, StandIn(t)) })
	t.Run("anvil", func(t *testing.T) { test(t, Anvil(t)) })
}

// StandIn returns a model of anvil, for machines without it. It has blocks, nonces
// and snapshots, but checks no signature and runs no code: every transaction is
// from Key, and reverts once any code has been set.
func StandIn(t testing.TB) *Node {
	m := &model{automine: true, balance: "0xde0b6b3a7640000"}
	m.mine()
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	node := newNode(t, server.URL)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.account = node.Key.Address()
	return node
}

type model struct {
	mu                sync.Mutex
	account           evm.Address
	blocks            []block
	waiting           []evm.Transaction
	balance           string
	automine, reverts bool
	made              int // blocks, the dropped ones too
}

type block struct {
	evm.Block
	Transactions []evm.Transaction `json:"transactions"`
	reverted     bool
	nonce        evm.Quantity
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Method string
		Params []any
	}
	_ = json.NewDecoder(r.Body).Decode(&call) // an unread call has no method
	m.mu.Lock()
	defer m.mu.Unlock()
	result := m.answer(call.Method, fmt.Sprint(append(call.Params, "")[0]), fmt.Sprint(append(call.Params, "", "")[1]))
	if err, failed := result.(error); failed {
		_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]any{"code": -32000, "message": err.Error()}})
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"result": result})
}

func (m *model) answer(method, first, second string) any {
	switch method {
	case "eth_chainId":
		return evm.Quantity(ChainID)
	case "eth_getBalance":
		return m.balance
	case "eth_estimateGas":
		return evm.Quantity(23_000)
	case "eth_maxPriorityFeePerGas":
		return evm.Quantity(1e9)
	case "eth_getBlockByNumber":
		return m.block(first)
	case "eth_getTransactionCount":
		if first != m.account.String() {
			return evm.Quantity(0)
		}
		if second == evm.Pending {
			return m.block(evm.Latest).nonce + evm.Quantity(len(m.waiting))
		}
		return m.block(second).nonce
	case "eth_getTransactionByHash", "eth_getTransactionReceipt":
		return m.find(first, method == "eth_getTransactionReceipt")
	case "eth_sendRawTransaction":
		return m.accept(first)
	case "anvil_mine":
		for range quantity(first) {
			m.mine()
		}
	case "evm_setAutomine":
		m.automine = first == "true"
	case "evm_snapshot":
		return evm.Quantity(len(m.blocks))
	case "evm_revert":
		m.blocks = m.blocks[:quantity(first)]
	case "anvil_setCode":
		m.reverts = second != "0x"
	case "anvil_setBalance":
		m.balance = second
	default:
		return errors.New("no such method")
	}
	return true
}

func quantity(text string) (n evm.Quantity) {
	_ = n.UnmarshalText([]byte(text))
	return n
}

func (m *model) block(at string) *block {
	switch n := int(quantity(at)); {
	case at == evm.Latest:
		return &m.blocks[len(m.blocks)-1]
	case at == evm.Finalized:
		return &m.blocks[max(0, len(m.blocks)-1-Finality)]
	case n < len(m.blocks):
		return &m.blocks[n]
	}
	return nil
}

func (m *model) mine() {
	m.made++
	b := block{Transactions: m.waiting, reverted: m.reverts, Block: evm.Block{Number: evm.Quantity(len(m.blocks)),
		Hash: evm.Keccak(fmt.Append(nil, m.made)), Timestamp: evm.Quantity(time.Now().Unix()), BaseFee: (*evm.Wei)(big.NewInt(1e9))}}
	if len(m.blocks) > 0 {
		b.nonce = m.block(evm.Latest).nonce + evm.Quantity(len(m.waiting))
	}
	m.blocks, m.waiting = append(m.blocks, b), nil
}

func (m *model) find(hash string, receipt bool) any {
	named := func(tx evm.Transaction) bool { return tx.Hash.String() == hash }
	for _, b := range m.blocks {
		switch i := slices.IndexFunc(b.Transactions, named); {
		case i >= 0 && receipt:
			status := map[bool]string{false: "0x1", true: "0x0"}[b.reverted]
			return map[string]any{"blockNumber": b.Number, "blockHash": b.Hash, "status": status, "gasUsed": "0x59d8", "effectiveGasPrice": "0x77359400"}
		case i >= 0:
			return b.Transactions[i]
		}
	}
	if i := slices.IndexFunc(m.waiting, named); i >= 0 && !receipt {
		return m.waiting[i]
	}
	return nil
}

// accept lets a transaction replace one that waits.
func (m *model) accept(text string) any {
	var raw evm.Data
	_ = raw.UnmarshalText([]byte(text))
	rest, _ := rlpItem(raw[1:])
	var fields [8][]byte
	for i := range fields {
		fields[i], rest = rlpItem(rest)
	}
	tx := evm.Transaction{Hash: evm.Keccak(raw), From: m.account, Nonce: evm.Quantity(new(big.Int).SetBytes(fields[1]).Uint64()), Input: fields[7]}
	if tx.Nonce != m.block(evm.Latest).nonce {
		return errors.New("wrong nonce")
	}
	if m.waiting = []evm.Transaction{tx}; m.automine {
		m.mine()
	}
	return tx.Hash
}

func rlpItem(data []byte) (content, rest []byte) {
	if data[0] < 0x80 {
		return data[:1], data[1:]
	}
	start, length := 1, int(data[0]&0x3f)
	if length > 55 {
		start += length - 55
		length = int(new(big.Int).SetBytes(data[1:start]).Int64())
	}
	return data[start : start+length], data[start+length:]
}
