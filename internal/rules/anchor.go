package rules

import (
	"sort"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
)

// An Anchored says where an anchor is and how far it reaches.
type Anchored struct {
	Seq    int64     `json:"seq,omitzero"`
	Size   int64     `json:"size,omitzero"`
	Type   string    `json:"type,omitzero"`
	Target string    `json:"target,omitzero"`
	Time   time.Time `json:"time,omitzero"`
}

// anchor demands that an anchor is of this log's own past. Whether the outsider
// really gave it is for the auditor to check, with keys that the log cannot supply.
func (s *State) anchor(e *wire.Entry) error {
	r := &e.Receipt
	c, err := wire.ParseCheckpoint([]byte(r.Anchor.Checkpoint))
	if err != nil || c.Name != s.Head.Name || c.Size > r.Seq || c.Root != s.root(c.Size) {
		return wire.Fault("bad_anchor", "the anchor's checkpoint is not one of the receipts before it")
	}
	put(s, anchorList.nth("", s.Head.Anchors), Anchored{r.Seq, c.Size, r.Anchor.Type, r.Anchor.Target, r.Time})
	s.Head.Anchors++
	return nil
}

// NthAnchor returns the nth anchor, from 0 to Head.Anchors-1.
func (s *State) NthAnchor(n int64) (Anchored, error) {
	return need[Anchored](s, anchorList.nth("", n)), s.finish(nil)
}

// AnchorsAfter calls fn with the anchors recorded after receipt seq, until fn returns false.
func (s *State) AnchorsAfter(seq int64, fn func(Anchored) bool) error {
	nth := func(n int) Anchored { return need[Anchored](s, anchorList.nth("", int64(n))) }
	count := int(s.Head.Anchors)
	for n := sort.Search(count, func(n int) bool { return nth(n).Seq > seq }); n < count; n++ {
		if a := nth(n); s.err != nil || !fn(a) {
			break
		}
	}
	return s.finish(nil)
}
