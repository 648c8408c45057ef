// Package packet holds the bytes of a packet, the evidence for one action.
// docs/spec/packet.md is the specification. Nothing here checks a signature.
package packet

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"unicode/utf8"

	"github.com/transparency-dev/formats/proof"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
)

const (
	// Marker is the member that tells a packet from an export. It holds the version.
	Marker = "counterfoil_packet"
	// MaxSize leaves room for the largest arguments and result, as text with escapes.
	MaxSize = 80 << 20
	// MaxAnchors is enough for a quorum of witnesses and a time stamp.
	MaxAnchors = 16
)

var errTooLarge = wire.Fault("too_large", "the packet is past the limit of 80 MiB")

// A Packet is some receipts of a log, each with proof that it is under a checkpoint.
type Packet struct {
	Summary    map[string]string
	Items      []Item
	Checkpoint string
	Bodies     map[string][]byte // under "args" and "result"

	unread []byte // the array of receipts, if Items holds only its start
}

// An Item is a receipt and its audit paths.
type Item struct {
	*wire.Entry
	Proof [][]byte
	// AnchorProofs lead to the anchors' checkpoints that cover it, by size in decimal.
	AnchorProofs map[string][][]byte
}

// Encode returns the packet as one line of JSON, with the summary near its start.
func (p *Packet) Encode() ([]byte, error) {
	type item struct {
		Receipt      json.RawMessage     `json:"receipt"`
		Sig          []byte              `json:"sig"`
		Proof        [][]byte            `json:"proof"`
		AnchorProofs map[string][][]byte `json:"anchor_proofs,omitempty"`
	}
	out := struct {
		Version    int               `json:"counterfoil_packet"`
		Summary    map[string]string `json:"summary"`
		Receipts   []item            `json:"receipts"`
		Checkpoint string            `json:"checkpoint"`
		Bodies     map[string]any    `json:"bodies,omitempty"`
	}{Version: 1, Summary: p.Summary, Checkpoint: p.Checkpoint, Bodies: map[string]any{}}
	for _, it := range p.Items {
		out.Receipts = append(out.Receipts, item{it.Bytes, it.Sig, it.Proof, it.AnchorProofs})
	}
	for name, data := range p.Bodies {
		if utf8.Valid(data) && !bytes.ContainsFunc(data, longEscape) {
			out.Bodies[name] = map[string]string{"text": string(data)}
		} else {
			out.Bodies[name] = map[string][]byte{"base64": data}
		}
	}
	data, err := jsonval.Marshal(out)
	if len(data) > MaxSize {
		return nil, errTooLarge
	}
	return data, err
}

func longEscape(c rune) bool { return c < ' ' && c != '\n' && c != '\r' && c != '\t' }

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
