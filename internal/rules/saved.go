package rules

import (
	"crypto/sha256"

	"github.com/transparency-dev/merkle/compact"
)

// Flush passes a verifier's head and all its unsaved records to spill, so that
// ReplayFrom can go on from them later.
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

// ReplayFrom is Replay for a source that holds what Flush saved.
func ReplayFrom(source Source, spill func(key string, value []byte)) (*State, error) {
	s := Replay(source, spill)
	return s, s.loadHead()
}

// Leaf returns the hash of receipt seq, which must be in the log.
func (s *State) Leaf(seq int64) ([sha256.Size]byte, error) {
	return [sha256.Size]byte(s.node(compact.NewNodeID(0, uint64(seq)))), s.finish(nil)
}

// Encode appends the bytes of the value that record points to, in the form in which
// the rules keep their own records. It is for notes that are saved beside those.
func Encode(dst []byte, record any) []byte { return encode(dst, record) }

// Decode undoes Encode into a zero value, and reports whether data was one whole record.
func Decode(data []byte, record any) bool { return decode(data, record) }
