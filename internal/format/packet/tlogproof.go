package packet

import (
	"crypto/sha256"

	"github.com/transparency-dev/formats/proof"
)

// TLogProof returns the proof of one of the packet's receipts in the form of
// c2sp.org/tlog-proof, which tools that know nothing of Counterfoil can check. The
// receipt itself, which is the leaf, goes in the proof's extra line.
func (p *Packet) TLogProof(it Item) []byte {
	out := proof.TLogProof{Index: uint64(it.Receipt.Seq), Checkpoint: []byte(p.Checkpoint), ExtraData: it.Bytes}
	for _, hash := range it.Proof {
		out.Hashes = append(out.Hashes, [sha256.Size]byte(hash))
	}
	return out.Marshal()
}
