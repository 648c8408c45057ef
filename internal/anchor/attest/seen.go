package attest

import "github.com/counterfoil/counterfoil/receipt"

// Seen remembers which receipts an input holds, as ranges of seqs.
type Seen struct {
	// Packet is set if the input is a packet. Only its action's receipts then count.
	Packet bool

	all, ofActions spans
}

// spans are runs of seqs, each [from, to).
type spans [][2]int64

func (s spans) with(seq int64) spans {
	if n := len(s); n > 0 && s[n-1][1] == seq {
		s[n-1][1]++
		return s
	}
	return append(s, [2]int64{seq, seq + 1})
}

// See notes a receipt.
func (s *Seen) See(r *receipt.Receipt) {
	if s.all = s.all.with(r.Seq); r.Ref != "" {
		s.ofActions = s.ofActions.with(r.Seq)
	}
}

// SeeFirst notes that the input goes on from the first n receipts of an export, in place
// of all that was noted.
func (s *Seen) SeeFirst(n int64) { s.all = spans{{0, n}} }

// Beyond counts those that lie past the log's first reach receipts.
func (s *Seen) Beyond(reach int64) (n int64) {
	counted := s.all
	if s.Packet {
		counted = s.ofActions
	}
	for _, span := range counted {
		n += max(0, span[1]-max(span[0], reach))
	}
	return n
}
