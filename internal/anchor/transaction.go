package anchor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/money"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/text"
)

const (
	markTag = "counterfoil anchor v1\n"
	// DefaultMaxFee is in the chain's own coin.
	DefaultMaxFee = "0.001"
	coinDecimals  = 18
)

// A mark is the data of an anchoring transaction. It includes the checkpoint's size,
// so that an auditor can check a transaction that the export leaves out.
type mark struct {
	size   int64
	digest evm.Hash // the SHA-256 of the checkpoint's text
}

func markOf(c wire.Checkpoint) mark { return mark{c.Size, sha256.Sum256([]byte(c.Text()))} }

func (m mark) input() evm.Data {
	return append(binary.BigEndian.AppendUint64([]byte(markTag), uint64(m.size)), m.digest[:]...)
}

func parseMark(input []byte) (mark, bool) {
	rest, tagged := bytes.CutPrefix(input, []byte(markTag))
	if !tagged || len(rest) != 8+sha256.Size {
		return mark{}, false
	}
	m := mark{int64(binary.BigEndian.Uint64(rest)), evm.Hash(rest[8:])}
	return m, m.size > 0
}

var decimal = text.Pattern(`^([0-9]{0,9})(?:\.([0-9]{1,18}))?$`)

// ParseFee reads an amount of a chain's coin, such as 0.001, and returns it in wei.
func ParseFee(coins string) (*big.Int, error) {
	if parts := decimal().FindStringSubmatch(strings.TrimSpace(coins)); parts != nil {
		if wei, _ := new(big.Int).SetString(parts[1]+parts[2]+strings.Repeat("0", coinDecimals-len(parts[2])), 10); wei.Sign() > 0 {
			return wei, nil
		}
	}
	return nil, fmt.Errorf("expected an amount of the chain's coin above zero, such as %s, not %.40q", DefaultMaxFee, coins)
}

func coins(wei *big.Int) string { return money.Trim(money.Point(wei.String(), coinDecimals)) }

// draft prices a transaction from the account to itself. It offers the whole fee
// cap, of which the chain takes only the current price. So it never has to be
// replaced with a higher bid, and every resend uses the same signed bytes.
func (e *EVM) draft(ctx context.Context, chainID int64, nonce evm.Quantity, m mark) (d evm.Draft, err error) {
	var gas evm.Quantity
	var tip, balance evm.Wei
	call := map[string]any{"from": e.account, "to": e.account, "data": m.input()}
	head, err := e.node.Block(ctx, evm.Latest)
	if err == nil {
		err = e.node.Call(ctx, &balance, "eth_getBalance", e.account, evm.Latest)
	}
	if err == nil && balance.Int().Cmp(e.maxFee) < 0 {
		err = fmt.Errorf("account %s holds %s, and must hold the fee cap of %s; add funds, or lower the cap", e.account, coins(balance.Int()), coins(e.maxFee))
	}
	if err == nil {
		err = e.node.Call(ctx, &gas, "eth_estimateGas", call)
	}
	if err == nil {
		err = e.node.Call(ctx, &tip, "eth_maxPriorityFeePerGas")
	}
	switch {
	case err != nil:
		return d, err
	case head.BaseFee == nil:
		return d, errors.New("the chain does not take EIP-1559 transactions")
	case gas == 0 || gas > 1<<40:
		return d, fmt.Errorf("the node's estimate of %d gas cannot be right", gas)
	}
	gas += gas / 4 // a margin: on a rollup, gas use varies with prices on the parent chain
	units := big.NewInt(int64(gas))
	if fee := new(big.Int).Mul(units, new(big.Int).Add(head.BaseFee.Int(), tip.Int())); fee.Cmp(e.maxFee) > 0 {
		return d, fmt.Errorf("the fee could be %s, which is past the cap of %s; wait, or raise the cap", coins(fee), coins(e.maxFee))
	}
	return evm.Draft{ChainID: chainID, Nonce: nonce, Gas: gas, Tip: tip.Int(), FeeCap: new(big.Int).Div(e.maxFee, units), To: &e.account, Input: m.input()}, nil
}
