package rules

import (
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/canon"
	"github.com/counterfoil/counterfoil/internal/sig"
	"github.com/counterfoil/counterfoil/internal/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

const (
	headKey = "head"
	// layout goes up with any new kind of receipt or change to a record, so that
	// an older writer never appends to a log that it cannot fully read.
	layout = 1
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
	Frontier []string  `json:"frontier"`

	// Actions less Succeeded and Failed are open; see State.Open.
	Actions   int64 `json:"actions"`
	Succeeded int64 `json:"succeeded"`
	Failed    int64 `json:"failed"`
	Replays   int64 `json:"replays"`
	Refusals  int64 `json:"refusals"`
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
	if data != nil && (!canon.Exact(data, &s.Head) || s.Head.Layout != layout) {
		var other struct{ Layout int }
		if json.Unmarshal(data, &other) == nil && other.Layout > layout {
			return wire.Fault("unsupported", "the log was written by a newer Counterfoil; upgrade to use it")
		}
		return fmt.Errorf("the record %s cannot be read", headKey)
	}
	return s.loadTree()
}

func (s *State) encodeHead() []byte {
	head := s.Head
	head.Frontier = nil
	for _, hash := range s.tree.Hashes() {
		head.Frontier = append(head.Frontier, hex.EncodeToString(hash))
	}
	return canon.Append(nil, &head)
}

// Apply judges the next receipt, whose content is free of faults and whose
// signature is the caller's to check. If the receipt breaks a rule, the error is
// a *receipt.Error and the state is as it was.
func (s *State) Apply(e *wire.Entry) error {
	before := s.Head
	err := s.apply(e)
	if err == nil && s.err == nil {
		s.Head.Size, s.Head.Hash, s.Head.Time = s.Head.Size+1, e.ID, e.Receipt.Time
		err = s.grow(e.Hash)
	}
	if err = s.finish(err); err != nil {
		s.Head = before
	}
	return err
}

func (s *State) apply(e *wire.Entry) error {
	r := &e.Receipt
	switch {
	case r.Seq != s.Head.Size:
		return wire.Fault("bad_sequence", "receipt %d stands where receipt %d belongs: one is missing, repeated or out of order", r.Seq, s.Head.Size)
	case r.Prev != s.Head.Prev():
		return wire.Fault("bad_link", "prev is not the hash of the receipt before")
	case (r.Kind == receipt.Genesis) != (r.Seq == 0):
		return wire.Fault("bad_genesis", "a log has one genesis, and it comes first")
	}
	switch r.Kind {
	case receipt.Genesis:
		return s.begin(r)
	case receipt.Authorization:
		return s.authorize(e)
	case receipt.Outcome:
		return s.settle(e)
	case receipt.Finding:
		return s.find(e)
	case receipt.Replay, receipt.Refusal:
		return s.count(r)
	}
	return wire.Fault("unsupported", "no rule covers a receipt of kind %q", r.Kind)
}

func (s *State) begin(r *receipt.Receipt) error {
	if err := sig.CheckKey(PublicKey(r.Key)); err != nil {
		return wire.Fault("bad_genesis", "the log's key is not usable: %v", err)
	}
	s.Head = Head{Layout: layout, Name: r.Name, FirstKey: r.Key, Key: r.Key}
	return nil
}

// count notes replays and refusals. No rule depends on them.
func (s *State) count(r *receipt.Receipt) error {
	var replays, refusals int64
	if r.Kind == receipt.Replay {
		replays = r.Count
	} else {
		refusals = r.Count
	}
	s.Head.Replays += replays
	s.Head.Refusals += refusals
	if r.Ref == "" {
		return nil
	}
	return s.update(r, func(a *action) error {
		a.Public.Replays += replays
		a.Public.Refusals += refusals
		return nil
	})
}
