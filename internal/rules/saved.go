package rules

import (
	"crypto/sha256"

	"github.com/transparency-dev/merkle/compact"
)

// Flush passes a verifier's head and all its unsaved records to spill, so that
// Replay and LoadHead can go on from them later.
func (s *State) Flush() {
	for _, cells := range []map[string]cell{s.cold, s.hot} {
		for key, c := range cells {
			if c.unsaved {
				s.spillOne(key, c.value)
				cells[key] = cell{value: c.value}
			}
		}
	}
	s.spill(headKey, s.appendHead(nil))
}

// Leaf returns the hash of receipt seq, which must be in the log.
func (s *State) Leaf(seq int64) ([sha256.Size]byte, error) {
	return [sha256.Size]byte(s.node(compact.NewNodeID(0, uint64(seq)))), s.finish(nil)
}
