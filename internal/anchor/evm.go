package anchor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	// lease outlasts finality on most chains, so that the action is not shown as unknown meanwhile.
	lease = 2 * time.Hour
	// signingTime is how long a claim may be without its dispatch before it counts as abandoned.
	signingTime = 10 * time.Second
)

// An EVM puts a checkpoint's hash on a blockchain. Each transaction is a guarded
// action, whose id is the account's nonce. All its state is in the log, so any
// process can finish a transaction that another began.
type EVM struct {
	node    *evm.Client
	key     *evm.Key
	account evm.Address
	maxFee  *big.Int
}

// NewEVM takes a node's URL, the account's private key in hex, and the most that
// one transaction may cost, in wei.
func NewEVM(url string, key []byte, maxFee *big.Int) (*EVM, error) {
	node, err := evm.NewClient(url)
	if err != nil {
		return nil, err
	}
	private, err := evm.ParseKey(key)
	if err != nil {
		return nil, err
	}
	if maxFee == nil || maxFee.Sign() <= 0 {
		return nil, errors.New("the fee cap must be above zero")
	}
	return &EVM{node, private, private.Address(), new(big.Int).Set(maxFee)}, nil
}

// Type implements [Target].
func (e *EVM) Type() string { return attest.TypeEVM }

// Name implements [Target]. It is the account.
func (e *EVM) Name() string { return e.account.String() }

func (e *EVM) gave(target string) bool { return strings.HasSuffix(target, ":"+e.Name()) }

// onChain is an EVM once the node has said which chain it serves.
type onChain struct {
	*EVM
	access  Access
	chainID int64
	scope   string // the account, by CAIP-10; also the anchors' target
}

func (o onChain) gave(target string) bool { return target == o.scope }

type anchorArgs struct {
	Checkpoint string `json:"checkpoint"`
	Nonce      int64  `json:"nonce"`
}

// A job is a signed transaction that the log has recorded, and that is not final yet.
type job struct {
	claim      string
	checkpoint checkpoint
	nonce      evm.Quantity
	raw        evm.Data // the signed transaction
}

// Send implements [Target]. It takes the open transaction a step further, or
// starts one if the log has grown; until that is final it returns [ErrNotFinal].
// With nothing to do it returns the last anchor.
func (e *EVM) Send(ctx context.Context, access Access) (r receipt.Receipt, err error) {
	id, err := e.node.ChainID(ctx)
	if err != nil {
		return r, err
	}
	if id == 0 || id >= 1<<53 {
		return r, fmt.Errorf("a chain id of %d cannot be recorded", id)
	}
	o := onChain{e, access, id, fmt.Sprintf("eip155:%d:%s", id, e.account)}
	var j *job
	err = access(func(log *chain.Log) (err error) {
		if j, err = o.openJob(ctx, log); j != nil || err != nil {
			return err
		}
		s, err := StandingWith(ctx, log, o)
		if err == nil && !s.Due {
			r, err = entryAt(ctx, log, s.Last.Seq)
		}
		return err
	})
	if err != nil || r.Anchor != nil {
		return r, err
	}
	if j == nil {
		if j, err = o.begin(ctx); err != nil {
			return r, err
		}
	}
	return o.follow(ctx, j)
}

// openJob returns the account's open action, or nil.
func (o onChain) openJob(ctx context.Context, log *chain.Log) (*job, error) {
	open := []receipt.Status{receipt.Pending, receipt.Unknown, receipt.Disputed}
	for a, err := range log.List(ctx, chain.Query{States: open, Agent: rules.OwnAgent, Type: rules.AnchorType, Scope: o.scope}) {
		switch {
		case err != nil:
			return nil, err
		case a.State == receipt.Disputed:
			return nil, fmt.Errorf("the anchoring action %s is disputed; look at the chain, and resolve it", a.Ref)
		case a.Dispatch != nil:
			return readJob(ctx, log, a)
		}
		if err := abandon(ctx, log, a); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// abandon fails a claim whose sender stopped before the dispatch. That is safe
// because it first makes the action unknown, and the log then accepts no dispatch.
func abandon(ctx context.Context, log *chain.Log, a receipt.Action) (err error) {
	if a.State == receipt.Pending && (*engine.Log)(log).Now().Sub(a.Updated).Abs() >= signingTime {
		if a, err = log.Settle(ctx, a.Claim, chain.Outcome{Status: receipt.Unknown, Code: "abandoned"}); err != nil {
			return err
		}
	}
	if a.State != receipt.Unknown || a.Dispatch != nil {
		return fmt.Errorf("%w: another sender has begun a transaction", ErrNotFinal)
	}
	_, err = log.Resolve(ctx, a, chain.Outcome{Status: receipt.Failed, Code: "not_sent", Reason: "no transaction was recorded, so none was sent"})
	return err
}

func readJob(ctx context.Context, log *chain.Log, a receipt.Action) (*job, error) {
	j := &job{claim: a.Claim}
	var args anchorArgs
	body, err := log.Body(ctx, a.Ref, a.Intent.ArgsDigest)
	if err == nil {
		j.raw, err = log.Body(ctx, a.Ref, a.Dispatch.Digest)
	}
	if err != nil {
		return nil, err
	}
	if err = json.Unmarshal(body, &args); err == nil {
		j.checkpoint, err = parseCheckpoint(args.Checkpoint)
	}
	if err != nil || j.raw == nil {
		return nil, fmt.Errorf("the anchoring action %s has lost its checkpoint or its transaction; look at the chain, and resolve it", a.Ref)
	}
	j.nonce = evm.Quantity(args.Nonce)
	return j, nil
}

// begin claims and signs a new transaction. It asks the node first, so that an
// empty account or a high fee leaves no receipts.
func (o onChain) begin(ctx context.Context) (j *job, err error) {
	j = new(job)
	if j.nonce, err = o.node.Nonce(ctx, o.account, evm.Latest); err != nil {
		return nil, err
	}
	if waiting, err := o.node.Nonce(ctx, o.account, evm.Pending); err != nil {
		return nil, err
	} else if waiting > j.nonce {
		if err := o.access(func(log *chain.Log) error { return o.checkStillDue(ctx, log) }); err != nil {
			return nil, err
		}
		return nil, fmt.Errorf("account %s has a transaction under way that the log does not know; wait until it is mined", o.account)
	}
	err = o.access(func(log *chain.Log) (err error) {
		if head, err := (*engine.Log)(log).Head(ctx); err != nil {
			return err
		} else if head.Hold != nil {
			return errors.New("the log is held after a restore, and sends no transaction until the hold is lifted")
		}
		j.checkpoint, err = current(ctx, log)
		return err
	})
	if err != nil {
		return nil, err
	}
	draft, err := o.draft(ctx, o.chainID, j.nonce, markOf(j.checkpoint.Checkpoint))
	if err != nil {
		return nil, err
	}
	return j, o.access(func(log *chain.Log) error { return o.sign(ctx, log, j, draft) })
}

// sign claims the nonce, and records the transaction before anyone else has seen it.
func (o onChain) sign(ctx context.Context, log *chain.Log, j *job, draft evm.Draft) error {
	if err := o.checkStillDue(ctx, log); err != nil {
		return err
	}
	answer, err := log.Claim(ctx, chain.Intent{Agent: rules.OwnAgent, Type: rules.AnchorType, Scope: o.scope, Lease: lease,
		ID: fmt.Sprintf("%s/%d", o.scope, j.nonce), Args: anchorArgs{j.checkpoint.signed, int64(j.nonce)}})
	if errors.Is(err, chain.Pending) || errors.Is(err, chain.Conflict) {
		return fmt.Errorf("%w: the log has already used the account's nonce %d; another sender has it, or the node is behind", ErrNotFinal, j.nonce)
	} else if err != nil {
		return err
	}
	j.claim, j.raw = answer.Claim, o.key.SignTransaction(draft)
	// The dispatch has no expiry: a transaction can be mined until its nonce is used.
	_, err = log.Append(ctx, receipt.Receipt{Kind: receipt.KindDispatch, Claim: j.claim,
		Dispatch: &receipt.Dispatch{ID: evm.Keccak(j.raw).String(), Digest: canon.Sum(j.raw)}}, j.raw)
	return err
}

// checkStillDue looks at the log again after the node has been asked. Another sender may
// have begun or anchored since we last looked, and the node's nonces then count its transaction.
func (o onChain) checkStillDue(ctx context.Context, log *chain.Log) error {
	rival, err := o.openJob(ctx, log)
	if err != nil {
		return err
	}
	s, err := StandingWith(ctx, log, o)
	if err == nil && (rival != nil || !s.Due) {
		err = fmt.Errorf("%w: another sender was first", ErrNotFinal)
	}
	return err
}
