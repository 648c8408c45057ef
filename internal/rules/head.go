package rules

import (
	"crypto/ed25519"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	headKey = "head"
	// Layout goes up with any new kind of receipt or change to a record, so that
	// an older writer never appends to a log that it cannot fully read. A log is
	// stored as layout 1 until a receipt needs layout 2; the fields that
	// layout 2 adds are zero until then, and so take no bytes.
	Layout = 2
	// FormerStep begins the step of a tool call that version 0.1 would name otherwise.
	// The rest of the step is the fingerprint of that name.
	FormerStep = "as-written:"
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
	Name     string    `json:"name,omitzero"`
	FirstKey string    `json:"first_key,omitzero"`
	Key      string    `json:"key,omitzero"` // signs the next receipt, and a checkpoint of this size
	Size     int64     `json:"size,omitzero"`
	Hash     string    `json:"hash,omitzero"`
	Time     time.Time `json:"time,omitzero"`
	// Latest is the latest time of any receipt. No receipt is more than SkewSeconds
	// earlier than one before it, which lets a search by time skip the rest.
	Latest      time.Time `json:"latest,omitzero"`
	SkewSeconds int64     `json:"skew_seconds,omitzero"`

	// FirstName differs from Name once the log has gone on as a successor.
	FirstName string `json:"first_name,omitzero"`
	// Handovers are the seqs of the receipts that changed the key or the name.
	Handovers []int64 `json:"handovers,omitzero"`
	// Sealed says that the log has moved, and only a restore may follow.
	Sealed bool  `json:"sealed,omitzero"`
	Hold   *Hold `json:"hold,omitzero"`
	// Required says that every agent needs a mandate.
	Required bool `json:"required,omitzero"`
	// Given says that some action's preimage holds its caller's values as they are.
	Given bool `json:"given,omitzero"`

	// Actions less Succeeded and Failed are open; see State.Open.
	Actions   int64 `json:"actions,omitzero"`
	Succeeded int64 `json:"succeeded,omitzero"`
	Failed    int64 `json:"failed,omitzero"`
	Replays   int64 `json:"replays,omitzero"`
	Refusals  int64 `json:"refusals,omitzero"`
	Agents    int64 `json:"agents,omitzero"`
	Mandates  int64 `json:"mandates,omitzero"`
	Anchors   int64 `json:"anchors,omitzero"`

	// Version is 2 from the log's first receipt of that version on, and else 0.
	Version int `json:"version,omitzero"`
	// Trial says that the log enforces nothing.
	Trial bool `json:"trial,omitzero"`
	// LateAgents appeared under version 2, and Askers are those of them that have had a request.
	LateAgents int64 `json:"late_agents,omitzero"`
	Askers     int64 `json:"askers,omitzero"`
}

// needsLayout2 reports whether version 0.1 must keep off a log that holds the receipt. Two
// sorts of authorization are of version 1, and yet it could have them paid twice. It would
// look for a gateway's payment in the wrong place and find it missing, and it would take a
// renamed tool call for a new one.
func needsLayout2(r *receipt.Receipt) bool {
	if r.V == 2 || r.Attempt == 0 || r.Intent == nil {
		return r.V == 2
	}
	_, gateways := RailScopeOf(r.Intent)
	return gateways || strings.HasPrefix(r.Context.Step, FormerStep)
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

// LoadHead completes a headless state, or a replay whose source holds what Flush saved.
// It does nothing to a state that has receipts.
func (s *State) LoadHead() error {
	if s.Head.Size > 0 {
		return nil
	}
	return s.loadHead()
}

func (s *State) loadHead() error {
	data, err := s.source(headKey)
	if err != nil {
		return err
	}
	var stored storedHead
	version, n := binary.Uvarint(data)
	switch {
	case data == nil:
	case version > Layout:
		return wire.Fault("unsupported", "the log was written by a newer Counterfoil; upgrade to use it")
	case !Decode(data[max(n, 0):], &stored) || version < uint64(max(stored.Head.Version, 1)):
		return errBadHead
	}
	s.layout = version
	s.Head, s.fresh, s.listsInUse = stored.Head, freshSet{all: stored.Open.Fresh}, stored.Open.InUse
	if !s.loadTree(stored.Frontier, stored.Tail) {
		return errBadHead
	}
	return nil
}

var errBadHead = errors.New("the log's head record cannot be read")

func (s *State) appendHead(dst []byte) []byte {
	stored := storedHead{Head: s.Head, Tail: string(s.tail), Open: openSet{s.fresh.all, s.listsInUse}}
	for _, hash := range s.tree.Hashes() {
		stored.Frontier = append(stored.Frontier, string(hash))
	}
	return Encode(binary.AppendUvarint(dst, max(s.layout, 1)), &stored)
}
