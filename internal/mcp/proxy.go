// Package mcp stands between an MCP client and a server, and guards the server's
// tools. It relays JSON-RPC messages rather than taking part in the session, so
// revisions, methods and members that it does not know pass through it.
// docs/mcp.md is its manual.
package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

const (
	methodCall      = "tools/call"
	methodList      = "tools/list"
	methodCancelled = "notifications/cancelled"

	// drainWait is how long open requests may run after the client closes its end.
	// It is generous, because a call that is cut off becomes unknown. A client that
	// cannot wait sends a signal.
	drainWait = time.Minute
	// lateWait is how long the reply to a cancelled call is still recorded.
	lateWait = time.Hour
)

var (
	errCancelled = errors.New("the client cancelled the call")
	errStopped   = errors.New("the proxy was stopped")
)

// A cancellation is errCancelled with the params of the client's notification,
// which are passed on to the server.
type cancellation struct{ params object }

func (cancellation) Error() string { return errCancelled.Error() }
func (cancellation) Unwrap() error { return errCancelled }

// Options say how calls become intents.
type Options struct {
	Log   *chain.Log
	Rules Rules
	// Base has the Agent, and the Scope, Mandate, Context, Lease and Wait of every
	// call whose rule gives none.
	Base chain.Intent
	// Warn tells a person what the model cannot put right.
	Warn func(format string, args ...any)
}

type proxy struct {
	Options
	client *stream
	server Server
	// life ends when no more answers can come; its cause says why.
	life context.Context

	catalog  catalog
	serving  sync.WaitGroup
	requests sync.Map // from the client's id to the context.CancelCauseFunc of its request
	awaited  sync.Map // from an id that the server was sent to the channel for its reply
	parked   sync.Map // from call.resumeKey to the *attempt that waits for input
	tasks    sync.Map // from a task's id to its *attempt, or to a *localTask
	unrun    sync.Map // from call.key to the id under which an always-run call awaits approval
}

// Serve relays between a client on in and out and the server, until either has
// gone or ctx ends. It closes the server, and leaves no claim without an outcome.
func Serve(ctx context.Context, in io.Reader, out io.Writer, server Server, opts Options) error {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { end(errStopped) })()
	p := &proxy{Options: opts, client: newStream(in, out), server: server, life: life}
	go func() { end(fmt.Errorf("the server has gone: %w", p.readServer())) }()

	messages := make(chan jsonrpc.Message)
	var clientErr error
	go func() {
		clientErr = p.readClient(messages)
		close(messages)
	}()
	if p.dispatch(messages) {
		timer := time.AfterFunc(drainWait, func() { end(errStopped) })
		p.serving.Wait()
		timer.Stop()
		end(cmp.Or(clientErr, errStopped))
	}
	// Record outcomes before closing the server: we may be killed while it exits.
	p.abandonAll()
	closeErr := server.Close()
	p.serving.Wait()
	p.abandonAll()
	if err := context.Cause(life); !errors.Is(err, errStopped) {
		if closeErr != nil {
			return fmt.Errorf("%w (%w)", err, closeErr)
		}
		return err
	}
	return nil
}

func (p *proxy) readClient(messages chan<- jsonrpc.Message) error {
	for {
		msg, err := p.client.Read(p.life)
		switch {
		case errors.Is(err, errNoMessage):
			fault := &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: err.Error()}
			_ = p.client.writeLine(jsonval.Encode(map[string]any{"jsonrpc": "2.0", "id": nil, "error": fault}))
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("cannot read from the client: %w", err)
		}
		select {
		case messages <- msg:
		case <-p.life.Done():
			return nil
		}
	}
}

// A turn keeps requests in the client's order, though each has a goroutine. A
// request waits on before, and calls pass once it has been sent or starts a long wait.
type turn struct {
	before <-chan struct{}
	pass   func()
}

// dispatch reports whether the client was the first to finish.
func (p *proxy) dispatch(messages <-chan jsonrpc.Message) bool {
	last := make(chan struct{})
	close(last)
	nextTurn := func() turn {
		before, mine := last, make(chan struct{})
		last = mine
		return turn{before, sync.OnceFunc(func() { close(mine) })}
	}
	for {
		select {
		case <-p.life.Done():
			return false
		case msg, ok := <-messages:
			if !ok {
				return true
			}
			p.accept(msg, nextTurn)
		}
	}
}

func (p *proxy) accept(msg jsonrpc.Message, nextTurn func() turn) {
	req, ok := msg.(*jsonrpc.Request)
	switch {
	case !ok: // the server may need this answer before it can give any other
		p.serving.Go(func() { p.tell(msg) })
	case req.IsCall():
		ctx, cancel := context.WithCancelCause(p.life)
		if _, taken := p.requests.LoadOrStore(req.ID, cancel); taken {
			cancel(nil)
			p.respond(req, failure(jsonrpc.CodeInvalidRequest, "a request with this id is still open"))
			return
		}
		r := &request{Request: req, ctx: ctx, turn: nextTurn()}
		p.serving.Go(func() {
			<-r.before
			out := p.answer(r)
			r.pass()
			p.requests.Delete(req.ID)
			if !errors.Is(context.Cause(ctx), errCancelled) {
				p.respond(req, out)
			}
			cancel(nil)
		})
	case isCall(req.Method):
		p.Warn("a tool call without an id was dropped, since nothing would tell its outcome")
	case req.Method == methodCancelled:
		params := jsonval.AsObject(req.Params)
		if cancel, ok := p.requests.Load(cancelledID(params)); ok {
			cancel.(context.CancelCauseFunc)(cancellation{params})
		}
	default:
		t := nextTurn()
		p.serving.Go(func() {
			<-t.before
			p.tell(req)
			t.pass()
		})
	}
}

// isCall also matches the spellings that a lax server might take for tools/call.
func isCall(method string) bool { return strings.EqualFold(strings.TrimSpace(method), methodCall) }

// A request is one of the client's, whose context ends if it is cancelled.
type request struct {
	*jsonrpc.Request
	turn
	ctx context.Context
}

func (p *proxy) answer(r *request) reply {
	switch {
	case isCall(r.Method):
		return p.callTool(r)
	case r.Method == methodList:
		return p.listTools(r)
	case strings.HasPrefix(r.Method, "tasks/"):
		return p.askTask(r)
	}
	return p.exchange(r, r.Request, nil)
}

// ownRequest makes a request with a random id. A client may reuse its ids, and a
// late reply must not be taken for the outcome of another call.
func ownRequest(method string, params json.RawMessage) *jsonrpc.Request {
	id, _ := jsonrpc.MakeID("counterfoil-" + rand.Text())
	return &jsonrpc.Request{ID: id, Method: method, Params: params}
}

// exchange sends req on behalf of r, and waits for the reply. If r is cancelled
// first, late gets any reply that still comes within lateWait.
func (p *proxy) exchange(r *request, req *jsonrpc.Request, late func(reply)) reply {
	replies := make(chan reply, 1)
	p.awaited.Store(req.ID, replies)
	if _, overHTTP := p.server.(*remote); overHTTP && req.Method != "initialize" {
		go p.send(req) // which may last until the reply
	} else {
		p.send(req)
	}
	if req.Method != "initialize" { // over HTTP, what follows needs its session
		r.pass()
	}
	select {
	case out := <-replies:
		return out
	case <-r.ctx.Done():
	}
	if len(replies) > 0 {
		return <-replies
	}
	if p.life.Err() == nil {
		why, _ := errors.AsType[cancellation](context.Cause(r.ctx))
		p.tell(&jsonrpc.Request{Method: methodCancelled, Params: jsonval.Encode(why.params.With("requestId", req.ID.Raw()))})
	}
	if late == nil {
		p.awaited.Delete(req.ID)
	} else {
		go p.awaitLate(req.ID, replies, late)
	}
	return reply{lost: context.Cause(r.ctx)}
}

func (p *proxy) awaitLate(id jsonrpc.ID, replies <-chan reply, late func(reply)) {
	defer p.awaited.Delete(id)
	select {
	case out := <-replies:
		late(out)
	case <-time.After(lateWait):
	case <-p.life.Done():
	}
}

func (p *proxy) send(req *jsonrpc.Request) {
	err := p.server.Write(p.life, req)
	if refused, ok := errors.AsType[*refusedError](err); ok {
		p.deliver(req.ID, reply{fault: refused.fault, turnedAway: true})
	} else if err != nil {
		p.deliver(req.ID, reply{lost: err})
	}
}

// tell sends a message that has no reply.
func (p *proxy) tell(msg jsonrpc.Message) {
	if err := p.server.Write(p.life, msg); err != nil && p.life.Err() == nil {
		p.Warn("a message did not reach the server: %v", err)
	}
}

func (p *proxy) deliver(id jsonrpc.ID, out reply) {
	if replies, ok := p.awaited.LoadAndDelete(id); ok {
		replies.(chan reply) <- out
	}
}

func (p *proxy) readServer() error {
	for {
		msg, err := p.server.Read(p.life)
		if errors.Is(err, errNoMessage) {
			p.Warn("a line from the server was skipped: %v", err)
		} else if err != nil {
			return err
		}
		switch msg := msg.(type) {
		case *jsonrpc.Response:
			p.deliver(msg.ID, replyOf(msg))
		case *jsonrpc.Request:
			switch msg.Method {
			case "notifications/tools/list_changed":
				p.catalog.forget()
			case "notifications/tasks", "notifications/tasks/status":
				p.noteTask(jsonval.AsObject(msg.Params).Text("taskId"), jsonval.AsObject(msg.Params))
			}
			_ = p.client.Write(p.life, msg) // a client that has gone shows as the end of its input
		}
	}
}

func (p *proxy) respond(req *jsonrpc.Request, out reply) {
	_ = p.client.Write(p.life, out.response(req.ID))
}

func cancelledID(params object) jsonrpc.ID {
	var raw any
	_ = json.Unmarshal(params.Get("requestId"), &raw)
	id, _ := jsonrpc.MakeID(raw)
	return id
}

// stateless reports whether a request is of revision 2026-07-28 or later.
func stateless(params object) bool {
	return params.Child("_meta").Text("io.modelcontextprotocol/protocolVersion") >= "2026-07-28"
}
