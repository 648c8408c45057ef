package rules

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/canon"
	"github.com/counterfoil/counterfoil/internal/wire"
)

const (
	headKey = "head"
	// Layout goes up with any new kind of receipt or change to a record, so that
	// an older writer never appends to a log that it cannot fully read.
	Layout = 1
)

// A Head sums up a log.
type Head struct {
	Layout   int       `json:"layout"`
	Name     string    `json:"name"`
	FirstKey string    `json:"first_key"`
	Key      string    `json:"key"` // signs the next receipt, and a checkpoint of this size
	Size     int64     `json:"size"`
	Hash     string    `json:"hash"`
	Time     time.Time `json:"time"`
	// Latest is the latest time of any receipt. No receipt is more than SkewSeconds
	// earlier than one before it, which lets a search by time skip the rest.
	Latest      time.Time           `json:"latest"`
	SkewSeconds int64               `json:"skew_seconds"`
	Frontier    []string            `json:"frontier"`
	Tail        string              `json:"tail"`   // the leaves past the last full tile, in hex
	InUse       string              `json:"in_use"` // inUse, in hex
	inUse       [openLists / 8]byte // a bit for each list of open actions that is not empty

	// FirstName differs from Name once the log has gone on as a successor.
	FirstName string `json:"first_name"`
	// Handovers are the seqs of the receipts that changed the key or the name.
	Handovers []int64 `json:"handovers,omitzero"`
	// Sealed says that the log has moved, and only a restore may follow.
	Sealed bool  `json:"sealed,omitzero"`
	Hold   *Hold `json:"hold,omitzero"`
	// Required says that every agent needs a mandate.
	Required bool `json:"required,omitzero"`

	// Actions less Succeeded and Failed are open; see State.Open.
	Actions   int64 `json:"actions"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Replays   int64 `json:"replays"`
	Refusals  int64 `json:"refusals"`
	Agents    int64 `json:"agents"`
	Mandates  int64 `json:"mandates"`
	Anchors   int64 `json:"anchors"`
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
	if data != nil && (!canon.Exact(data, &s.Head) || s.Head.Layout != Layout) {
		var other struct{ Layout int }
		if json.Unmarshal(data, &other) == nil && other.Layout > Layout {
			return wire.Fault("unsupported", "the log was written by a newer Counterfoil; upgrade to use it")
		}
		return fmt.Errorf("the record %s cannot be read", headKey)
	}
	if inUse, err := hex.DecodeString(s.Head.InUse); err != nil || copy(s.Head.inUse[:], inUse) != len(s.Head.inUse) && data != nil {
		return fmt.Errorf("the record %s cannot be read", headKey)
	}
	return s.loadTree()
}

func (s *State) encodeHead() []byte {
	head := s.Head
	head.Frontier, head.Tail, head.InUse = nil, hex.EncodeToString(s.tail), hex.EncodeToString(head.inUse[:])
	for _, hash := range s.tree.Hashes() {
		head.Frontier = append(head.Frontier, hex.EncodeToString(hash))
	}
	return canon.Append(nil, &head)
}
