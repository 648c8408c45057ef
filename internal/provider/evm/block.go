package evm

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// A block is named by one of these tags, or by a [Quantity].
const (
	Latest    = "latest"
	Finalized = "finalized"
	Pending   = "pending"
)

// A Block is a block's header.
type Block struct {
	Number    Quantity `json:"number"`
	Hash      Hash     `json:"hash"`
	Timestamp Quantity `json:"timestamp"`
	BaseFee   *Wei     `json:"baseFeePerGas"` // nil on a chain without EIP-1559
}

// Time returns the chain's time at the block.
func (b Block) Time() time.Time { return time.Unix(int64(b.Timestamp), 0).UTC() }

// A Transaction is one that a node has seen.
type Transaction struct {
	Hash  Hash     `json:"hash"`
	From  Address  `json:"from"`
	Nonce Quantity `json:"nonce"`
	Input Data     `json:"input"`
}

// A Receipt says what a mined transaction did.
type Receipt struct {
	Block     Quantity  `json:"blockNumber"`
	BlockHash Hash      `json:"blockHash"`
	Status    *Quantity `json:"status"`
	GasUsed   Quantity  `json:"gasUsed"`
	GasPrice  Wei       `json:"effectiveGasPrice"`
	Logs      []Log     `json:"logs"`
}

// Reverted reports whether the transaction was mined and undone.
func (r *Receipt) Reverted() bool { return *r.Status != 1 }

// A Log is an event that a contract emitted.
type Log struct {
	Address Address  `json:"address"`
	Topics  []Hash   `json:"topics"`
	Data    Data     `json:"data"`
	Block   Quantity `json:"blockNumber"`
	TxHash  Hash     `json:"transactionHash"`
	Index   Quantity `json:"logIndex"`
	Removed bool     `json:"removed"`
}

// ChainID returns the EIP-155 number of the node's chain.
func (c *Client) ChainID(ctx context.Context) (int64, error) {
	var id Quantity
	err := c.Call(ctx, &id, "eth_chainId")
	return int64(id), err
}

// Block returns the header of the block that a tag or a [Quantity] names.
func (c *Client) Block(ctx context.Context, at any) (b Block, err error) {
	if err = c.Call(ctx, &b, "eth_getBlockByNumber", at, false); err == nil && b.Hash == (Hash{}) {
		err = fmt.Errorf("the node gave block %v without a hash", at)
	}
	return b, err
}

// Nonce returns how many transactions an account had sent by the end of a block.
func (c *Client) Nonce(ctx context.Context, account Address, at any) (n Quantity, err error) {
	err = c.Call(ctx, &n, "eth_getTransactionCount", account, at)
	return n, err
}

// Transaction returns a transaction, mined or waiting, or [ErrNotFound].
func (c *Client) Transaction(ctx context.Context, hash Hash) (tx Transaction, err error) {
	if err = c.Call(ctx, &tx, "eth_getTransactionByHash", hash); err == nil && tx.Hash != hash {
		err = fmt.Errorf("the node gave another transaction than %s", hash)
	}
	return tx, err
}

// Mined returns a transaction's receipt and block, or [ErrNotFound] if it is in no
// block of the chain as it now stands. Some nodes keep receipts of blocks that
// a reorganisation dropped.
func (c *Client) Mined(ctx context.Context, hash Hash) (*Receipt, Block, error) {
	r := new(Receipt)
	if err := c.Call(ctx, r, "eth_getTransactionReceipt", hash); err != nil {
		return nil, Block{}, err
	}
	if r.Status == nil {
		return nil, Block{}, fmt.Errorf("the node gave the receipt of %s without a status", hash)
	}
	block, err := c.Block(ctx, r.Block)
	if err == nil && block.Hash != r.BlockHash {
		return nil, Block{}, ErrNotFound
	}
	return r, block, err
}

// ErrNoSender means that a nonce was used by no transaction of the account's own,
// in a block that has an EIP-7702 delegation with that nonce.
var ErrNoSender = errors.New("no transaction of the account has that nonce")

// ByNonce finds the transaction that used a nonce, which was used by the end of
// block end. JSON-RPC has no index by sender, so it searches the account's past
// nonces, back from end: only an archive node can answer for old blocks.
func (c *Client) ByNonce(ctx context.Context, account Address, nonce, end Quantity) (Transaction, error) {
	low, high := Quantity(0), end // it was used in a block in [low, high]
	for stride := Quantity(1); low < high; stride = min(2*stride, end) {
		probe := high - min(stride, (high-low+1)/2)
		n, err := c.Nonce(ctx, account, probe)
		switch {
		case err != nil:
			return Transaction{}, fmt.Errorf("block %d may need an archive node: %w", probe, err)
		case n > nonce:
			high = probe
		default:
			low = probe + 1
		}
	}
	var block struct {
		Transactions []struct {
			Transaction
			AuthorizationList []struct{ Nonce string } // it may be past any Quantity
		}
	}
	if err := c.Call(ctx, &block, "eth_getBlockByNumber", high, true); err != nil {
		return Transaction{}, err
	}
	// A node that has pruned its state may answer 0, and so lead to the wrong block.
	err := fmt.Errorf("the node says that block %d used the nonce, but shows nothing there that did; try an archive node", high)
	for _, tx := range block.Transactions {
		if tx.From == account && tx.Nonce == nonce {
			return tx.Transaction, nil
		}
		for _, delegation := range tx.AuthorizationList {
			if delegation.Nonce == fmt.Sprintf("%#x", int64(nonce)) {
				err = ErrNoSender
			}
		}
	}
	return Transaction{}, err
}
