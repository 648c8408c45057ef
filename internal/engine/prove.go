package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/counterfoil/counterfoil/internal/format/wire"
	"github.com/counterfoil/counterfoil/internal/rules/prove"
	"github.com/counterfoil/counterfoil/internal/store"
	"github.com/counterfoil/counterfoil/receipt"
)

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
	if v, err = v.writer.view(v.ctx, v.now); err != nil { // the first view may be older than the checkpoint
		return nil, err
	}
	out, err := prove.Packet(v.state, v.entriesOfKind, signed, asked.Ref)
	if errors.Is(err, prove.ErrMissing) {
		err = fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if err != nil {
		return nil, err
	}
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

// entriesOfKind is a [prove.Source]. It parses no line that cannot be of the kind.
func (v *view) entriesOfKind(from, to int64, kind receipt.Kind, fn func(*wire.Entry)) error {
	mark := fmt.Appendf(nil, `"kind":"%s`, kind)
	return v.writer.Receipts(v.ctx, from, to, func(line []byte) error {
		if kind != "" && !bytes.Contains(line, mark) {
			return nil
		}
		e, err := parseStored(bytes.Clone(line))
		if err == nil {
			fn(e)
		}
		return err
	})
}
