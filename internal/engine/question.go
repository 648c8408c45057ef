package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/rules"
	"github.com/counterfoil/counterfoil/internal/store"
)

// A question is one read of a log: it takes an A and gives an R. It is answered in
// the process that has the store, so a caller elsewhere makes one round trip, and
// needs to know nothing of how the records are laid out. A and R travel as JSON,
// to which members may be added.
type question[A, R any] struct {
	name   string
	answer func(*view, A) (R, error)
	// route, if set, asks a service through its documented routes, which any token
	// may use. Other questions go to [api.QuestionRoute].
	route func(*remote, context.Context, A) (R, error)
	// agent, if set, names the only agent of whom the answer tells. That agent's own
	// token may then ask, as well as an auditor's and an operator's.
	agent func(A) string
	// anyone says that every token may ask.
	anyone bool
	// headless says that answer loads the head itself, if it needs it.
	headless bool
}

// questions are those that another process may ask.
var questions = []interface{ blank() *inquiry }{
	askHead, askKey, askTally, askTrackRecord, askTrackRecords, // status.go
	askAction, askReceipts, askFind, askNamed, askClaimed, askOwner, // lookup.go
	askList, askReversed,
	askAccount, askMandates, askRequests, askRequest, // mandate.go
	askRoot, askConsistency, askAnchors, askAnchorOver, // tree.go
	askPrecedents, askIdentical, // precedent.go
	askTrial, askStopped, // trial.go
	askBearer,                               // delegate.go
	askObstacles, askAllowances, askActions, // outlook.go
	askPacket, // prove.go
}

// A view is the durable state of a log, for one question. Its head is fixed; other
// records are as of their first use.
type view struct {
	ctx    context.Context
	writer *writer
	state  *rules.State
	now    time.Time
}

// An inquiry is a question with its argument and the place for its reply. Its exported
// fields are the message that another process gets.
type inquiry struct {
	Name string    `json:"question"`
	Now  time.Time `json:"now"`
	Arg  any       `json:"argument"` // a pointer

	reply            any // a pointer
	answer           func(*view) error
	route            func(*remote, context.Context) error // or nil
	agent            func() string                        // or nil
	anyone, headless bool
}

func (q question[A, R]) inquire(arg *A, reply *R) *inquiry {
	in := &inquiry{Name: q.name, Arg: arg, reply: reply, anyone: q.anyone, headless: q.headless}
	in.answer = func(v *view) (err error) {
		*reply, err = q.answer(v, *arg)
		return err
	}
	if q.route != nil {
		in.route = func(r *remote, ctx context.Context) (err error) {
			*reply, err = q.route(r, ctx, *arg)
			return err
		}
	}
	if q.agent != nil {
		in.agent = func() string { return q.agent(*arg) }
	}
	return in
}

func (q question[A, R]) blank() *inquiry { return q.inquire(new(A), new(R)) }

// of asks a log.
func (q question[A, R]) of(ctx context.Context, l *Log, arg A) (R, error) {
	return q.at(ctx, l.backend, l.Now(), arg)
}

func (q question[A, R]) at(ctx context.Context, b backend, now time.Time, arg A) (R, error) {
	var reply, zero R
	in := q.inquire(&arg, &reply)
	in.Now = now
	if err := b.ask(ctx, in); err != nil {
		return zero, err
	}
	return reply, nil
}

func (w *writer) view(ctx context.Context, now time.Time) (*view, error) {
	v := w.headlessView(ctx, now)
	return v, v.state.LoadHead()
}

func (w *writer) headlessView(ctx context.Context, now time.Time) *view {
	state := rules.Headless(func(key string) ([]byte, error) { return w.Get(ctx, key) })
	if shared, ok := w.Store.(store.Shared); ok {
		state.ReadAhead(func(keys []string) ([][]byte, error) { return shared.GetMany(ctx, keys) })
	}
	return &view{ctx, w, state, now}
}

func (w *writer) ask(ctx context.Context, in *inquiry) error {
	if err := w.Confirm(ctx); err != nil {
		return err
	}
	v := w.headlessView(ctx, in.Now)
	if !in.headless {
		if err := v.state.LoadHead(); err != nil {
			return err
		}
	}
	return in.answer(v)
}

// readInquiry refuses a member that it does not know: to pass over a filter would widen the answer.
func readInquiry(message []byte) (*inquiry, error) {
	var sent struct {
		Name string          `json:"question"`
		Now  time.Time       `json:"now"`
		Arg  json.RawMessage `json:"argument"`
	}
	if err := api.Read(message, &sent); err != nil {
		return nil, err
	}
	for _, q := range questions {
		if in := q.blank(); in.Name == sent.Name {
			arg := json.NewDecoder(bytes.NewReader(sent.Arg))
			if arg.DisallowUnknownFields(); arg.Decode(in.Arg) != nil {
				break
			}
			in.Now = sent.Now
			return in, nil
		}
	}
	return nil, api.Errorf("other_version", "the process that has the log cannot read the question %.40q; upgrade it", sent.Name)
}

// Reply answers a question that another process has sent to a service. First it
// calls allow with the only agent of whom the answer tells, or with "" for any.
func (l *Log) Reply(ctx context.Context, message []byte, allow func(agent string) error) (any, error) {
	in, err := readInquiry(message)
	if err != nil {
		return nil, err
	}
	var agent string
	if in.agent != nil {
		agent = in.agent()
	}
	if !in.anyone {
		if err := allow(agent); err != nil {
			return nil, err
		}
	}
	return in.reply, l.backend.ask(ctx, in)
}

// none is the argument of a question that takes none.
type none struct{}

// A span is the numbers from From up to, but without, To.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// each returns the items of a span, as far as there are any.
func each[T any](s span, count int64, nth func(int64) (T, error)) (items []T, err error) {
	for n := max(s.From, 0); n < min(s.To, count); n++ {
		item, err := nth(n)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
