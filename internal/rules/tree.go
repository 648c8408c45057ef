package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/transparency-dev/merkle/compact"

	"github.com/counterfoil/counterfoil/internal/wire"
)

// StoredLevel is the lowest level of the RFC 6962 tree that is kept. A node
// below it is hashed again from its few receipts.
const StoredLevel = 5

var trees = compact.RangeFactory{Hash: func(left, right []byte) []byte {
	buf := [1 + 2*sha256.Size]byte{1}
	copy(buf[1:], left)
	copy(buf[1+sha256.Size:], right)
	sum := sha256.Sum256(buf[:])
	return sum[:]
}}

func nodeKey(id compact.NodeID) string { return fmt.Sprintf("node/%d/%d", id.Level, id.Index) }

func (s *State) loadTree() (err error) {
	hashes := make([][]byte, len(s.Head.Frontier))
	for i, text := range s.Head.Frontier {
		if hashes[i], err = hex.DecodeString(text); err != nil {
			return err
		}
	}
	s.tree, err = trees.NewRange(0, uint64(s.Head.Size), hashes)
	return err
}

func (s *State) grow(leaf [sha256.Size]byte) error {
	return s.tree.Append(leaf[:], func(id compact.NodeID, hash []byte) {
		if id.Level >= StoredLevel {
			put(s, nodeKey(id), hex.EncodeToString(hash))
		}
	})
}

// Node returns the hash of a complete subtree at or above StoredLevel.
func (s *State) Node(id compact.NodeID) ([]byte, error) {
	text, found := get[string](s, nodeKey(id))
	if err := s.finish(expected(found, nodeKey(id))); err != nil {
		return nil, err
	}
	return hex.DecodeString(text)
}

// Checkpoint returns the checkpoint of the receipts so far.
func (s *State) Checkpoint() wire.Checkpoint {
	c := wire.Checkpoint{Name: s.Head.Name, Size: s.Head.Size}
	root, _ := s.tree.GetRootHash(nil) // fails only for a range that starts past 0
	copy(c.Root[:], root)
	return c
}

// expected is the error for a record that other records say must be there.
func expected(found bool, key string) error {
	if found {
		return nil
	}
	return fmt.Errorf("the record %s is missing", key)
}
