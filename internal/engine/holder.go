package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/receipt"
)

// A holder is the writer of a folder. It also answers the folder's guests.
type holder struct {
	*writer
	log    *Log
	hangUp func()
}

// hold takes the log's folder, or returns store.ErrLocked.
func (l *Log) hold(ctx context.Context) (*holder, error) {
	st, err := l.folder.Open(ctx)
	if err != nil {
		return nil, err
	}
	w, err := startWriter(ctx, st, l.keys, &l.opts)
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	h := &holder{writer: w, log: l, hangUp: func() {}}
	if err := l.refuseIfBehind(ctx, h); err != nil { // before any guest is answered
		return nil, errors.Join(err, w.Close())
	}
	return h, nil
}

// listen lets guests in. On a volume that takes no socket they wait for the lock instead.
func (h *holder) listen() {
	if server, err := listen(h.log.folder.Path(), h.answer); err == nil {
		h.hangUp = sync.OnceFunc(server.Close)
	}
}

func (h *holder) Close() error {
	h.hangUp()
	return h.writer.Close()
}

// The messages of guests. The holder reads them strictly, so an older one refuses
// what it would otherwise leave out.
type (
	guestClaim struct {
		Claim   api.Claim `json:"claim"`
		Quiet   bool      `json:"quiet,omitzero"`
		Recheck bool      `json:"recheck,omitzero"`
	}
	guestErasure struct {
		Drafts []receipt.Receipt `json:"drafts,omitzero"`
	}
	guestRead struct {
		Key    []byte `json:"key,omitzero"`
		Ref    string `json:"ref,omitzero"`
		Digest string `json:"digest,omitzero"`
		From   int64  `json:"from,omitzero"`
		To     int64  `json:"to,omitzero"`
	}
)

// answer carries out a guest's call. Once begun a call is finished, even if the
// holder is closing; only a lookup at the provider is cut short, and a claim whose guest has gone.
func (h *holder) answer(closing, caller context.Context, call string, message []byte) (any, error) {
	ctx := context.WithoutCancel(closing)
	switch call {
	case "claim":
		return with(message, func(m *guestClaim) (any, error) { return h.claimFor(caller, m) })
	case "append":
		return with(message, func(m *api.Draft) (any, error) { return h.append(ctx, &m.Receipt, m.Bodies) })
	case "erase":
		return with(message, func(m *guestErasure) (any, error) { return none{}, h.erase(ctx, m.Drafts) })
	case "question":
		in, err := readInquiry(message)
		if err != nil {
			return nil, err
		}
		return in.reply, h.ask(ctx, in)
	case "checkpoint":
		return h.checkpoint(ctx)
	case "record":
		return with(message, func(m *guestRead) (any, error) { return h.Get(ctx, string(m.Key)) })
	case "body":
		return with(message, func(m *guestRead) (any, error) { return h.Body(ctx, m.Ref, m.Digest) })
	case "lines":
		return with(message, func(m *guestRead) (any, error) { return h.lines(ctx, m.From, m.To) })
	case "reconcile":
		return with(message, func(m *guestRead) (any, error) {
			if h.log.opts.Reconcile == nil {
				return none{}, nil
			}
			return none{}, h.log.opts.Reconcile(closing, h.log, m.Ref)
		})
	}
	return nil, api.BadRequest("the process that holds the log does not know the call %.40q; upgrade it", call)
}

// with calls fn with a message that has been read.
func with[M any](message []byte, fn func(*M) (any, error)) (any, error) {
	m := new(M)
	if err := api.Read(message, m); err != nil {
		return nil, err
	}
	return fn(m)
}

func (h *holder) claimFor(ctx context.Context, m *guestClaim) (Answer, error) {
	in, err := m.Claim.Intent()
	if err != nil {
		return Answer{}, err
	}
	req, err := newRequest(&in)
	if err != nil {
		return Answer{}, err
	}
	req.quiet, req.recheck = m.Quiet, m.Recheck
	return h.claim(ctx, req)
}

// receiptsPage is how many receipts go to another process at once.
const receiptsPage = 512

// lines returns the first page of a range, so that a slow guest holds nothing up.
func (h *holder) lines(ctx context.Context, from, to int64) (page []byte, err error) {
	err = h.Receipts(ctx, from, min(to, from+receiptsPage), func(line []byte) error {
		page = append(append(page, line...), '\n')
		return nil
	})
	return page, err
}
