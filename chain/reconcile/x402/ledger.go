package x402

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/provider/x402"
	"github.com/counterfoil/counterfoil/receipt"
)

// What can have become of a payment.
const (
	unused   = "unused"
	used     = "used"
	canceled = "canceled"
	expired  = "expired"
)

const (
	// firstSpan is how many blocks to ask for at once, until a node refuses.
	firstSpan = 10_000
	// maxPages bounds the requests for one payment's log.
	maxPages = 2_000
)

var (
	usedTopic     = evm.Keccak([]byte("AuthorizationUsed(address,bytes32)"))
	canceledTopic = evm.Keccak([]byte("AuthorizationCanceled(address,bytes32)"))
	transferTopic = evm.Keccak([]byte("Transfer(address,address,uint256)"))
	stateMethod   = evm.Keccak([]byte("authorizationState(address,bytes32)"))
)

// A ledger is one chain, up to the block that was its latest when it was opened.
type ledger struct {
	node        *evm.Client
	final, head evm.Block
	span        evm.Quantity
	times       map[evm.Quantity]time.Time
}

func openLedger(ctx context.Context, node *evm.Client) (chain int64, l *ledger, err error) {
	l = &ledger{node: node, span: firstSpan, times: map[evm.Quantity]time.Time{}}
	if chain, err = node.ChainID(ctx); err != nil {
		return 0, nil, err
	}
	if l.final, err = node.Block(ctx, evm.Finalized); err != nil {
		return 0, nil, err
	}
	if l.head, err = node.Block(ctx, evm.Latest); err == nil && l.head.Number < l.final.Number {
		err = errors.New("the node's latest block is older than its finalized one")
	}
	return chain, l, err
}

// fate says what became of a payment that was not sent before since. It is Pending
// until no reorganisation can let it settle.
func (l *ledger) fate(ctx context.Context, p *x402.Payload, since time.Time) (reconcile.Record, error) {
	r := reconcile.Record{ID: p.ID(), State: receipt.Pending, ProviderStatus: unused}
	spent, err := l.spent(ctx, p)
	if err != nil {
		return r, err
	}
	if !spent {
		if !l.head.Time().Before(p.Expires) {
			r.ProviderStatus = expired
		}
		// A nonce is never freed, so it was not spent at the finalized block either.
		if !l.final.Time().Before(p.Expires) {
			r.State = receipt.Failed
		}
		return r, nil
	}
	event, err := l.event(ctx, p, since)
	if err != nil {
		return r, err
	}
	tx, block, err := l.node.Mined(ctx, event.TxHash)
	if err != nil {
		return r, err
	}
	at := slices.IndexFunc(tx.Logs, func(log evm.Log) bool { return spends(&log, p) })
	if at < 0 || tx.Reverted() {
		return r, fmt.Errorf("transaction %s does not bear out its log", event.TxHash)
	}
	final := block.Number <= l.final.Number
	if tx.Logs[at].Topics[0] == canceledTopic {
		if r.ProviderStatus = canceled; final {
			r.State = receipt.Failed
		}
		return r, nil
	}
	r.State, r.ProviderStatus, r.Cleared = receipt.Succeeded, used, final
	r.Confirmed = receipt.Confirmed{Amount: "0", Currency: p.Asset.String(), Time: block.Time(), PaymentHash: event.TxHash.String()}
	readTransfer(&r, p, tx.Logs[at+1:])
	return r, nil
}

// readTransfer takes the amount and the payee from the token's next log, since the
// Used log has neither. Any later transfer belongs to another payment.
func readTransfer(r *reconcile.Record, p *x402.Payload, rest []evm.Log) {
	i := slices.IndexFunc(rest, func(log evm.Log) bool { return log.Address == p.Asset.Token })
	if i < 0 || len(rest[i].Topics) != 3 || rest[i].Topics[0] != transferTopic || rest[i].Topics[1] != x402.Word(p.From) || len(rest[i].Data) != 32 {
		r.Mismatch = "no_transfer"
		return
	}
	r.Amount, r.Payee = new(big.Int).SetBytes(rest[i].Data).String(), evm.Address(rest[i].Topics[2][12:]).String()
}

// spent reports whether the nonce is used or canceled. It asks about the latest
// block, whose state every node keeps.
func (l *ledger) spent(ctx context.Context, p *x402.Payload) (bool, error) {
	var word evm.Data
	from := x402.Word(p.From)
	call := map[string]any{"to": p.Asset.Token, "data": evm.Data(slices.Concat(stateMethod[:4], from[:], p.Nonce[:]))}
	if err := l.node.Call(ctx, &word, "eth_call", call, l.head.Number); err != nil {
		return false, err
	}
	if len(word) != 32 || new(big.Int).SetBytes(word).BitLen() > 1 {
		return false, fmt.Errorf("%s does not answer as an EIP-3009 token", p.Asset)
	}
	return word[31] == 1, nil
}

func spends(log *evm.Log, p *x402.Payload) bool {
	return !log.Removed && log.Address == p.Asset.Token && len(log.Topics) == 3 &&
		(log.Topics[0] == usedTopic || log.Topics[0] == canceledTopic) && log.Topics[1] == x402.Word(p.From) && log.Topics[2] == p.Nonce
}

// event finds the log that spent a nonce. Nodes cap a range in ways that differ and
// have no common error for it, so any error halves the range.
func (l *ledger) event(ctx context.Context, p *x402.Payload, since time.Time) (evm.Log, error) {
	from, err := l.blockAt(ctx, since)
	if err != nil {
		return evm.Log{}, err
	}
	topics := []any{[]evm.Hash{usedTopic, canceledTopic}, x402.Word(p.From), p.Nonce}
	for page := 0; from <= l.head.Number && page < maxPages; page++ {
		var logs []evm.Log
		to := min(from+l.span-1, l.head.Number)
		err := l.node.Call(ctx, &logs, "eth_getLogs", map[string]any{"address": p.Asset.Token, "topics": topics, "fromBlock": from, "toBlock": to})
		switch i := slices.IndexFunc(logs, func(log evm.Log) bool { return spends(&log, p) }); {
		case err != nil && (from == to || ctx.Err() != nil):
			l.span = firstSpan // the range was not at fault
			return evm.Log{}, err
		case err != nil:
			l.span = (to - from + 1) / 2
		case i >= 0:
			return logs[i], nil
		default:
			from = to + 1
		}
	}
	return evm.Log{}, fmt.Errorf("nonce %s is used or canceled, but the node shows no log of it from %s to block %d",
		p.Nonce, since.UTC().Format(time.RFC3339), from-1)
}

// blockAt returns the first block that is not before t, or the latest. It works
// back from the latest, because a node may have pruned its oldest headers.
func (l *ledger) blockAt(ctx context.Context, t time.Time) (evm.Quantity, error) {
	low, high := evm.Quantity(0), l.head.Number
	for stride := evm.Quantity(64); low < high; stride = min(2*stride, l.head.Number) {
		probe := high - min(stride, (high-low+1)/2)
		if _, known := l.times[probe]; !known {
			block, err := l.node.Block(ctx, probe)
			if err != nil {
				return 0, err
			}
			l.times[probe] = block.Time()
		}
		if l.times[probe].Before(t) {
			low = probe + 1
		} else {
			high = probe
		}
	}
	return low, nil
}
