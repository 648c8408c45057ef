package chain

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/peer"
	"github.com/counterfoil/counterfoil/internal/store/disk"
	"github.com/counterfoil/counterfoil/receipt"
)

// A holder is the writer of a folder. It also answers the folder's guests.
type holder struct {
	*writer
	log    *Log
	hangUp func()
}

// hold takes a folder, or returns store.ErrLocked.
func (l *Log) hold(ctx context.Context, dir string) (*holder, error) {
	st, err := disk.Open(ctx, dir)
	if err != nil {
		return nil, err
	}
	w, err := startWriter(ctx, st, l.keys, &l.opts)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	h := &holder{writer: w, log: l, hangUp: func() {}}
	if err := refuseIfBehind(ctx, h, l.opts.Checkpoints); err != nil { // before any guest is answered
		return nil, errors.Join(err, w.Close())
	}
	return h, nil
}

// listen lets guests in. On a volume that takes no socket they wait for the lock instead.
func (h *holder) listen() {
	if server, err := peer.Listen(h.log.keys.dir, h.answer); err == nil {
		h.hangUp = sync.OnceFunc(server.Close)
	}
}

func (h *holder) Close() error {
	h.hangUp()
	return h.writer.Close()
}

// A visit is the first part of a guest's message; bodies follow it. The holder
// reads it strictly, so an older one refuses what it would otherwise leave out.
type visit struct {
	Call     string            `json:"call"`
	Claim    *api.Claim        `json:"claim,omitzero"`
	Quiet    bool              `json:"quiet,omitzero"`
	Recheck  bool              `json:"recheck,omitzero"`
	Draft    *receipt.Receipt  `json:"draft,omitzero"`
	Erasures []receipt.Receipt `json:"erasures,omitzero"`
	Key      []byte            `json:"key,omitzero"`
	Digest   string            `json:"digest,omitzero"`
	Ref      string            `json:"ref,omitzero"`
	From     int64             `json:"from,omitzero"`
	To       int64             `json:"to,omitzero"`
}

// answerMembers is an Answer as plain JSON, with no result.
type answerMembers Answer

// answer replies with an error or an empty part, and then what was asked for.
func (h *holder) answer(closing context.Context, call peer.Message) peer.Message {
	var v visit
	var reply peer.Message
	err := errors.New("the message is empty")
	if len(call) > 0 {
		err = api.Read(call[0], &v)
	}
	if err == nil {
		reply, err = h.serve(closing, &v, call[1:])
	}
	if err != nil {
		failure, _ := json.Marshal(api.ErrorOf(err)) // strings always marshal
		return peer.Message{failure}
	}
	return append(peer.Message{nil}, reply...)
}

func (h *holder) serve(closing context.Context, v *visit, bodies [][]byte) (peer.Message, error) {
	ctx := context.WithoutCancel(closing) // a call that has begun is finished
	switch {
	case v.Call == "claim" && v.Claim != nil:
		return h.serveClaim(ctx, v)
	case v.Call == "append" && v.Draft != nil:
		out, err := h.append(ctx, v.Draft, bodies)
		if err != nil {
			return nil, err
		}
		return optional(json.Marshal(api.Appended(out)))
	case v.Call == "erase":
		return nil, h.erase(ctx, v.Erasures)
	case v.Call == "checkpoint":
		return optional(h.checkpoint(ctx))
	case v.Call == "get":
		return optional(h.Get(ctx, string(v.Key)))
	case v.Call == "body":
		return optional(h.Body(ctx, v.Ref, v.Digest))
	case v.Call == "receipts":
		return h.serveReceipts(ctx, v)
	case v.Call == "reconcile":
		if h.log.reconcile != nil {
			return nil, h.log.reconcile(closing, h.log, v.Ref)
		}
		return nil, nil
	}
	return nil, api.BadRequest("the process that holds the log does not know the call %.40q; upgrade it", v.Call)
}

// optional returns no part for nil.
func optional(data []byte, err error) (peer.Message, error) {
	if data == nil {
		return nil, err
	}
	return peer.Message{data}, err
}

func (h *holder) serveClaim(ctx context.Context, v *visit) (peer.Message, error) {
	in, err := v.Claim.Intent()
	if err != nil {
		return nil, err
	}
	req, err := new(Intent(in)).request()
	if err != nil {
		return nil, err
	}
	req.quiet, req.recheck = v.Quiet, v.Recheck
	answer, err := h.claim(ctx, req)
	if err != nil {
		return nil, err
	}
	members, err := json.Marshal(answerMembers(answer))
	return peer.Message{members, answer.Result}, err
}

// serveReceipts returns the first of a range, so that a slow guest holds nothing up.
func (h *holder) serveReceipts(ctx context.Context, v *visit) (lines peer.Message, err error) {
	err = h.Receipts(ctx, v.From, min(v.To, v.From+receiptsPage), func(line []byte) error {
		lines = append(lines, bytes.Clone(line))
		return nil
	})
	return lines, err
}

// receiptsPage is how many receipts go to another process at once.
const receiptsPage = 512
