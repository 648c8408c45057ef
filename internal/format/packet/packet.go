// Package packet holds the bytes of a packet, the evidence for one action.
// docs/packet.md is the specification. Nothing here checks a signature.
package packet

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/counterfoil/counterfoil/internal/format/canon"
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

var opening = regexp.MustCompile(`^\{\s*"(` + Marker + `|summary|receipts|checkpoint|bodies)"`)

// Opens reports whether a JSON object begins with a member of a packet.
func Opens(value []byte) bool { return opening.Match(value) }

// CheckLong is for wire.Scanner.LongFirst: only a packet may be long.
func CheckLong(value []byte) error {
	switch {
	case len(value) > MaxSize:
		return errTooLarge
	case !Opens(value[:4096]):
		return wire.ErrLongValue
	}
	return nil
}

// Is reports whether a whole JSON object has the marker.
func Is(value []byte) bool {
	var members map[string]json.RawMessage
	return Opens(value) && json.Unmarshal(value, &members) == nil && members[Marker] != nil
}

// Parse reads a packet in any spelling.
func Parse(value []byte) (*Packet, error) {
	canonical, err := canon.Transform(value)
	if err != nil {
		return nil, wire.Fault("malformed", "%v", err)
	}
	var r reader
	top := r.object(canonical, "a packet")
	var version int
	if canon.Decode(top[Marker], &version) == nil && version > 1 {
		return nil, wire.Fault("unsupported", "a packet of version %d needs a newer Counterfoil", version)
	}
	r.want(version == 1, Marker+" must be 1")
	r.only(top, "a packet", Marker, "summary", "receipts", "checkpoint", "bodies")
	p := &Packet{Checkpoint: r.text(top["checkpoint"], "checkpoint"), Summary: map[string]string{}, Bodies: map[string][]byte{}}
	for name, value := range r.object(top["summary"], "summary") {
		p.Summary[name] = r.text(value, "each member of summary")
	}
	for _, item := range r.array(top["receipts"], "receipts") {
		if p.Items = append(p.Items, r.item(item)); r.err != nil {
			break
		}
	}
	if top["bodies"] != nil {
		bodies := r.object(top["bodies"], "bodies")
		r.only(bodies, "bodies", "args", "result")
		for name, value := range bodies {
			p.Bodies[name] = r.body(value)
		}
	}
	return p, r.err
}

// A reader takes canonical JSON apart, and keeps the first fault.
type reader struct{ err error }

func (r *reader) want(ok bool, format string, args ...any) {
	if !ok && r.err == nil {
		r.err = wire.Fault("malformed", format, args...)
	}
}

func (r *reader) object(value []byte, what string) (members map[string]json.RawMessage) {
	r.want(json.Unmarshal(value, &members) == nil && members != nil, "%s must be an object", what)
	return members
}

func (r *reader) only(members map[string]json.RawMessage, what string, names ...string) {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		r.want(slices.Contains(names, name), "%s has no member %.64q", what, name)
	}
}

func (r *reader) array(value []byte, what string) (items []json.RawMessage) {
	r.want(json.Unmarshal(value, &items) == nil && items != nil, "%s must be an array", what)
	return items
}

func (r *reader) text(value []byte, what string) (s string) {
	r.want(bytes.HasPrefix(value, []byte(`"`)) && json.Unmarshal(value, &s) == nil, "%s must be a string", what)
	return s
}

func (r *reader) base64(value []byte, what string) []byte {
	text := r.text(value, what)
	data, _ := base64.StdEncoding.DecodeString(text)
	r.want(base64.StdEncoding.EncodeToString(data) == text, "%s must be in standard, padded base64", what)
	return data
}

func (r *reader) proof(value []byte) [][]byte {
	hashes := [][]byte{}
	for _, item := range r.array(value, "a proof") {
		hash := r.base64(item, "a hash of a proof")
		r.want(len(hash) == sha256.Size, "a hash of a proof must be 32 bytes long")
		hashes = append(hashes, hash)
	}
	return hashes
}

func (r *reader) item(value []byte) (it Item) {
	const what = "an item of receipts"
	members := r.object(value, what)
	r.only(members, what, "receipt", "sig", "proof", "anchor_proofs")
	r.want(members["receipt"] != nil && members["sig"] != nil, what+" needs receipt and sig")
	if it.Proof = r.proof(members["proof"]); members["anchor_proofs"] != nil {
		it.AnchorProofs = map[string][][]byte{}
		for size, path := range r.object(members["anchor_proofs"], "anchor_proofs") {
			it.AnchorProofs[size] = r.proof(path)
		}
	}
	var err error
	it.Entry, _, err = wire.Parse(slices.Concat([]byte(`{"receipt":`), members["receipt"], []byte(`,"sig":`), members["sig"], []byte("}")))
	r.err = cmp.Or(r.err, err)
	return it
}

func (r *reader) body(value []byte) []byte {
	members := r.object(value, "a body")
	r.want(len(members) == 1, "a body has either text or base64")
	if members["base64"] != nil {
		return r.base64(members["base64"], "a body's base64")
	}
	return []byte(r.text(members["text"], "a body's text"))
}
