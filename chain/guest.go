package chain

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/format/body"
	"github.com/counterfoil/counterfoil/internal/peer"
	"github.com/counterfoil/counterfoil/receipt"
)

var errBadReply = errors.New("the reply of the process that holds the log cannot be read")

// A guest is the backend that passes each call to a folder's holder, once.
type guest struct{ socket *peer.Client }

// call returns the parts of the reply, of which there are at least so many.
func (g guest) call(ctx context.Context, v visit, least int, bodies ...[]byte) (peer.Message, error) {
	first, err := body.Marshal(&v)
	if err != nil {
		return nil, invalid(err)
	}
	reply, err := g.socket.Call(ctx, append(peer.Message{first}, bodies...))
	switch {
	case err != nil:
		return nil, err
	case len(reply) > 0 && len(reply[0]) > 0:
		var failure api.Error
		if json.Unmarshal(reply[0], &failure) == nil {
			return nil, &failure
		}
	case len(reply) > least:
		return reply[1:], nil
	}
	return nil, errBadReply
}

func (g guest) claim(ctx context.Context, req *request) (Answer, error) {
	claim, err := req.message()
	if err != nil {
		return Answer{}, err
	}
	reply, err := g.call(ctx, visit{Call: "claim", Claim: &claim, Quiet: req.quiet, Recheck: req.recheck}, 2)
	if err != nil {
		return Answer{}, err
	}
	var answer Answer
	if api.ReadKnown(reply[0], &answer) != nil || answer.Status == "" {
		return Answer{}, errBadReply
	}
	if len(reply[1]) > 0 {
		answer.Result = reply[1]
	}
	return answer, nil
}

func (g guest) append(ctx context.Context, draft *receipt.Receipt, bodies [][]byte) (appended, error) {
	var out api.Appended
	reply, err := g.call(ctx, visit{Call: "append", Draft: draft}, 1, bodies...)
	if err == nil && api.ReadKnown(reply[0], &out) != nil {
		err = errBadReply
	}
	return appended(out), err
}

func (g guest) read(ctx context.Context, v visit) ([]byte, error) {
	reply, err := g.call(ctx, v, 0)
	if len(reply) == 0 {
		return nil, err
	}
	return reply[0], nil
}

func (g guest) checkpoint(ctx context.Context) ([]byte, error) {
	return g.read(ctx, visit{Call: "checkpoint"})
}

func (g guest) Get(ctx context.Context, key string) ([]byte, error) {
	return g.read(ctx, visit{Call: "get", Key: []byte(key)})
}

func (g guest) Body(ctx context.Context, ref, digest string) ([]byte, error) {
	return g.read(ctx, visit{Call: "body", Ref: ref, Digest: digest})
}

func (g guest) Receipts(ctx context.Context, from, to int64, fn func(line []byte) error) error {
	for from < to {
		lines, err := g.call(ctx, visit{Call: "receipts", From: from, To: to}, 1)
		for i := 0; i < len(lines) && err == nil; i++ {
			err = fn(lines[i])
		}
		if err != nil {
			return err
		}
		from += int64(len(lines))
	}
	return nil
}

func (g guest) Close() error {
	g.socket.HangUp()
	return nil
}
