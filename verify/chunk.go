package verify

import (
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
)

// A longer batch costs less for each signature, so the chunks share all the room
// that the verifier's memory allows, however many cores there are.
const (
	maxAhead   = 2880    // values in all chunks
	valueBytes = 1 << 10 // what a value is allowed, on average
)

// A value is one JSON value of the export, or the error that stands in its place.
type value struct {
	line       int64
	end        int // in the chunk's text
	entry      *wire.Entry
	checkpoint []byte
	err        error // wire.ErrEnd after the last value
}

// A chunk is a run of values, which one core parses and checks ahead of the replay.
type chunk struct {
	text    []byte
	values  []value
	entries []wire.Entry // room for those of the values
	ready   chan struct{}

	// The signatures before values[good] have been checked, the latest under key.
	key     string
	good    int
	refused bool // values[good] is known not to be signed by key
}

// read fills the chunk with up to n values, and reports whether more may follow.
func (c *chunk) read(s *wire.Scanner, n int) bool {
	*c = chunk{text: c.text[:0], values: c.values[:0], entries: c.entries, ready: make(chan struct{})}
	var v value
	for v.err == nil && len(c.values) < n && len(c.text) < n*valueBytes {
		c.text, v.line, v.err = s.Next(c.text)
		v.end = len(c.text)
		c.values = append(c.values, v)
	}
	return v.err == nil
}

func (c *chunk) parse() {
	if len(c.entries) < len(c.values) {
		c.entries = make([]wire.Entry, len(c.values))
	}
	clear(c.entries[len(c.values):]) // or they would hold on to old receipts
	start := 0
	for i := range c.values {
		v := &c.values[i]
		if v.err == nil {
			v.entry, v.checkpoint, v.err = c.entries[i].Reuse(c.text[start:v.end])
		}
		if v.err != nil {
			return
		}
		start = v.end
	}
}

// checkSignatures checks receipts from values[from] on, as far as key may reach:
// a receipt that names a key may hand over to it.
func (c *chunk) checkSignatures(key string, from int) {
	msgs, sigs := make([][]byte, 0, len(c.values)-from), make([][]byte, 0, len(c.values)-from)
	for _, v := range c.values[from:] {
		if v.entry == nil {
			break
		}
		msgs, sigs = append(msgs, v.entry.Message()), append(sigs, v.entry.Sig)
		if v.entry.Receipt.Key != "" {
			break
		}
	}
	c.key, c.good, c.refused = key, from+len(msgs), false
	if bad := sig.FirstBad(rules.PublicKey(key), msgs, sigs); bad >= 0 {
		c.good, c.refused = from+bad, true
	}
}

// signed reports whether key signed values[i]. It is asked in order. The work
// done ahead guessed at the key, and counts only if the guess was right.
func (c *chunk) signed(i int, key string) bool {
	if key != c.key || i >= c.good && !c.refused {
		c.checkSignatures(key, i)
	}
	return i < c.good
}
