package rules

import (
	"crypto/sha256"
	"fmt"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"

	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// The RFC 6962 tree is kept as tiles of 16 leaves and the nodes above them, so any
// root or proof costs a few look-ups and a receipt costs an eighth of a record.
const (
	tileLevel = 4
	tileBytes = sha256.Size << tileLevel
)

var trees = compact.RangeFactory{Hash: hashChildren}

func hashChildren(left, right []byte) []byte {
	buf := [1 + 2*sha256.Size]byte{1}
	copy(buf[1:], left)
	copy(buf[1+sha256.Size:], right)
	sum := sha256.Sum256(buf[:])
	return sum[:]
}

func nodeKey(level uint, index uint64) string { return nodes.nth(string(rune(level)), int64(index)) }

// loadTree reports whether the parts fit the head's size.
func (s *State) loadTree(frontier []string, tail string) bool {
	hashes := make([][]byte, len(frontier))
	for i, hash := range frontier {
		hashes[i] = []byte(hash)
	}
	tree, err := trees.NewRange(0, uint64(s.Head.Size), hashes)
	s.tree, s.tail = tree, []byte(tail)
	return err == nil && int64(len(tail)) == s.Head.Size%(1<<tileLevel)*sha256.Size
}

func (s *State) grow(leaf [sha256.Size]byte) error {
	s.tail = append(s.tail, leaf[:]...)
	return s.tree.Append(leaf[:], func(id compact.NodeID, hash []byte) {
		if id.Level == tileLevel {
			put(s, nodeKey(id.Level, id.Index), string(s.tail))
			s.tail = s.tail[:0]
		} else if id.Level > tileLevel {
			put(s, nodeKey(id.Level, id.Index), string(hash))
		}
	})
}

// node returns the hash of a complete subtree.
func (s *State) node(id compact.NodeID) []byte {
	if id.Level > tileLevel {
		return s.stored(nodeKey(id.Level, id.Index), sha256.Size)
	}
	first, _ := id.Coverage()
	tile := s.tail
	if first>>tileLevel < s.tree.End()>>tileLevel {
		tile = s.stored(nodeKey(tileLevel, first>>tileLevel), tileBytes)
	}
	return rootOf(tile[first*sha256.Size%tileBytes:][:sha256.Size<<id.Level])
}

func (s *State) stored(key string, size int) []byte {
	out := make([]byte, size)
	copy(out, need[string](s, key))
	return out
}

func rootOf(leaves []byte) []byte {
	if len(leaves) == sha256.Size {
		return append([]byte(nil), leaves...)
	}
	return hashChildren(rootOf(leaves[:len(leaves)/2]), rootOf(leaves[len(leaves)/2:]))
}

func (s *State) hashes(ids []compact.NodeID) [][]byte {
	hashes := make([][]byte, len(ids))
	for i, id := range ids {
		hashes[i] = s.node(id)
	}
	return hashes
}

func (s *State) root(size int64) (root [sha256.Size]byte) {
	// Neither call fails for a range that starts at 0 and has all its nodes.
	tree, _ := trees.NewRange(0, uint64(size), s.hashes(compact.RangeNodes(0, uint64(size), nil)))
	hash, _ := tree.GetRootHash(nil)
	copy(root[:], hash)
	return root
}

// Leaf returns the hash of receipt seq, which must be in the log.
func (s *State) Leaf(seq int64) ([sha256.Size]byte, error) {
	return [sha256.Size]byte(s.node(compact.NewNodeID(0, uint64(seq)))), s.finish(nil)
}

// Root returns the root of the first size receipts.
func (s *State) Root(size int64) ([sha256.Size]byte, error) {
	if size < 1 || size > s.Head.Size {
		return [sha256.Size]byte{}, fmt.Errorf("the log has %d receipts, not %d", s.Head.Size, size)
	}
	return s.root(size), s.finish(nil)
}

// Inclusion proves that receipt seq is among the first size.
func (s *State) Inclusion(seq, size int64) ([][]byte, error) {
	return s.prove(proof.Inclusion, seq, size)
}

// Consistency proves that the first size receipts extend the first old.
func (s *State) Consistency(old, size int64) ([][]byte, error) {
	return s.prove(proof.Consistency, old, size)
}

func (s *State) prove(plan func(uint64, uint64) (proof.Nodes, error), n, size int64) ([][]byte, error) {
	if n < 0 || size < n || size > s.Head.Size {
		return nil, fmt.Errorf("a log of %d receipts has no proof from %d to %d", s.Head.Size, n, size)
	}
	path, err := plan(uint64(n), uint64(size))
	if err != nil {
		return nil, err
	}
	hashes := s.hashes(path.IDs)
	if err := s.finish(nil); err != nil {
		return nil, err
	}
	return path.Rehash(hashes, hashChildren)
}

// Checkpoint returns the checkpoint of the receipts so far.
func (s *State) Checkpoint() wire.Checkpoint {
	c := wire.Checkpoint{Name: s.Head.Name, Size: s.Head.Size}
	root, _ := s.tree.GetRootHash(nil) // fails only for a range that starts past 0
	copy(c.Root[:], root)
	return c
}
