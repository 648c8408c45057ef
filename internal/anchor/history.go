package anchor

import (
	"bufio"
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"slices"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil/counterfoil/internal/anchor/attest"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/provider/evm"
	"github.com/counterfoil/counterfoil/internal/system/spill"
	"github.com/counterfoil/counterfoil/receipt"
	"github.com/counterfoil/counterfoil/verify"
)

// A history keeps what a [Check] needs from an export: its anchors, and the hash of
// each receipt. The hashes spill to a temporary file, because the tree sizes to check
// are known only once the blockchain has been read.
type history struct {
	attest.Seen

	hashes  spill.Buffer
	size    int64
	names   map[int64]string // the log's names, by the seq of the receipt that set each
	anchors []Finding        // not judged yet
}

// add records a receipt. It fits verify.Options.Receipt.
func (h *history) add(r *receipt.Receipt, hash string) {
	leaf, _ := hex.DecodeString(hash)
	_, _ = h.hashes.Write(leaf) // it cannot fail
	h.size++
	h.See(r)
	switch {
	case r.Kind == receipt.KindGenesis, r.Kind == receipt.KindRestore && r.Name != "":
		h.names[r.Seq] = r.Name
	case r.Kind == receipt.KindAnchor && r.Anchor.Type == attest.TypeEVM:
		h.anchors = append(h.anchors, listedFinding(r))
	}
}

// digests returns the digest of the export's checkpoint at each size, which an honest
// anchor must carry. Sizes beyond the export are left out.
func (h *history) digests(sizes []int64) (map[int64]evm.Hash, error) {
	in := bufio.NewReader(h.hashes.Reader())
	tree := (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
	digests := map[int64]evm.Hash{}
	var c wire.Checkpoint
	for _, size := range slices.Sorted(slices.Values(sizes)) {
		if size > h.size {
			break
		}
		for ; c.Size < size; c.Size++ {
			var leaf evm.Hash
			_, err := io.ReadFull(in, leaf[:])
			if err = cmp.Or(err, tree.Append(leaf[:], nil)); err != nil {
				return nil, err
			}
			c.Name = cmp.Or(h.names[c.Size], c.Name)
		}
		root, err := tree.GetRootHash(nil)
		if err != nil {
			return nil, err
		}
		copy(c.Root[:], root)
		digests[size] = markOf(c).digest
	}
	return digests, nil
}

// A Report is the verdict on an export, once compared with a blockchain.
type Report struct {
	Valid       bool           `json:"valid"`
	Verdict     verify.Verdict `json:"verdict"`
	Error       *verify.Error  `json:"error,omitzero"`
	Receipts    int64          `json:"receipts"`
	*Comparison                // nil if the export failed before the blockchain was read
	// Beyond counts the receipts that no anchor covers.
	Beyond     int64    `json:"beyond"`
	NotChecked []string `json:"not_checked,omitzero"`
}

// Verify checks an export or a packet offline, and then against the blockchain.
// An error means that it could not check.
func (c Check) Verify(ctx context.Context, export io.Reader, opts verify.Options) (*Report, error) {
	h := &history{names: map[int64]string{}}
	defer h.hashes.Close()
	opts.Receipt = h.add
	offline, _ := verify.Read(ctx, export, opts) // the report holds the error
	r := &Report{Valid: offline.Valid, Verdict: offline.Verdict, Error: offline.Error, Receipts: offline.Receipts}
	if !r.Valid && r.Verdict != verify.Consistent {
		return r, nil
	}
	h.Packet = offline.Packet != nil
	var err error
	if r.Comparison, err = c.compare(ctx, h); err != nil {
		return nil, err
	}
	r.Beyond = h.Beyond(r.Reach)
	if fault := r.Fault(); fault != nil {
		r.Valid, r.Verdict, r.Error = false, verify.Invalid, &verify.Error{Code: wire.Code(fault), Cause: fault.Error()}
	}
	if len(c.Accounts) == 0 {
		r.NotChecked = append(r.NotChecked, "that the account is the log's: no --account was given, and a rewritten log could name another, or none")
	}
	if h.Packet {
		r.NotChecked = append(r.NotChecked, "the account's other anchors: that takes a whole export")
	}
	r.NotChecked = append(r.NotChecked, "that the node tells the truth about the chain", "witnesses and time stamps: use verify")
	return r, nil
}
