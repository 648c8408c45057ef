package console

import (
	"encoding/binary"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
)

// The postings in memory take at most termBuckets × blockSize bytes, which is 8 MiB.
const (
	termBuckets = 1 << 13
	postingSize = 8 // 32 bits of a term's hash, and a seq
	blockSize   = 128 * postingSize
)

// terms lead from a word or an id to the receipts that hold it. They keep no text, only 45
// bits of a keyed hash: 13 choose the bucket, and 32 are in the posting.
type terms struct {
	seed    maphash.Seed
	file    *scratch
	buckets []bucket
}

// A bucket's postings are in order of seq. Each block but the last is in the file.
type bucket struct {
	starts []uint32 // the first seq of each block
	last   []byte
}

func newTerms(s *scratch) terms { return terms{maphash.MakeSeed(), s, make([]bucket, termBuckets)} }

func (t *terms) place(term string) (bucket int, hash uint32) {
	sum := maphash.String(t.seed, term)
	return int(sum >> 32 % termBuckets), uint32(sum)
}

func blockKey(bucket, block int) string { return "t" + strconv.Itoa(block*termBuckets+bucket) }

func (t *terms) post(term string, seq int64) {
	n, hash := t.place(term)
	b := &t.buckets[n]
	if len(b.last) == blockSize {
		t.file.records.Put(blockKey(n, len(b.starts)-1), b.last)
		b.last = b.last[:0]
	}
	if len(b.last) == 0 {
		b.starts = append(b.starts, uint32(seq))
	}
	b.last = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(b.last, hash), uint32(seq))
}

// A cursor goes back through the postings of one term.
type cursor struct {
	*terms
	bucket int
	hash   uint32
	block  int    // the number of the one that it is in
	left   []byte // the postings of that block which it has not passed
}

// seek returns the greatest seq with the term that is at most seq, or -1. Seq must never rise between calls.
func (c *cursor) seek(seq int64) int64 {
	starts := c.buckets[c.bucket].starts
	for {
		for ; len(c.left) > 0; c.left = c.left[:len(c.left)-postingSize] {
			p := c.left[len(c.left)-postingSize:]
			if at := int64(binary.LittleEndian.Uint32(p[4:])); at <= seq && binary.LittleEndian.Uint32(p) == c.hash {
				return at
			}
		}
		later, _ := slices.BinarySearch(starts[:c.block], uint32(seq+1))
		if later == 0 {
			return -1
		}
		if c.block, c.left = later-1, c.buckets[c.bucket].last; later < len(starts) {
			c.left = c.file.get(blockKey(c.bucket, c.block))
		}
	}
}

// find returns up to limit receipts before a seq that have all of some terms, newest first.
func (t *terms) find(wanted []string, before int64, limit int) (seqs []int64, _ error) {
	var cursors []*cursor
	for _, term := range wanted {
		n, hash := t.place(term)
		cursors = append(cursors, &cursor{terms: t, bucket: n, hash: hash, block: len(t.buckets[n].starts)})
	}
	// Each cursor in turn lowers seq to its own next, until a round leaves it as it was.
	for seq := min(before, math.MaxUint32) - 1; seq >= 0 && len(cursors) > 0 && len(seqs) < limit; {
		tried := seq
		for _, c := range cursors {
			seq = c.seek(seq)
		}
		if seq == tried {
			seqs, seq = append(seqs, seq), seq-1
		}
	}
	return seqs, t.file.err
}
