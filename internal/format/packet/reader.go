package packet

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/text"
)

// A few kilobytes of gzip can hold 80 MiB of tiny values, each of which costs far
// more memory than its text. So a long packet is read a part at a time, and no part
// is taken apart before its size is known.
const (
	// readAhead is how much of a packet is read before any of it is judged.
	readAhead = 4 << 20
	// maxPart bounds an item, the summary and the checkpoint, as leastSize measures
	// them. It is twice the largest receipt.
	maxPart = 256 << 10
)

var opening = text.Pattern(`^\{\s*"(` + Marker + `|summary|receipts|checkpoint|bodies)"`)

// Opens reports whether a JSON object begins with a member of a packet.
func Opens(value []byte) bool { return opening().Match(value) }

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

// Is reports whether a first object is to be read as a packet: it is well-formed
// JSON with the marker, or too long to be anything else.
func Is(value []byte) bool {
	if !Opens(value) || len(value) > readAhead {
		return Opens(value)
	}
	for name := range jsonval.Parts(value) {
		if name == Marker {
			return json.Valid(value)
		}
	}
	return false
}

// Parse reads a packet in any spelling. It holds every item, so a packet from a
// stranger goes to [Open].
func Parse(value []byte) (*Packet, error) {
	p, err := Open(value)
	if err != nil {
		return nil, err
	}
	return p, p.Each(func(int, Item) error { return nil })
}

// Open is Parse, but of a long packet it reads only the first items. [Packet.Each]
// reads the others from value, which must not change until then.
func Open(value []byte) (*Packet, error) {
	r := reader{long: len(value) > readAhead}
	if !r.long {
		r.acceptable(canon.Check(value, canon.MaxDepth))
	} else if !jsontext.Value(value).IsValid(jsontext.AllowDuplicateNames(true)) { // members and part find repeated names
		r.want(false, "the packet is not valid JSON in UTF-8")
	}
	var version int
	for name, member := range jsonval.Parts(value) {
		if name == Marker && canon.Decode(r.part(member, 1, Marker), &version) == nil && version > 1 && r.err == nil {
			return nil, wire.Fault("unsupported", "a packet of version %d needs a newer Counterfoil", version)
		} else if name == Marker || r.err != nil {
			break
		}
	}
	r.want(version == 1, Marker+" must be 1")
	top := r.members(value, "a packet", Marker, "summary", "receipts", "checkpoint", "bodies")
	p := &Packet{Summary: map[string]string{}, Bodies: map[string][]byte{}, unread: top.Get("receipts")}
	p.Checkpoint = string(r.text(r.part(top.Get("checkpoint"), 1, "checkpoint"), "checkpoint"))
	for _, m := range r.members(r.part(top.Get("summary"), 1, "summary"), "summary") {
		p.Summary[m.Name] = string(r.text(m.Value, "each member of summary"))
	}
	r.items(p)
	if bodies := top.Get("bodies"); bodies != nil {
		for _, m := range r.members(bodies, "bodies", "args", "result") {
			p.Bodies[m.Name] = r.body(m.Value)
		}
	}
	return p, r.err
}

// items reads the first items of p.unread.
func (r *reader) items(p *Packet) {
	r.want(bytes.HasPrefix(p.unread, []byte("[")), "receipts must be an array")
	size := 0
	for _, item := range jsonval.Parts(p.unread) {
		if size += len(item); size > readAhead && len(p.Items) > 0 || r.err != nil {
			return
		}
		p.Items = append(p.Items, r.item(item))
	}
	p.unread = nil
}

// Each calls judge with each item and its index, until that fails. It reads a further
// item only when those before have passed, so a forged packet ends early.
func (p *Packet) Each(judge func(int, Item) error) error {
	for i, it := range p.Items {
		if err := judge(i, it); err != nil {
			return err
		}
	}
	r, i := reader{long: true}, -1
	for _, item := range jsonval.Parts(p.unread) {
		if i++; i < len(p.Items) {
			continue
		}
		if p.Items = append(p.Items, r.item(item)); r.err != nil {
			return r.err
		}
		if err := judge(i, p.Items[i]); err != nil {
			return err
		}
	}
	p.unread = nil
	return nil
}

// A reader takes well-formed JSON apart. It keeps the first fault, and reads nothing after it.
type reader struct {
	long bool
	err  error
}

func (r *reader) want(ok bool, format string, args ...any) {
	if !ok && r.err == nil {
		r.err = wire.Fault("malformed", format, args...)
	}
}

func (r *reader) acceptable(err error) { r.want(err == nil, "%v", err) }

// part returns the canonical form of a value that lies at the given depth, or nil.
func (r *reader) part(value []byte, depth int, what string) []byte {
	if r.err != nil || value == nil {
		return nil
	}
	if r.long {
		if len(value) > maxPart && leastSize(value) > maxPart {
			r.err = wire.Fault("too_large", "%s is past the limit on size", what)
			return nil
		}
		r.acceptable(canon.Check(value, canon.MaxDepth-depth))
	}
	canonical, err := canon.Transform(value)
	r.acceptable(err)
	return canonical
}

// leastSize is a lower bound on the length of a value in any spelling: a byte for
// each token, and one for each six of a string. It stops counting past maxPart.
func leastSize(value []byte) (size int) {
	d := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true))
	for err := error(nil); err == nil && size <= maxPart; size++ {
		var quoted []byte
		if d.PeekKind() == '"' {
			quoted, err = d.ReadValue()
		} else {
			_, err = d.ReadToken()
		}
		size += len(quoted) / len(`\u0000`)
	}
	return size
}

// members reads an object. If names are given, it may have only those, once each.
func (r *reader) members(value []byte, what string, names ...string) (o jsonval.Object) {
	r.want(bytes.HasPrefix(value, []byte("{")), "%s must be an object", what)
	for name, member := range jsonval.Parts(value) {
		if names != nil {
			r.want(slices.Contains(names, name), "%s has no member %.64q", what, name)
			r.want(o.Get(name) == nil, "%s has the member %q twice", what, name)
		}
		if r.err != nil {
			return nil
		}
		o = append(o, jsonval.Member{Name: name, Value: member})
	}
	return o
}

func (r *reader) text(value []byte, what string) []byte {
	r.want(bytes.HasPrefix(value, []byte(`"`)), "%s must be a string", what)
	if r.err != nil {
		return nil
	}
	text, err := jsontext.AppendUnquote(nil, value)
	r.acceptable(err)
	return text
}

func (r *reader) base64(value []byte, what string) []byte {
	text := r.text(value, what)
	data, err := base64.StdEncoding.Strict().AppendDecode([]byte{}, text)
	// The decoder passes over line breaks, which the length then gives away.
	r.want(err == nil && base64.StdEncoding.EncodedLen(len(data)) == len(text), "%s must be in standard, padded base64", what)
	return data
}

func (r *reader) proof(value []byte) [][]byte {
	r.want(bytes.HasPrefix(value, []byte("[")), "a proof must be an array")
	hashes := [][]byte{}
	for _, item := range jsonval.Parts(value) {
		hash := r.base64(item, "a hash of a proof")
		if r.want(len(hash) == sha256.Size, "a hash of a proof must be 32 bytes long"); r.err != nil {
			break
		}
		hashes = append(hashes, hash)
	}
	return hashes
}

func (r *reader) item(value []byte) (it Item) {
	const what = "an item of receipts"
	item := r.members(r.part(value, 2, what), what, "receipt", "sig", "proof", "anchor_proofs")
	r.want(item.Get("receipt") != nil && item.Get("sig") != nil, what+" needs receipt and sig")
	if it.Proof = r.proof(item.Get("proof")); item.Get("anchor_proofs") != nil {
		it.AnchorProofs = map[string][][]byte{}
		for _, m := range r.members(item.Get("anchor_proofs"), "anchor_proofs") {
			it.AnchorProofs[m.Name] = r.proof(m.Value)
		}
	}
	var err error
	it.Entry, _, err = wire.Parse(slices.Concat([]byte(`{"receipt":`), item.Get("receipt"), []byte(`,"sig":`), item.Get("sig"), []byte("}")))
	r.err = cmp.Or(r.err, err)
	return it
}

func (r *reader) body(value []byte) []byte {
	body := r.members(value, "a body", "text", "base64")
	r.want(len(body) == 1, "a body has either text or base64")
	if body.Get("base64") != nil {
		return r.base64(body.Get("base64"), "a body's base64")
	}
	return r.text(body.Get("text"), "a body's text")
}
