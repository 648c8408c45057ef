package attest

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/receipt"
)

// The types of anchor.
const (
	TypeWitness = "witness"
	TypeStamp   = "rfc3161"
	TypeEVM     = "evm"
)

// What became of an anchor.
const (
	Checked    = "checked"
	NotChecked = "not_checked"
	Invalid    = "invalid"
)

// An Anchor is an anchor receipt, as it was judged.
type Anchor struct {
	Seq    int64  `json:"seq"`
	Type   string `json:"type"`
	Target string `json:"target,omitzero"` // as the log states it; not verified
	Reach  int64  `json:"reach"`           // it covers this many receipts, from the first
	Beyond int64  `json:"beyond"`
	Status string `json:"status"`
	Cause  string `json:"cause,omitzero"` // why it is not Checked
	// Time is by the clock of the witness or time-stamp authority.
	Time time.Time `json:"time,omitzero"`

	TxHash  string `json:"anchor_tx_hash,omitzero"`
	ChainID int64  `json:"chain_id,omitzero"`
	Block   int64  `json:"block,omitzero"`
}

// A Source sums up the good anchors of one witness or root that the auditor gave.
type Source struct {
	Type    string    `json:"type"`
	Name    string    `json:"name"`
	Anchors int64     `json:"anchors"`
	Reach   int64     `json:"reach"`
	Beyond  int64     `json:"beyond"`
	First   time.Time `json:"first_time,omitzero"`
	Last    time.Time `json:"last_time,omitzero"` // of the anchor that reaches furthest
}

func (s *Source) count(a *Anchor, at time.Time) {
	if s.Anchors++; s.Anchors == 1 {
		s.First = at
	}
	if a.Reach > s.Reach {
		s.Reach, s.Last = a.Reach, at
	}
	a.Status, a.Cause, a.Time = Checked, "", at
}

// A Tally judges a log's anchors against the witness keys and roots that the auditor gave.
type Tally struct {
	Seen
	Anchors []Anchor
	Sources []Source // the witnesses, then the roots

	witnesses []Witness
	quorum    int
	roots     []Root
}

// NewTally demands a cosignature from quorum of the witnesses, and a stamp under each root.
func NewTally(witnesses []Witness, quorum int, roots []Root) *Tally {
	t := &Tally{witnesses: witnesses, quorum: quorum, roots: roots, Anchors: []Anchor{}, Sources: []Source{}}
	for _, w := range witnesses {
		t.Sources = append(t.Sources, Source{Type: TypeWitness, Name: w.String()})
	}
	for _, r := range roots {
		t.Sources = append(t.Sources, Source{Type: TypeStamp, Name: r.Name})
	}
	return t
}

// Add takes a receipt that has passed the rules, which tie an anchor's checkpoint to the log.
func (t *Tally) Add(r *receipt.Receipt) {
	t.See(r)
	if r.Kind != receipt.KindAnchor {
		return
	}
	in := r.Anchor
	c, err := wire.ParseCheckpoint([]byte(in.Checkpoint))
	a := Anchor{Seq: r.Seq, Type: in.Type, Target: in.Target, Reach: c.Size, Status: NotChecked, TxHash: in.TxHash, ChainID: in.ChainID, Block: in.Block}
	switch {
	case err != nil:
	case in.Type == TypeWitness:
		err = t.cosigned(&a, in.Checkpoint)
	case in.Type == TypeStamp:
		err = t.stamped(&a, in.Token, c.Text())
	default:
		a.Cause = "a chain cannot be read offline; use 'counterfoil anchor check'"
	}
	if err != nil {
		a.Status, a.Cause, a.Time = Invalid, err.Error(), time.Time{}
	}
	t.Anchors = append(t.Anchors, a)
}

func (t *Tally) cosigned(a *Anchor, signed string) error {
	a.Cause = "its key was not given with --witness"
	for i, w := range t.witnesses {
		if at, err := w.Cosigned(signed); err == nil {
			t.Sources[i].count(a, at)
		} else if !errors.Is(err, ErrOtherSigner) {
			return err
		}
	}
	return nil
}

func (t *Tally) stamped(a *Anchor, token, text string) error {
	if len(t.roots) == 0 {
		a.Cause = "no --tsa-root was given"
		return nil
	}
	der, err := base64.StdEncoding.DecodeString(token)
	if err != nil {
		return errors.New("the time stamp is corrupt: it is not base64")
	}
	stamp, err := ReadStamp(der, text)
	if err != nil {
		return err
	}
	a.Cause = fmt.Sprintf("its issuer, %.100q, does not lead to a --tsa-root", stamp.Signer.Subject)
	for i, root := range t.roots {
		if root.Issued(stamp) == nil {
			t.Sources[len(t.witnesses)+i].count(a, stamp.Time)
		}
	}
	return nil
}

// Finish fills in what lies beyond each anchor and source, once all receipts are in.
func (t *Tally) Finish() {
	for i := range t.Anchors {
		t.Anchors[i].Beyond = t.Beyond(t.Anchors[i].Reach)
	}
	for i := range t.Sources {
		t.Sources[i].Beyond = t.Beyond(t.Sources[i].Reach)
	}
}

// Reach returns how many receipts are covered by all that the auditor asked for:
// a quorum of the witnesses, and each root. It is 0 if they asked for nothing.
// The error has the code bad_anchor or no_anchor.
func (t *Tally) Reach() (int64, error) {
	for _, a := range t.Anchors {
		if a.Status == Invalid {
			return 0, wire.Fault("bad_anchor", "the anchor in receipt %d, of the first %d receipts: %s", a.Seq, a.Reach, a.Cause)
		}
	}
	var witnessed, demanded []int64
	for _, s := range t.Sources {
		switch {
		case s.Type == TypeStamp && s.Anchors == 0:
			return 0, wire.Fault("no_anchor", "there is no time stamp whose issuer leads to the root in %s", s.Name)
		case s.Type == TypeStamp:
			demanded = append(demanded, s.Reach)
		case s.Anchors > 0:
			witnessed = append(witnessed, s.Reach)
		}
	}
	if len(witnessed) < t.quorum {
		return 0, wire.Fault("no_anchor", "cosigned by %d of your %d witnesses, and the quorum is %d", len(witnessed), len(t.witnesses), t.quorum)
	}
	if t.quorum > 0 { // a witness of a longer log has vouched for each shorter one
		slices.Sort(witnessed)
		demanded = append(demanded, witnessed[len(witnessed)-t.quorum])
	}
	if len(demanded) == 0 {
		return 0, nil
	}
	return slices.Min(demanded), nil
}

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
