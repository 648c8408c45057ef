package anchor

import (
	"bufio"
	"cmp"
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
)

// A History keeps what a [Check] needs from an export: its anchors, and the hash of
// each receipt. The hashes spill to a temporary file, because the tree sizes to check
// are known only once the blockchain has been read.
type History struct {
	attest.Seen

	hashes  spill.Buffer
	size    int64
	names   map[int64]string // the log's names, by the seq of the receipt that set each
	anchors []receipt.Receipt
}

// NewHistory returns an empty History, which must be closed.
func NewHistory() *History { return &History{names: map[int64]string{}} }

// Close removes the temporary file.
func (h *History) Close() { h.hashes.Close() }

// Add records a receipt. It fits verify.Options.Receipt.
func (h *History) Add(r *receipt.Receipt, hash string) {
	leaf, _ := hex.DecodeString(hash)
	_, _ = h.hashes.Write(leaf) // it cannot fail
	h.size++
	h.See(r)
	switch {
	case r.Kind == receipt.KindGenesis, r.Kind == receipt.KindRestore && r.Name != "":
		h.names[r.Seq] = r.Name
	case r.Kind == receipt.KindAnchor && r.Anchor.Type == attest.TypeEVM:
		h.anchors = append(h.anchors, receipt.Receipt{Seq: r.Seq, Anchor: new(*r.Anchor)})
	}
}

// digests returns the digest of the export's checkpoint at each size, which an honest
// anchor must carry. Sizes beyond the export are left out.
func (h *History) digests(sizes []int64) (map[int64]evm.Hash, error) {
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
