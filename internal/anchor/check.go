package anchor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxUnlisted bounds the search for an account's transactions that an export does not name.
const maxUnlisted = 10_000

// A Finding is an anchor on the chain, in the export, or both.
type Finding struct {
	TxHash  string    `json:"anchor_tx_hash"`
	Account string    `json:"account"`
	Block   int64     `json:"block,omitzero"`
	Time    time.Time `json:"time,omitzero"` // the block's
	Reach   int64     `json:"reach"`         // how many receipts it covers, from the first
	Seq     int64     `json:"seq,omitzero"`  // of its receipt; absent if the export leaves it out
	Status  string    `json:"status"`        // as in package attest
	Code    string    `json:"code,omitzero"`
	Cause   string    `json:"cause,omitzero"`

	onChain *minedTx // nil if the chain lacks it
	// These are what the export says of an anchor that it lists.
	chainID int64
	hash    evm.Hash
	mark    mark
}

func (f *Finding) skip(format string, args ...any) {
	f.Status, f.Cause = attest.NotChecked, fmt.Sprintf(format, args...)
}

func (f *Finding) refuse(code, format string, args ...any) {
	f.Status, f.Code, f.Cause = attest.Invalid, code, fmt.Sprintf(format, args...)
}

// A minedTx is a transaction, with its block and result.
type minedTx struct {
	evm.Transaction
	block    evm.Block
	reverted bool
}

// A Check compares an export with a chain.
type Check struct {
	Node *evm.Client
	// Accounts are those that the auditor knows the log to send from. If there are none,
	// those that the export names are trusted.
	Accounts []evm.Address
	// Until is when the export was made, if set. An anchor mined later may cover more
	// receipts than the export holds.
	Until time.Time

	head, final evm.Block
}

// A Comparison is what a Check found.
type Comparison struct {
	ChainID  int64         `json:"chain_id"`
	Accounts []evm.Address `json:"accounts"`
	// Reach is how many receipts, from the first, a good and final anchor covers.
	Reach   int64     `json:"reach"`
	Anchors []Finding `json:"anchors"`
}

// compare reads the chain. Its error means that it could not check; see [Comparison.Fault].
func (c Check) compare(ctx context.Context, h *history) (*Comparison, error) {
	id, err := c.Node.ChainID(ctx)
	if err == nil {
		c.final, err = c.Node.Block(ctx, evm.Finalized)
	}
	if err == nil {
		c.head, err = c.Node.Block(ctx, evm.Latest)
	}
	if err != nil {
		return nil, err
	}
	out := &Comparison{ChainID: id, Accounts: []evm.Address{}, Anchors: []Finding{}}
	listed := map[evm.Address][]Finding{}
	for _, account := range c.Accounts {
		out.include(account)
	}
	for _, f := range h.anchors {
		var account evm.Address
		switch {
		case f.chainID != id:
			f.skip("it is on chain %d, and the node serves chain %d", f.chainID, id)
		case account.UnmarshalText([]byte(f.Account)) != nil:
			f.refuse("bad_anchor", "its account is not an address")
		case len(c.Accounts) > 0 && !slices.Contains(c.Accounts, account):
			f.skip("it is from another account than yours")
		default:
			out.include(account)
			listed[account] = append(listed[account], f)
			continue
		}
		out.Anchors = append(out.Anchors, f)
	}
	for _, account := range out.Accounts {
		found, err := c.account(ctx, h, account, listed[account])
		if err != nil {
			return nil, err
		}
		out.Anchors = append(out.Anchors, found...)
	}
	slices.SortStableFunc(out.Anchors, func(a, b Finding) int { return cmp.Compare(a.Reach, b.Reach) })
	for _, f := range out.Anchors {
		if f.Status == attest.Checked {
			out.Reach = f.Reach
		}
	}
	return out, nil
}

func (c *Comparison) include(account evm.Address) {
	if !slices.Contains(c.Accounts, account) {
		c.Accounts = append(c.Accounts, account)
	}
}

// Fault returns the first difference between the export and the chain, or nil.
func (c *Comparison) Fault() error {
	var agreed int64
	for _, f := range c.Anchors {
		switch {
		case f.Status == attest.Checked && f.Reach > agreed:
			agreed = f.Reach
		case f.Code == "rewritten" && agreed < f.Reach:
			return wire.Fault(f.Code, "transaction %.66s: %s; the change is in receipts %d to %d", f.TxHash, f.Cause, agreed, f.Reach-1)
		case f.Status == attest.Invalid:
			return wire.Fault(f.Code, "transaction %.66s: %s", f.TxHash, f.Cause)
		}
	}
	if c.Reach == 0 {
		return wire.Fault("no_anchor", "no final anchor of this log was found on chain %d", c.ChainID)
	}
	return nil
}

func listedFinding(r *receipt.Receipt) Finding {
	a := r.Anchor
	c, _ := wire.ParseCheckpoint([]byte(a.Checkpoint)) // it has passed the rules
	f := Finding{TxHash: a.TxHash, Account: a.Account, Block: a.Block, Reach: c.Size, Seq: r.Seq, chainID: a.ChainID, mark: markOf(c)}
	_ = f.hash.UnmarshalText([]byte(a.TxHash)) // a malformed one stays zero, which matches no transaction
	return f
}

// account judges what the export lists for one account, and all else that the account sent.
func (c Check) account(ctx context.Context, h *history, account evm.Address, listed []Finding) (found []Finding, err error) {
	sent, err := c.sent(ctx, account, listed, !h.Packet) // a packet lacks the receipts to check the others
	if err != nil {
		return nil, err
	}
	byHash, named := map[evm.Hash]*minedTx{}, map[evm.Hash]bool{}
	for _, s := range sent {
		byHash[s.Hash] = s
	}
	for _, f := range listed {
		f.onChain, named[f.hash] = byHash[f.hash], true
		c.judgeListed(&f)
		found = append(found, f)
	}
	var sizes []int64
	for _, s := range sent {
		if m, ok := parseMark(s.Input); ok && !named[s.Hash] {
			sizes = append(sizes, m.size)
			found = append(found, Finding{TxHash: s.Hash.String(), Account: account.String(), Reach: m.size, onChain: s})
		}
	}
	digests, err := h.digests(sizes)
	for i := len(listed); i < len(found); i++ {
		c.judgeUnlisted(&found[i], h.size, digests[found[i].Reach])
	}
	return found, err
}

func (c Check) judgeListed(f *Finding) {
	s, claimed := f.onChain, f.Block
	if s == nil {
		f.refuse("bad_anchor", "the export lists it, but account %s has no such transaction up to block %d", f.Account, c.head.Number)
		return
	}
	f.Block, f.Time = int64(s.block.Number), s.block.Time()
	switch m, ok := parseMark(s.Input); {
	case !ok:
		f.refuse("bad_anchor", "the export lists it, but it carries no checkpoint")
	case m != f.mark:
		f.Reach = m.size
		f.refuse("rewritten", "history was rewritten: it anchored the first %d receipts, with another hash than the export gives for it", m.size)
	case s.reverted:
		f.refuse("bad_anchor", "the export lists it, but it was reverted")
	case f.Block != claimed:
		f.refuse("bad_anchor", "it is in block %d, and the export says %d", f.Block, claimed)
	default:
		c.accept(f)
	}
}

// judgeUnlisted checks an anchor that the export leaves out. Even a reverted one can
// show a rewrite, because the account signed it.
func (c Check) judgeUnlisted(f *Finding, receipts int64, want evm.Hash) {
	s := f.onChain
	f.Block, f.Time = int64(s.block.Number), s.block.Time()
	switch m, _ := parseMark(s.Input); {
	case m.size > receipts && !c.Until.IsZero() && f.Time.After(c.Until):
		f.skip("it is longer than the export, and was mined after --until")
	case m.size > receipts:
		f.refuse("rollback", "the log was rolled back, or the export is older than this anchor: it anchored %d receipts at %s, and the export holds %d",
			m.size, f.Time.Format(time.RFC3339), receipts)
	case m.digest != want:
		f.refuse("rewritten", "history was rewritten: the export leaves it out, and it anchored the first %d receipts with another hash than theirs", m.size)
	case s.reverted:
		f.skip("it was reverted")
	default:
		c.accept(f)
	}
}

func (c Check) accept(f *Finding) {
	if f.Status = attest.Checked; f.onChain.block.Number > c.final.Number {
		f.skip("it matches, but its block is not final yet")
	}
}

// sent returns an account's mined transactions: those listed and, if all is set,
// those with every other nonce. So none can be hidden from an auditor who knows the account.
func (c Check) sent(ctx context.Context, account evm.Address, listed []Finding, all bool) (sent []*minedTx, err error) {
	byNonce := map[evm.Quantity]*minedTx{}
	for _, f := range listed {
		var s *minedTx
		tx, err := c.Node.Transaction(ctx, f.hash)
		if err == nil {
			s, err = c.mined(ctx, tx)
		}
		if err == nil && tx.From == account {
			byNonce[tx.Nonce], sent = s, append(sent, s)
		} else if err != nil && !errors.Is(err, evm.ErrNotFound) {
			return nil, err
		}
	}
	if !all {
		return sent, nil
	}
	count, err := c.Node.Nonce(ctx, account, c.head.Number)
	if err != nil {
		return nil, err
	}
	if unlisted := int64(count) - int64(len(byNonce)); unlisted > maxUnlisted {
		return nil, fmt.Errorf("account %s has %d transactions that the export does not list, which is past the limit of %d", account, unlisted, maxUnlisted)
	}
	for end := c.head.Number; count > 0; count-- {
		s := byNonce[count-1]
		if s == nil {
			tx, err := c.Node.ByNonce(ctx, account, count-1, end)
			if errors.Is(err, evm.ErrNoSender) {
				continue
			} else if err == nil {
				s, err = c.mined(ctx, tx)
			}
			if err != nil {
				return nil, fmt.Errorf("looking for transaction %d of account %s, which the export does not list: %w", count-1, account, err)
			}
			sent = append(sent, s)
		}
		end = s.block.Number
	}
	return sent, nil
}

func (c Check) mined(ctx context.Context, tx evm.Transaction) (*minedTx, error) {
	result, block, err := c.Node.Mined(ctx, tx.Hash)
	if err != nil {
		return nil, err
	}
	return &minedTx{tx, block, result.Reverted()}, nil
}
