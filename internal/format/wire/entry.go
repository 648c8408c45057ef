// Package wire holds the bytes of an export: the envelope around a receipt, its
// hash, what is signed, and the checkpoint. Its errors are *receipt.Error.
package wire

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/syntax"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	signingContext = "counterfoil receipt v1\n"
	linePrefix     = `{"receipt":`
	sigPrefix      = `,"sig":"`
	lineSuffix     = `"}`
	sigChars       = 88 // of 64 bytes in base64
)

// An Entry is a receipt with its bytes, hash and signature.
type Entry struct {
	Receipt receipt.Receipt
	Bytes   []byte            // the RFC 8785 form of the receipt
	Hash    [sha256.Size]byte // of Bytes, as an RFC 6962 leaf
	ID      string            // Hash in hex
	Sig     []byte
	// Fault is what is wrong with the receipt's content. It counts only once the
	// signature is known to be good: until then it may be the mark of an edit.
	Fault error
}

// Encode checks a receipt and returns its entry, not yet signed.
func Encode(r *receipt.Receipt) (*Entry, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	e := &Entry{Receipt: *r}
	return e, e.setBytes(canon.Bytes(r))
}

func (e *Entry) setBytes(canonical []byte) error {
	if len(canonical) > syntax.MaxReceipt {
		return Fault("too_large", "the receipt is %d bytes long, past the limit of 128 KiB", len(canonical))
	}
	e.Bytes, e.Hash = canonical, tlog.RecordHash(canonical)
	e.ID = hex.EncodeToString(e.Hash[:])
	return nil
}

// Fingerprint returns the fingerprint of a receipt's intent. A derived preimage ends
// with it, which saves a hash, so the receipt must already have passed its Check.
func Fingerprint(r *receipt.Receipt) string {
	if p := r.Preimage; p != nil && p.Scope != r.Intent.Scope {
		return p.Scope[len(p.Scope)-2*sha256.Size:]
	}
	return r.Intent.Fingerprint()
}

// Message returns what the log's key signs.
func (e *Entry) Message() []byte {
	return append(append(make([]byte, 0, len(signingContext)+len(e.Hash)), signingContext...), e.Hash[:]...)
}

// Line returns the entry as a line of an export, without the newline.
func (e *Entry) Line() []byte {
	line := make([]byte, 0, len(linePrefix)+len(e.Bytes)+len(sigPrefix)+sigChars+len(lineSuffix))
	line = append(append(append(line, linePrefix...), e.Bytes...), sigPrefix...)
	return append(base64.StdEncoding.AppendEncode(line, e.Sig), lineSuffix...)
}

// Parse reads one JSON value of an export, in any spelling. It returns an entry
// or, for the last line, the signed checkpoint. It checks no signature.
// Entry.Bytes may share memory with value.
func Parse(value []byte) (e *Entry, checkpoint []byte, err error) { return new(Entry).Reuse(value) }

// Reuse parses a value into e, overwriting it and its Sig, to save allocations.
func (e *Entry) Reuse(value []byte) (_ *Entry, checkpoint []byte, err error) {
	if e.parseExact(value) {
		return e, nil, nil
	}
	canonical, err := canon.Transform(value)
	if err != nil {
		return nil, nil, Fault("malformed", "%v", err)
	}
	if e.parseExact(canonical) {
		return e, nil, nil
	}
	var members map[string]json.RawMessage
	var text string
	_ = json.Unmarshal(canonical, &members) // anything but an object leaves it empty
	if len(members) == 1 && canon.Decode(members["checkpoint"], &text) == nil && text != "" {
		return nil, []byte(text), nil
	}
	if len(members) != 2 || !bytes.HasPrefix(members["receipt"], []byte("{")) || canon.Decode(members["sig"], &text) != nil {
		return nil, nil, Fault("malformed", `expected an object with exactly the members "receipt" and "sig", or "checkpoint" alone`)
	}
	*e = Entry{}
	if !e.setSig([]byte(text)) {
		return nil, nil, Fault("malformed", "sig must be 64 bytes in standard, padded base64")
	}
	if err := e.setBytes(members["receipt"]); err != nil {
		return nil, nil, err
	}
	e.Fault = decodeReceipt(e.Bytes, &e.Receipt)
	return e, nil, nil
}

// parseExact is the fast path, for a line just as we write it.
func (e *Entry) parseExact(line []byte) bool {
	rest, hasPrefix := bytes.CutPrefix(line, []byte(linePrefix))
	rest, hasSuffix := bytes.CutSuffix(rest, []byte(lineSuffix))
	if !hasPrefix || !hasSuffix || len(rest) < sigChars {
		return false
	}
	canonical, hasSig := bytes.CutSuffix(rest[:len(rest)-sigChars], []byte(sigPrefix))
	*e = Entry{Sig: e.Sig}
	if !hasSig || !e.setSig(rest[len(rest)-sigChars:]) || e.setBytes(canonical) != nil || !canon.Exact(canonical, &e.Receipt) {
		return false
	}
	if r := &e.Receipt; r.V == 1 && r.Version() > 1 { // to version 1 those members are unknown
		return false
	}
	e.Fault = e.Receipt.Check()
	return true
}

var strictBase64 = base64.StdEncoding.Strict()

func (e *Entry) setSig(text []byte) bool {
	var err error
	e.Sig, err = strictBase64.AppendDecode(e.Sig[:0], text)
	return err == nil && len(text) == sigChars && len(e.Sig) == ed25519.SignatureSize
}

// decodeReceipt looks at the version and kind first, because one that we do not
// know may give the other members other types.
func decodeReceipt(canonical []byte, r *receipt.Receipt) error {
	var version struct {
		V    int          `json:"v"`
		Kind receipt.Kind `json:"kind"`
	}
	if err := canon.Decode(canonical, &version); err != nil {
		return Fault("bad_receipt", "%v", err)
	}
	decodeErr := canon.DecodeVersion(canonical, r, version.V)
	r.V, r.Kind = version.V, version.Kind
	err := r.Check()
	if decodeErr != nil && Code(err) != "unsupported" {
		return Fault("bad_receipt", "%v", decodeErr)
	}
	return err
}
