package rules

import (
	"crypto/ed25519"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
)

const (
	headKey = "head"
	// Layout goes up with any new kind of receipt or change to a record, so that
	// an older writer never appends to a log that it cannot fully read.
	Layout = 1
)

// A storedHead follows the layout, a uvarint, under headKey.
type storedHead struct {
	Head     Head
	Frontier []string // of the tree
	Tail     string
	Open     openSet
}

// A Head sums up a log.
type Head struct {
	Name     string
	FirstKey string
	Key      string // signs the next receipt, and a checkpoint of this size
	Size     int64
	Hash     string
	Time     time.Time
	// Latest is the latest time of any receipt. No receipt is more than SkewSeconds
	// earlier than one before it, which lets a search by time skip the rest.
	Latest      time.Time
	SkewSeconds int64

	// FirstName differs from Name once the log has gone on as a successor.
	FirstName string
	// Handovers are the seqs of the receipts that changed the key or the name.
	Handovers []int64
	// Sealed says that the log has moved, and only a restore may follow.
	Sealed bool
	Hold   *Hold
	// Required says that every agent needs a mandate.
	Required bool
	// Given says that some action's preimage holds its caller's values as they are.
	Given bool

	// Actions less Succeeded and Failed are open; see State.Open.
	Actions   int64
	Succeeded int64
	Failed    int64
	Replays   int64
	Refusals  int64
	Agents    int64
	Mandates  int64
	Anchors   int64
}

// Prev returns the prev of the next receipt.
func (h *Head) Prev() string {
	if h.Size == 0 {
		return strings.Repeat("0", 64)
	}
	return h.Hash
}

// PublicKey decodes a key that a checked receipt holds.
func PublicKey(key string) ed25519.PublicKey {
	raw, _ := hex.DecodeString(key)
	return raw
}

func (s *State) loadHead() error {
	data, err := s.source(headKey)
	if err != nil {
		return err
	}
	var stored storedHead
	switch version, n := binary.Uvarint(data); {
	case data == nil:
	case version > Layout:
		return wire.Fault("unsupported", "the log was written by a newer Counterfoil; upgrade to use it")
	case version != Layout || !decode(data[n:], &stored):
		return errBadHead
	}
	s.Head, s.open = stored.Head, stored.Open
	if !s.loadTree(stored.Frontier, stored.Tail) {
		return errBadHead
	}
	return nil
}

var errBadHead = errors.New("the log's head record cannot be read")

func (s *State) appendHead(dst []byte) []byte {
	stored := storedHead{Head: s.Head, Tail: string(s.tail), Open: s.open}
	for _, hash := range s.tree.Hashes() {
		stored.Frontier = append(stored.Frontier, string(hash))
	}
	return encode(binary.AppendUvarint(dst, Layout), &stored)
}
