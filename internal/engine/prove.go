package engine

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/packet"
	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

// maxIdle is how many replays a packet holds, and how many lookups that found
// out nothing. They change no state, and there can be any number of them.
const maxIdle = 3

// anchorReach is how many of the anchors after an action are searched for other targets.
const anchorReach = 4096

// A proof asks for the packet of an action.
type proof struct {
	Ref    string `json:"action_ref"`
	Bodies bool   `json:"bodies,omitzero"`
}

var askPacket = question[proof, []byte]{name: "packet", answer: (*view).packet, route: (*remote).packet}

// Prove returns the packet of an action, with its arguments and result if bodies is set.
func (l *Log) Prove(ctx context.Context, ref string, bodies bool) ([]byte, error) {
	ref, err := hexID("an action_ref", ref)
	if err != nil {
		return nil, err
	}
	return askPacket.of(ctx, l, proof{ref, bodies})
}

func (v *view) packet(asked proof) ([]byte, error) {
	if _, err := v.action(asked.Ref); err != nil {
		return nil, err
	}
	signed, err := v.writer.checkpoint(v.ctx)
	if err != nil {
		return nil, err
	}
	head, err := wire.ParseCheckpoint(signed)
	if err != nil {
		return nil, err
	}
	p := &prover{size: head.Size}
	if p.view, err = v.writer.view(v.ctx, v.now); err != nil { // v may be older than the checkpoint
		return nil, err
	}
	if err := p.gather(asked.Ref); err != nil {
		return nil, err
	}
	out := packet.Packet{Items: p.items, Summary: packet.Summarize(p.items), Checkpoint: string(signed), Bodies: map[string][]byte{}}
	for _, name := range []string{"args", "result"} {
		digest := out.Summary[name+"_digest"]
		if !asked.Bodies || digest == "" {
			continue
		}
		if data, err := readBody(v.ctx, v.writer, asked.Ref, digest); err != nil {
			return nil, err
		} else if data != nil {
			out.Bodies[name] = data
		}
	}
	return out.Encode()
}

// A prover gathers the receipts of a packet from the first size of the log.
type prover struct {
	*view
	size  int64
	items []packet.Item
}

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
	}
	return err
}

// anchors returns the first anchor of each target that covers receipt seq.
func (p *prover) anchors(seq int64) (found []rules.Anchored, err error) {
	left := anchorReach
	err = p.anchorsAfter(seq, func(a rules.Anchored) bool {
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
		err = eachEntry(p.ctx, p.writer, seqs[i], seqs[i]+1, func(e *wire.Entry) error {
			if wanted(&e.Receipt) {
				p.items = append(p.items, packet.Item{Entry: e})
			}
			return nil
		})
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
	mark := fmt.Appendf(nil, `"kind":%q`, g.Kind)
	for step := int64(1); found == nil && err == nil; before, step = before-step, step*2 {
		if before <= 0 {
			return nil, fmt.Errorf("%w: the %s that a grant names is missing", store.ErrDamaged, g.Kind)
		}
		err = p.writer.Receipts(p.ctx, max(0, before-step), before, func(line []byte) error {
			if !bytes.Contains(line, mark) {
				return nil
			}
			e, err := parseStored(bytes.Clone(line))
			if err == nil && packet.AsGrantor(e) == g {
				found = e
			}
			return err
		})
	}
	return found, err
}
