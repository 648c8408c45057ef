package gateway

import (
	"context"
	"errors"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/canon"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Rail is all that the gateway knows of a provider, and alone holds its credential.
// [FileRail] makes one of a rail's file; what a file cannot say is written in Go.
type Rail interface {
	// Name is the provider's, as a payment gives it.
	Name() string
	// Token returns what a request bears in place of the provider's key.
	Token(*http.Request) string
	// Read returns the call to guard. If there is none it returns the reply instead:
	// the provider's to a read, or a refusal. Read moves no money. An error means that
	// the provider could not be asked, unless it is an [Unreadable].
	Read(ctx context.Context, r *http.Request, body []byte) (*Call, *rail.Reply, error)
	// Refuse returns an error in the provider's own shape.
	Refuse(kind rail.Refusal, code, message string) *rail.Reply
}

// An Unreadable is the error for a request that the rail does not take.
type Unreadable struct{ error }

func (u Unreadable) Unwrap() error { return u.error }

// A Call is a request that must be guarded.
type Call struct {
	// Request says what it means. The gateway reads only its exported fields.
	*rail.Request
	// Bytes is a digest of all that Send would send, but for what the answer adds.
	Bytes string
	// Send sends the request once. Sends counts this send and the earlier ones of the
	// attempt. The reply is nil if none came.
	Send func(ctx context.Context, answer chain.Answer, sends int) (*rail.Reply, rail.Verdict)
	// Fetch returns an effect as it stands now, in the shape of this request's reply,
	// or [errors.ErrUnsupported].
	Fetch func(ctx context.Context, providerID string) (*rail.Reply, error)
	// Price, if set, sets the Payment of a call that can be paid in several ways. It
	// runs before anything is claimed, and fails as Read does.
	Price func(ctx context.Context, log *chain.Log, agent string) error
	// Replay, if set, makes a reply of a stored result that is not the body of a JSON one.
	Replay func(*chain.Answer) *rail.Reply
}

type fileRail struct {
	file    *rail.Rail
	client  *rail.Client
	idPaths []string
}

// FileRail returns the Rail of a file. The paths are where a business id may be.
func FileRail(file *rail.Rail, client *rail.Client, idPaths []string) Rail {
	return &fileRail{file, client, idPaths}
}

func (f *fileRail) Name() string { return f.file.Name }

func (f *fileRail) Token(r *http.Request) string { return f.file.Token(r) }

func (f *fileRail) Refuse(kind rail.Refusal, code, message string) *rail.Reply {
	return f.file.Refuse(kind, code, message)
}

func (f *fileRail) Read(ctx context.Context, r *http.Request, body []byte) (*Call, *rail.Reply, error) {
	req, err := f.file.Read(r, body, f.idPaths)
	switch {
	case err != nil:
		return nil, nil, Unreadable{err}
	case req.Mode == rail.Pass:
		reply, err := f.client.Pass(ctx, req)
		return nil, reply, err
	case req.Mode == rail.Login:
		return nil, f.file.LoginReply(f.Token(r)), nil
	}
	if err := f.client.Resolve(ctx, req); err != nil {
		return nil, nil, err
	}
	blank, err := req.Prepare(chain.Answer{Ref: "ref", IdempotencyKey: "key", FirstKey: "key"})
	if err != nil {
		return nil, nil, Unreadable{err}
	}
	return &Call{Request: req, Bytes: canon.Sum(blank.Bytes()),
		Send: func(ctx context.Context, answer chain.Answer, sends int) (*rail.Reply, rail.Verdict) {
			return f.send(ctx, req, answer, sends)
		},
		Fetch: func(ctx context.Context, id string) (*rail.Reply, error) { return f.client.Fetch(ctx, req, id) },
	}, nil, nil
}

func (f *fileRail) send(ctx context.Context, req *rail.Request, answer chain.Answer, sends int) (*rail.Reply, rail.Verdict) {
	prepared, err := req.Prepare(answer)
	if err != nil {
		return nil, rail.Verdict{Outcome: chain.Outcome{Status: receipt.Failed, Code: notSent, Reason: err.Error()}}
	}
	reply, err := f.client.Send(ctx, prepared)
	verdict := prepared.Sort(reply, err, sends)
	if err != nil {
		reply = nil
	}
	return reply, verdict
}

// unread answers a request that did not get as far as an intent.
func (x *exchange) unread(err error) outcome {
	if own, ok := errors.AsType[*rail.ReplyError](err); ok { // such as no such payment
		return outcome{reply: own.Reply, status: chain.Denied}
	}
	if errors.Is(err, rail.ErrUnlisted) {
		return x.refuse(chain.Denied, "", "unlisted", err.Error())
	}
	if _, ok := errors.AsType[Unreadable](err); ok || errors.Is(err, rail.ErrUnreadable) {
		return x.invalid(err)
	}
	return x.unavailable("the provider could not be read", err)
}
