package anchor

import (
	"context"
	"errors"
	"fmt"
	"math/big"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/receipt"
)

// follow looks for a job's transaction on the chain. Only a finalized block ends
// the action; one that a reorganisation dropped is sent again, byte for byte.
func (o onChain) follow(ctx context.Context, j *job) (r receipt.Receipt, err error) {
	hash := evm.Keccak(j.raw)
	// Read the finalized block first. A block at or below it that we see later is then
	// known to be final; in the other order, a reorganisation could come in between.
	final, err := o.node.Block(ctx, evm.Finalized)
	if err != nil {
		return r, err
	}
	mined, _, err := o.node.Mined(ctx, hash)
	switch {
	case errors.Is(err, evm.ErrNotFound):
		return r, o.resend(ctx, j, final.Number)
	case err != nil:
		return r, err
	case mined.Block > final.Number:
		return r, fmt.Errorf("%w: transaction %s is in block %d", ErrNotFinal, hash, mined.Block)
	}
	fee := new(big.Int).Mul(mined.GasPrice.Int(), big.NewInt(int64(mined.GasUsed)))
	result := jsonval.Encode(map[string]any{"anchor_tx_hash": hash, "block": int64(mined.Block), "fee_wei": fee.String()})
	outcome := chain.Outcome{Status: receipt.Succeeded, ProviderID: hash.String(), Result: result}
	if mined.Reverted() {
		outcome.Status, outcome.Code = receipt.Failed, "reverted"
		return r, o.fail(ctx, j, outcome, fmt.Errorf("transaction %s was reverted; use an account that has no code", hash))
	}
	err = o.access(func(log *chain.Log) (err error) {
		// Record the anchor before settling, so that after a crash between the two the
		// action is still open and the next Send finishes it.
		r, err = o.recordOnce(ctx, log, receipt.Anchor{Type: o.Type(), Target: o.scope, Checkpoint: j.checkpoint.signed,
			TxHash: hash.String(), ChainID: o.chainID, Block: int64(mined.Block), Account: o.Name()})
		if err == nil {
			_, err = log.Settle(ctx, j.claim, outcome)
		}
		return err
	})
	return r, err
}

func (o onChain) recordOnce(ctx context.Context, log *chain.Log, a receipt.Anchor) (r receipt.Receipt, err error) {
	newest, err := last(ctx, log, o)
	if err == nil && newest.Size > 0 {
		r, err = entryAt(ctx, log, newest.Seq)
	}
	if err != nil || r.Anchor != nil && *r.Anchor == a {
		return r, err
	}
	return record(ctx, Held(log), a)
}

// resend deals with a transaction that is in no block. It always returns an error.
func (o onChain) resend(ctx context.Context, j *job, final evm.Quantity) error {
	hash := evm.Keccak(j.raw)
	used, err := o.node.Nonce(ctx, o.account, final)
	if err != nil {
		return err
	}
	if used > j.nonce {
		// A node may only have lost the receipt, so see what took the nonce.
		switch rival, err := o.node.ByNonce(ctx, o.account, j.nonce, final); {
		case err != nil && !errors.Is(err, evm.ErrNoSender):
			return err
		case rival.Hash == hash:
			return fmt.Errorf("transaction %s is final, but the node has no receipt of it; try another node", hash)
		}
		return o.fail(ctx, j, chain.Outcome{Status: receipt.Failed, Code: "replaced"},
			fmt.Errorf("transaction %s can never be mined, because something else used its nonce; give the log an account of its own", hash))
	}
	if _, err := o.node.Transaction(ctx, hash); errors.Is(err, evm.ErrNotFound) {
		if err := o.node.Call(ctx, nil, "eth_sendRawTransaction", j.raw); err != nil {
			// Nodes word "already known" in many ways, and a reply can be lost.
			if _, unknown := o.node.Transaction(ctx, hash); unknown != nil {
				return fmt.Errorf("transaction %s will be sent again: %w", hash, err)
			}
		}
	} else if err != nil {
		return err
	}
	return fmt.Errorf("%w: transaction %s is sent", ErrNotFinal, hash)
}

// errSpent means that a nonce, and perhaps a fee, bought no anchor.
var errSpent = errors.New("no anchor")

// fail ends a job, and returns why.
func (o onChain) fail(ctx context.Context, j *job, outcome chain.Outcome, why error) error {
	return errors.Join(fmt.Errorf("%w: %w", errSpent, why), o.access(func(log *chain.Log) error {
		_, err := log.Settle(ctx, j.claim, outcome)
		return err
	}))
}
