package anchor

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/test/evmtest"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// reverting is code that always reverts.
const reverting = "0x60006000fd"

func sender(url string) *EVM {
	return get(NewEVM(url, []byte(evmtest.FundedKey), get(ParseFee(DefaultMaxFee))))
}

func underWay(t *testing.T, l *logtest.Log, node *evmtest.Node) {
	t.Helper()
	if _, err := sender(node.URL).Send(t.Context(), Held(l.Log)); !errors.Is(err, ErrNotFinal) {
		t.Fatalf("got %v, want a transaction under way", err)
	}
}

// finalized sends and mines until there is an anchor.
func finalized(t *testing.T, l *logtest.Log, node *evmtest.Node) receipt.Receipt {
	t.Helper()
	for range 3 {
		r, err := sender(node.URL).Send(t.Context(), Held(l.Log))
		if !errors.Is(err, ErrNotFinal) {
			must(t, err)
			return r
		}
		node.Mine(1 + evmtest.Finality)
	}
	t.Fatal("the transaction never became final")
	return receipt.Receipt{}
}

// wantSent compares the account's transactions, the log's anchors, and its anchoring actions, newest first.
func wantSent(t *testing.T, l *logtest.Log, node *evmtest.Node, transactions, anchors int, actions string) {
	t.Helper()
	var states []string
	for a, err := range l.List(t.Context(), chain.Query{Agent: rules.OwnAgent}) {
		must(t, err)
		states = append(states, strings.TrimSpace(string(a.State)+" "+a.Code))
	}
	l.Verified()
	got := fmt.Sprintf("%d %d %s", get(node.Nonce(t.Context(), node.Key.Address(), evm.Pending)), bytes.Count(export(t, l), []byte(`"kind":"anchor"`)), strings.Join(states, ", "))
	if want := fmt.Sprintf("%d %d %s", transactions, anchors, actions); got != want {
		t.Fatalf("transactions, anchors and actions: got %s, want %s", got, want)
	}
}

func export(t *testing.T, l *logtest.Log) []byte {
	var out bytes.Buffer
	must(t, l.Export(t.Context(), &out))
	return out.Bytes()
}

// relay passes calls to a node, and lets bend change each reply.
func relay(t *testing.T, node *evmtest.Node, bend func(call string, reply []byte) []byte) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := get(io.ReadAll(r.Body))
		resp, err := http.Post(node.URL, "application/json", bytes.NewReader(call))
		if err != nil {
			t.Error(err)
			return
		}
		defer func() { _ = resp.Body.Close() }()
		_, _ = w.Write(bend(string(call), get(io.ReadAll(resp.Body))))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestOnlyAFinalTransactionIsAnAnchor(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l := shop(t, "1")
		get(l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindControl, Control: "require"})) // mandates, of every agent
		before := node.Do("evm_snapshot")
		underWay(t, l, node)
		node.Mine(evmtest.Finality - 1)
		underWay(t, l, node)
		wantSent(t, l, node, 1, 0, "pending")

		node.Do("evm_revert", before) // a reorganisation
		node.Mine(5)
		l.Advance(2 * lease)
		wantSent(t, l, node, 0, 0, "unknown lease_ended")
		r := finalized(t, l, node)
		wantSent(t, l, node, 1, 1, "succeeded")
		tx, c := get(node.Transaction(t.Context(), listedFinding(&r).hash)), get(parseCheckpoint(r.Anchor.Checkpoint))
		if m, _ := parseMark(tx.Input); m != markOf(c.Checkpoint) || c.Size != 4 || r.Anchor.Block != 6 || r.Anchor.ChainID != evmtest.ChainID {
			t.Errorf("%+v is not %+v", r.Anchor, tx)
		}

		if again := finalized(t, l, node); again.Seq != r.Seq {
			t.Error("the log paid to anchor its own anchoring")
		}
		get(l.Append(t.Context(), receipt.Receipt{Kind: receipt.KindControl, Control: "waive"}))
		finalized(t, l, node)
		wantSent(t, l, node, 2, 2, "succeeded, succeeded")
	})
}

// A sender stops at each of its steps in turn: the step is done, and its answer is lost.
func TestACrashSendsNoSecondTransaction(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l := shop(t)
		var left atomic.Int64
		url := relay(t, node, func(_ string, reply []byte) []byte {
			if left.Add(-1) < 0 {
				return nil
			}
			return reply
		})
		access := func(fn func(*chain.Log) error) (err error) {
			if left.Load() >= 0 {
				err = fn(l.Log)
			}
			if left.Add(-1) < 0 {
				return errors.New("stopped")
			}
			return err
		}
		rounds := 0
		for stopped := true; stopped; rounds++ {
			pay(l, fmt.Sprint(rounds))
			left.Store(int64(rounds))
			for err := ErrNotFinal; errors.Is(err, ErrNotFinal); node.Mine(evmtest.Finality) {
				_, err = sender(url).Send(t.Context(), access)
			}
			stopped = left.Load() < 0
			finalized(t, l, node)
			wantSent(t, l, node, rounds+1, rounds+1, strings.Repeat("succeeded, ", rounds)+"succeeded")
		}
		if rounds < 15 {
			t.Errorf("only %d steps were tried", rounds)
		}
	})
}

// These stops fall between two receipts of one step.
func TestACrashBetweenReceipts(t *testing.T) {
	node, l := evmtest.StandIn(t), shop(t, "1")
	scope := fmt.Sprintf("eip155:%d:%s", evmtest.ChainID, node.Key.Address())
	signed := string(get(l.Checkpoint(t.Context())))
	underWay(t, l, node)
	sent := get(node.ByNonce(t.Context(), node.Key.Address(), 0, 1))
	get(record(t.Context(), Held(l.Log), receipt.Anchor{Type: "evm", Target: scope, Checkpoint: signed, TxHash: sent.Hash.String(),
		ChainID: evmtest.ChainID, Block: 1, Account: node.Key.Address().String()}))
	finalized(t, l, node)
	wantSent(t, l, node, 1, 1, "succeeded")

	pay(l, "2")
	l.Expect(chain.Intent{Agent: rules.OwnAgent, Type: rules.AnchorType, Scope: scope, ID: scope + "/1", Args: anchorArgs{signed, 1}}, chain.Proceed)
	underWay(t, l, node)
	wantSent(t, l, node, 1, 1, "pending, succeeded")
	l.Advance(signingTime)
	finalized(t, l, node)
	wantSent(t, l, node, 2, 2, "succeeded, failed not_sent, succeeded")
}

func TestSendersWhoRaceSendOne(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l := shop(t, "1")
		var group sync.WaitGroup
		for i := range 8 {
			group.Go(func() {
				// Each has another cap, and so would sign another transaction.
				e := get(NewEVM(node.URL, []byte(evmtest.FundedKey), big.NewInt(int64(i+1)*1e15)))
				if _, err := e.Send(t.Context(), Held(l.Log)); !errors.Is(err, ErrNotFinal) {
					t.Error(err)
				}
			})
		}
		group.Wait()
		finalized(t, l, node)
		wantSent(t, l, node, 1, 1, "succeeded")
	})
}

func TestARevertedTransactionIsRefused(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l := shop(t, "1")
		node.Do("evm_setAutomine", false)
		underWay(t, l, node)
		node.Do("anvil_setCode", node.Key.Address(), reverting)
		node.Mine(1 + evmtest.Finality)
		_, err := sender(node.URL).Send(t.Context(), Held(l.Log))
		wantError(t, err, "was reverted")
		wantSent(t, l, node, 1, 0, "failed reverted")
		node.Do("anvil_setCode", node.Key.Address(), "0x")
		finalized(t, l, node)
		wantSent(t, l, node, 2, 1, "succeeded, failed reverted")
	})
}

func TestANonceThatSomethingElseUsed(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l, account := shop(t, "1"), node.Key.Address()
		node.Do("evm_setAutomine", false)
		node.Send(&account, nil)
		refused(t, l, sender(node.URL), "that the log does not know")
		node.Mine(1)
		underWay(t, l, node)
		node.Send(&account, nil)
		node.Mine(1 + evmtest.Finality)
		_, err := sender(node.URL).Send(t.Context(), Held(l.Log))
		wantError(t, err, "something else used its nonce")
		wantSent(t, l, node, 2, 0, "failed replaced")
	})
}

func TestANodeThatLostTheReceiptEndsNothing(t *testing.T) {
	node, l := evmtest.StandIn(t), shop(t, "1")
	underWay(t, l, node)
	node.Mine(evmtest.Finality)
	forgetful := relay(t, node, func(call string, reply []byte) []byte {
		if strings.Contains(call, "Receipt") {
			return []byte(`{"result":null}`)
		}
		return reply
	})
	refused(t, l, sender(forgetful), "try another node")
	wantSent(t, l, node, 1, 0, "pending")
}

func TestTheFeeIsCapped(t *testing.T) {
	evmtest.Each(t, func(t *testing.T, node *evmtest.Node) {
		l := shop(t, "1")
		refused(t, l, get(NewEVM(node.URL, []byte(evmtest.FundedKey), get(ParseFee(".000001")))), "past the cap of 0.000001;")
		draft := get(sender(node.URL).draft(t.Context(), evmtest.ChainID, 0, mark{size: 1}))
		if most := new(big.Int).Mul(draft.FeeCap, big.NewInt(int64(draft.Gas))); most.Cmp(big.NewInt(1e15)) > 0 {
			t.Errorf("the transaction may cost %s", most)
		}
		node.Do("anvil_setBalance", node.Key.Address(), "0x0")
		refused(t, l, sender(node.URL), "holds 0, and must hold the fee cap of 0.001")
	})
	for _, text := range []string{"", "0", ".", "-1", "1e3", "0,001", "1 ETH", "0.0000000000000000001"} {
		if wei, err := ParseFee(text); err == nil {
			t.Errorf("%q is %s wei", text, wei)
		}
	}
}
