// Package prove chooses the receipts of an action's packet and proves each of them. The
// log uses it on its store, and the auditor's sampler on an export.
package prove

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxIdle is how many replays a packet holds, and how many lookups that found
// out nothing. They change no state, and there can be any number of them.
const maxIdle = 3

// anchorReach is how many of the anchors after an action are searched for other targets.
const anchorReach = 4096

// ErrMissing says that the source lacks a receipt which the packet needs.
var ErrMissing = errors.New("missing")

// A Source calls fn with the receipts in [from, to), which fn may keep. If a kind is
// given, it may leave out those of other kinds.
type Source func(from, to int64, kind receipt.Kind, fn func(*wire.Entry)) error

// Packet returns the packet of an action under a signed checkpoint, with no bodies.
// The state must cover at least the receipts that the checkpoint does.
func Packet(state *rules.State, source Source, checkpoint []byte, ref string) (*packet.Packet, error) {
	head, err := wire.ParseCheckpoint(checkpoint)
	if err != nil {
		return nil, err
	}
	p := &prover{state: state, source: source, size: head.Size}
	if err := p.gather(ref); err != nil {
		return nil, err
	}
	return &packet.Packet{Items: p.items, Summary: packet.Summarize(p.items), Checkpoint: string(checkpoint), Bodies: map[string][]byte{}}, nil
}

// A prover gathers the receipts of a packet from the first size of the log.
type prover struct {
	state  *rules.State
	source Source
	size   int64
	items  []packet.Item
	bytes  int // the least that they will take in the packet
}

// fits stops the work as soon as the packet cannot be encoded. An action can have any
// number of receipts, and all would otherwise be held in memory first.
func (p *prover) fits() error {
	if p.bytes > packet.MaxSize {
		return wire.Fault("too_large", "the packet is past the limit of 80 MiB; use an export")
	}
	return nil
}

// encodedHash is the size of a hash in a proof: its base64, in quotes.
const encodedHash = 46

func (p *prover) gather(ref string) error {
	decisive, err := p.addHistory(ref)
	if err != nil {
		return err
	}
	if err := p.addGrantors(); err != nil {
		return err
	}
	anchors, err := p.anchors(decisive)
	if err != nil {
		return err
	}
	others := append([]int64{0}, p.state.Head.Handovers...)
	for _, a := range anchors {
		others = append(others, a.Seq)
	}
	if err := p.add(others, func(*receipt.Receipt) bool { return true }); err != nil {
		return err
	}
	slices.SortFunc(p.items, func(a, b packet.Item) int { return cmp.Compare(a.Receipt.Seq, b.Receipt.Seq) })
	for i := 0; i < len(p.items) && err == nil; i++ {
		it, seq := &p.items[i], p.items[i].Receipt.Seq
		it.Proof, err = p.state.Inclusion(seq, p.size)
		it.AnchorProofs = map[string][][]byte{}
		for _, a := range anchors {
			if err == nil && seq < a.Size {
				it.AnchorProofs[fmt.Sprint(a.Size)], err = p.state.Inclusion(seq, a.Size)
			}
		}
		p.bytes += encodedHash * len(it.Proof)
		for _, proof := range it.AnchorProofs {
			p.bytes += encodedHash * len(proof)
		}
		err = cmp.Or(err, p.fits())
	}
	return err
}

// anchors returns the first anchor of each target that covers receipt seq.
func (p *prover) anchors(seq int64) (found []rules.Anchored, err error) {
	left := anchorReach
	err = p.state.AnchorsAfter(seq, func(a rules.Anchored) bool {
		sameTarget := func(b rules.Anchored) bool { return a.Type == b.Type && a.Target == b.Target }
		if a.Size > seq && a.Seq < p.size && !slices.ContainsFunc(found, sameTarget) {
			found = append(found, a)
		}
		left--
		return left > 0 && len(found) < packet.MaxAnchors
	})
	return found, err
}

func (p *prover) add(seqs []int64, wanted func(*receipt.Receipt) bool) (err error) {
	for i := 0; i < len(seqs) && err == nil; i++ {
		if seqs[i] >= p.size {
			continue // written since the checkpoint
		}
		err = p.source(seqs[i], seqs[i]+1, "", func(e *wire.Entry) {
			if wanted(&e.Receipt) {
				p.items, p.bytes = append(p.items, packet.Item{Entry: e}), p.bytes+len(e.Bytes)
			}
		})
		err = cmp.Or(err, p.fits())
	}
	return err
}

// addHistory adds the action's own receipts, and returns the seq of the last that
// bears on its state. Refusals stay out: they can tell of other intents and actions.
func (p *prover) addHistory(ref string) (decisive int64, err error) {
	seqs, err := p.state.History(ref)
	if err != nil {
		return 0, err
	}
	idle := map[receipt.Kind]int{}
	err = p.add(seqs, func(r *receipt.Receipt) bool {
		switch {
		case r.Kind == receipt.KindReplay, r.Lookup != nil && r.Status == receipt.Unknown:
			idle[r.Kind]++
			return idle[r.Kind] <= maxIdle
		case r.Attempt > 0, r.Status != "":
			decisive = r.Seq
		}
		return r.Kind != receipt.KindRefusal
	})
	return decisive, err
}

// addGrantors adds the versions of mandates, and the approvals, that the grants name.
func (p *prover) addGrantors() error {
	added := map[packet.Grantor]bool{}
	for _, it := range slices.Clone(p.items) {
		for _, g := range packet.Grantors(it.Receipt.Grant) {
			if added[g] {
				continue
			}
			e, err := p.find(g, &it.Receipt)
			if err != nil {
				return err
			}
			added[g], p.items = true, append(p.items, packet.Item{Entry: e})
		}
	}
	return nil
}

// find searches back from the receipt that names g, in steps that double. Only the
// current version of a mandate is indexed, and an approval is seldom far from its use.
func (p *prover) find(g packet.Grantor, user *receipt.Receipt) (found *wire.Entry, err error) {
	before := user.Seq
	if g.Kind == receipt.KindMandate {
		account, err := p.state.Account(g.ID, user.Time)
		if err != nil {
			return nil, err
		}
		before = min(before, account.Seq+1)
	}
	for step := int64(1); found == nil && err == nil; before, step = before-step, step*2 {
		if before <= 0 {
			return nil, fmt.Errorf("the %s that a grant names is %w", g.Kind, ErrMissing)
		}
		err = p.source(max(0, before-step), before, g.Kind, func(e *wire.Entry) {
			if packet.AsGrantor(e) == g {
				found = e
			}
		})
	}
	return found, err
}
