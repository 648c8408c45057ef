package verify

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/sig"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Packet is what a packet shows of its one action. All of it is derived from
// receipts that passed.
type Packet struct {
	// Action is what the packet's receipts add up to. The log may hold more.
	Action receipt.Action `json:"action"`
	// Summary has the members that docs/spec/packet.md lists.
	Summary map[string]string `json:"summary"`
	// Size is that of the checkpoint, and Anchors are those of the anchors' checkpoints.
	Size    int64   `json:"size"`
	Anchors []int64 `json:"anchors,omitzero"`
	// Bodies names those that came with it and match their digests: "args", "result".
	Bodies []string `json:"bodies,omitzero"`
}

// An excerpt judges a packet, with the replay's state, keys and checkpoints.
type excerpt struct {
	*replay
	*packet.Packet
	ref     string
	head    wire.Checkpoint
	anchors []wire.Checkpoint
	seen    map[string]bool // by hash
	// grantors are the mandates and approvals so far, and whether a grant has named each.
	grantors map[packet.Grantor]bool
}

func badPacket(format string, args ...any) error { return wire.Fault("bad_packet", format, args...) }

// readPacket judges value, which s has just read, and the rest of s.
func (p *replay) readPacket(value []byte, s *wire.Scanner) (err error) {
	x := &excerpt{replay: p, seen: map[string]bool{}, grantors: map[packet.Grantor]bool{}}
	if x.Packet, err = packet.Open(value); err != nil {
		return err
	}
	if _, line, err := s.Next(nil); err == nil || wire.Code(err) != "" {
		return atLine(line, wire.Fault("trailing_data", "nothing may follow a packet"))
	} else if !errors.Is(err, wire.ErrEnd) {
		return atLine(line, err)
	}
	if len(x.Items) == 0 {
		return wire.Fault("bad_genesis", "the packet has no receipts")
	}
	err = x.Each(func(i int, it packet.Item) error {
		if err := x.step(it); err != nil {
			return fmt.Errorf("item %d of the packet's receipts: %w", i+1, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, check := range []func() error{x.checkProofs, x.checkSummary, p.checkKeys, x.checkHeld} {
		if err := check(); err != nil {
			return err
		}
	}
	return x.conclude()
}

func (x *excerpt) step(it packet.Item) error {
	r, head := &it.Receipt, &x.state.Head
	switch {
	case head.Size == 0:
		return x.begin(it.Entry, x.admit)
	case !sig.Verify(rules.PublicKey(head.Key), it.Message(), it.Sig):
		return x.badSignature(it.Entry)
	case it.Fault == nil && r.Seq < head.Size:
		return wire.Fault("bad_sequence", "receipt %d is repeated or out of order", r.Seq)
	}
	return x.admit(it.Entry)
}

// admit judges a receipt whose signature is good.
func (x *excerpt) admit(e *wire.Entry) error {
	r, head := &e.Receipt, &x.state.Head
	switch {
	case e.Fault != nil:
		return e.Fault
	case (r.Kind == receipt.KindGenesis) != (head.Size == 0) || (r.Seq == 0) != (head.Size == 0):
		return wire.Fault("bad_genesis", "a packet has one genesis, and it comes first")
	case r.Endorsement != nil && r.Name != head.Name:
		return wire.Fault("bad_endorsement", "the %s was endorsed for the log %.80q, not for this one", r.Kind, r.Name)
	}
	if err := x.belongs(e); err != nil {
		return err
	}
	if err := x.memory.Excerpt(e); err != nil {
		return fmt.Errorf("%w (or the packet leaves out a receipt before this one)", err)
	}
	x.seen[e.ID] = true
	x.passed(e)
	return nil
}

// belongs demands that a receipt has a place in the packet, and that what it names came before.
func (x *excerpt) belongs(e *wire.Entry) error {
	r := &e.Receipt
	switch {
	case r.Kind == receipt.KindGenesis, r.Kind == receipt.KindRotation, r.Lost != "":
		return nil
	case r.Kind == receipt.KindMandate, r.Kind == receipt.KindApproval:
		x.grantors[packet.AsGrantor(e)] = false
		return nil
	case r.Kind == receipt.KindAnchor && len(x.anchors) < packet.MaxAnchors:
		c, err := wire.ParseCheckpoint([]byte(r.Anchor.Checkpoint))
		if err != nil || c.Name != x.state.Head.Name || c.Size > r.Seq {
			return wire.Fault("bad_anchor", "the anchor's checkpoint is not one of the receipts before it")
		}
		x.anchors = append(x.anchors, c)
		return nil
	case x.ref == "" && r.Attempt == 1:
		x.ref = r.Ref
	case r.Ref == "" || r.Ref != x.ref || r.Kind == receipt.KindRefusal:
		return badPacket("this %s is no part of the action's story, or its first attempt is left out", r.Kind)
	}
	for _, hash := range []string{r.Claim, r.Saw, r.Outcome} {
		if hash != "" && !x.seen[hash] {
			return badPacket("this %s names the receipt %s, which is left out", r.Kind, hash)
		}
	}
	for _, g := range packet.Grantors(r.Grant) {
		if _, found := x.grantors[g]; !found {
			return badPacket("the %s that its grant names is left out", g.Kind)
		}
		x.grantors[g] = true
	}
	return nil
}

func (x *excerpt) checkProofs() (err error) {
	if x.head, err = wire.ParseCheckpoint([]byte(x.Checkpoint)); err != nil {
		return err
	}
	if err := x.head.Verify([]byte(x.Checkpoint), rules.PublicKey(x.state.Head.Key)); err != nil {
		return err
	}
	if x.head.Name != x.state.Head.Name {
		return wire.Fault("bad_checkpoint", "the checkpoint is of another log, %.100q", x.head.Name)
	}
	for _, it := range x.Items {
		seq := it.Receipt.Seq
		if !included(it, it.Proof, x.head) {
			return wire.Fault("bad_proof", "the proof does not put receipt %d under the checkpoint", seq)
		}
		sizes := map[string]bool{}
		for _, c := range x.anchors {
			if size := fmt.Sprint(c.Size); seq < c.Size {
				if sizes[size] = true; it.AnchorProofs[size] == nil || !included(it, it.AnchorProofs[size], c) {
					return wire.Fault("bad_proof", "no proof puts receipt %d under the anchor's checkpoint of size %d", seq, c.Size)
				}
			}
		}
		if len(sizes) != len(it.AnchorProofs) {
			return wire.Fault("bad_proof", "receipt %d has a proof for an anchor that the packet lacks, or that does not cover it", seq)
		}
	}
	return nil
}

func included(it packet.Item, path [][]byte, c wire.Checkpoint) bool {
	return proof.VerifyInclusion(rfc6962.DefaultHasher, uint64(it.Receipt.Seq), uint64(c.Size), it.Hash[:], path, c.Root[:]) == nil
}

func (x *excerpt) checkSummary() error {
	first := slices.IndexFunc(x.Items, func(it packet.Item) bool { return it.Receipt.Attempt == 1 })
	switch {
	case first < 0:
		return badPacket("the packet holds no action")
	case slices.Contains(slices.Collect(maps.Values(x.grantors)), false):
		return badPacket("the packet holds a mandate or an approval that no grant in it names")
	case slices.ContainsFunc(x.anchors, func(c wire.Checkpoint) bool { return c.Size <= x.Items[first].Receipt.Seq }):
		return badPacket("an anchor does not cover the action")
	}
	derived := packet.Summarize(x.Items)
	for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(derived)), maps.Keys(x.Summary)))) {
		if given := x.Summary[name]; given != derived[name] || given == "" {
			return wire.Fault("bad_summary", "the summary gives %.64q as %.80q, and the receipts as %.80q", name, given, derived[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(x.Bodies)) {
		if canon.Sum(x.Bodies[name]) != derived[name+"_digest"] {
			return wire.Fault("bad_body", "the body %q does not match the digest in the receipts", name)
		}
	}
	return nil
}

// checkHeld compares each of the auditor's checkpoints with the packet's of the same size.
func (x *excerpt) checkHeld() error {
	own := append([]wire.Checkpoint{x.head}, x.anchors...)
	for _, h := range x.held {
		if !x.wasNamed(h.Name) {
			return anotherLog(h, x.state.Head.Name)
		}
		if !slices.ContainsFunc(own, func(c wire.Checkpoint) bool { return c.Name == h.Name && c.Size == h.Size }) {
			x.gaps = append(x.gaps, fmt.Sprintf("your checkpoint of size %d: a packet can be compared only with one of its own size (%d) or an anchor's", h.Size, x.head.Size))
			continue
		}
		if err := x.checkSigner(h, h.Size); err != nil {
			return err
		}
		if !slices.Contains(own, h.Checkpoint) {
			return wire.Fault("rewritten", "history was rewritten: the packet's first %d receipts are not those that your checkpoint covers", h.Size)
		}
		x.matched = append(x.matched, h.Size)
	}
	return atLine(0, x.unreadable)
}

func (x *excerpt) conclude() error {
	action, err := x.state.Action(x.ref, x.state.Head.Time)
	x.shown = &Packet{Action: action, Summary: x.Summary, Size: x.head.Size, Bodies: slices.Sorted(maps.Keys(x.Bodies))}
	for _, c := range x.anchors {
		x.shown.Anchors = append(x.shown.Anchors, c.Size)
	}
	return err
}
