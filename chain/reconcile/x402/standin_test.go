package x402_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

// A standIn models the chain, the token, the client and the facilitator. It checks
// no signature. Each block has at most one transaction, which shares its hash.
type standIn struct {
	mu     sync.Mutex
	times  []time.Time
	logs   []evm.Log
	amount int
}

var (
	standInToken = evm.Address{19: 0xab}
	usedTopic    = hash("0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5")
	cancelTopic  = hash("0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81")
	movedTopic   = hash("0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef")
)

func hash(text string) (h evm.Hash) { _ = h.UnmarshalText([]byte(text)); return }

func (s *standIn) fresh(t *testing.T) (string, evm.Address) {
	s.times, s.logs, s.amount = nil, nil, 0
	for age := 5000; age >= 0; age-- {
		s.times = append(s.times, time.Now().Add(-time.Duration(age)*2*time.Second))
	}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	return server.URL, standInToken
}

func (s *standIn) sign(demand object) [2]string {
	offer := demand["accepts"].([]object)[0]
	value, isV1 := offer["maxAmountRequired"]
	out, name := object{"x402Version": 1, "scheme": "exact", "network": offer["network"]}, "X-PAYMENT"
	if !isV1 {
		value, out, name = offer["amount"], object{"x402Version": 2, "accepted": offer}, "PAYMENT-SIGNATURE"
	}
	out["payload"] = object{"signature": "0x01", "authorization": object{"from": key.Address(), "to": offer["payTo"], "value": value,
		"validAfter": "0", "validBefore": fmt.Sprint(time.Now().Unix() + int64(offer["maxTimeoutSeconds"].(int))),
		"nonce": evm.Keccak([]byte(rand.Text()))}}
	return [2]string{name, encode(out)}
}

func (s *standIn) settle(payload json.RawMessage, _ object) object {
	s.mu.Lock()
	spent := s.spent(authorization(payload).Nonce)
	s.mu.Unlock()
	if spent {
		return object{"success": false, "errorReason": "invalid_exact_evm_nonce_already_used"}
	}
	s.batch(payload)
	s.mu.Lock()
	defer s.mu.Unlock()
	return object{"success": true, "transaction": s.logs[len(s.logs)-1].TxHash}
}

func authorization(payload []byte) x402.Authorization {
	var p struct {
		Payload struct{ Authorization x402.Authorization }
	}
	_ = json.Unmarshal(payload, &p)
	return p.Payload.Authorization
}

func (s *standIn) batch(payloads ...json.RawMessage) {
	s.mine(1, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, payload := range payloads {
		a := authorization(payload)
		value, _ := strconv.Atoi(a.Value)
		s.amount += value
		s.emit(nil, usedTopic, x402.Word(a.From), a.Nonce)
		s.emit(big.NewInt(int64(value)).FillBytes(make([]byte, 32)), movedTopic, x402.Word(a.From), x402.Word(a.To))
	}
}

func (s *standIn) cancel(nonce string) {
	s.mine(1, 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emit(nil, cancelTopic, x402.Word(key.Address()), hash(nonce))
}

func (s *standIn) emit(data []byte, topics ...evm.Hash) {
	head := s.block(evm.Latest)
	s.logs = append(s.logs, evm.Log{Address: standInToken, Topics: topics, Data: data, Block: head.Number, TxHash: head.Hash})
}

func (s *standIn) received() int { s.mu.Lock(); defer s.mu.Unlock(); return s.amount }

func (s *standIn) mine(blocks int, after time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, slices.Repeat([]time.Time{s.times[len(s.times)-1].Add(after)}, blocks)...)
}

func (s *standIn) spent(nonce evm.Hash) bool {
	return slices.ContainsFunc(s.logs, func(l evm.Log) bool { return l.Topics[2] == nonce })
}

func (s *standIn) block(at string) evm.Block {
	n := evm.Quantity(len(s.times) - 1)
	if at == evm.Finalized {
		n -= evmtest.Finality
	}
	_ = n.UnmarshalText([]byte(at)) // a tag leaves it as it is
	return evm.Block{Number: n, Hash: evm.Keccak(fmt.Append(nil, n)), Timestamp: evm.Quantity(s.times[n].Unix())}
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call, _ := readCall(r)
	var result any
	switch call.method {
	case "eth_chainId":
		result = evm.Quantity(84532)
	case "eth_getBlockByNumber":
		result = s.block(call.first)
	case "eth_call":
		word := evm.Hash{}
		if s.spent(evm.Hash(call.Data[36:])) {
			word[31] = 1
		}
		result = word
	case "eth_getLogs":
		result = slices.DeleteFunc(append([]evm.Log{}, s.logs...), func(l evm.Log) bool { return l.Block < call.FromBlock || l.Block > call.ToBlock })
	case "eth_getTransactionReceipt":
		logs := slices.DeleteFunc(slices.Clone(s.logs), func(l evm.Log) bool { return l.TxHash.String() != call.first })
		result = object{"blockNumber": logs[0].Block, "blockHash": logs[0].TxHash, "status": "0x1", "logs": logs}
	}
	_ = json.NewEncoder(w).Encode(object{"result": result})
}
