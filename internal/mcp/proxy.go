// Package mcp stands between an MCP client and a server, and guards the server's
// tools. It relays JSON-RPC messages rather than taking part in the session, so
// revisions, methods and members that it does not know pass through it.
// docs/agents/mcp.md is its manual.
package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
)

const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodCall        = "tools/call"
	methodList        = "tools/list"
	methodCancelled   = "notifications/cancelled"

	// drainWait is how long open requests may run after the client closes its end.
	// It is generous, because a call that is cut off becomes unknown. A client that
	// cannot wait sends a signal.
	drainWait = time.Minute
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
	Rules toolrule.Rules
	// Base has the Agent, and the Scope, Mandate, Context, Lease and Wait of every
	// call whose rule gives none.
	Base chain.Intent
	// Ledger adds a read-only tool that lists what the agent has done.
	Ledger bool
	// Warn tells a person what the model cannot put right.
	Warn func(format string, args ...any)
}

type proxy struct {
	Options
	guard  *toolrule.Guard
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
}

// Serve relays between a client on in and out and the server, until either has
// gone or ctx ends. It closes the server, and leaves no claim without an outcome.
func Serve(ctx context.Context, in io.Reader, out io.Writer, server Server, opts Options) error {
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, func() { end(errStopped) })()
	p := &proxy{Options: opts, client: newStream(in, out), server: server, life: life, catalog: catalog{tools: map[string]toolrule.Tool{}}}
	p.guard = &toolrule.Guard{Log: opts.Log, Rules: opts.Rules, Base: opts.Base}
	go func() { end(fmt.Errorf("the server has gone: %w", p.readServer())) }()

	messages := make(chan *message)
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

// readClient, unlike readServer, recovers no message from a broken line: a call that is not clear
// must not run.
func (p *proxy) readClient(messages chan<- *message) error {
	for {
		line, err := p.client.line()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, errTooLong) {
			return fmt.Errorf("cannot read from the client: %w", err)
		}
		m, unread := decode(line)
		if err = cmp.Or(err, unread); err != nil {
			id, isReply := glance(line)
			if id == nil || isReply {
				id = json.RawMessage("null")
			}
			p.respond(id, failure(codeInvalidRequest, "%v: %v", errNoMessage, err))
			continue
		}
		select {
		case messages <- m:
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
func (p *proxy) dispatch(messages <-chan *message) bool {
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

func (p *proxy) accept(req *message, nextTurn func() turn) {
	switch {
	case req.method == "": // the server may need this answer before it can give any other
		p.serving.Go(func() { p.tell(req) })
	case req.isRequest():
		ctx, cancel := context.WithCancelCause(p.life)
		if _, taken := p.requests.LoadOrStore(idKey(req.id), cancel); taken {
			cancel(nil)
			p.respond(req.id, failure(codeInvalidRequest, "a request with this id is still open"))
			return
		}
		r := &request{message: req, ctx: ctx, turn: nextTurn()}
		p.serving.Go(func() {
			<-r.before
			out := p.answer(r)
			r.pass()
			p.requests.Delete(idKey(req.id))
			if !errors.Is(context.Cause(ctx), errCancelled) {
				p.respond(req.id, out)
			}
			cancel(nil)
		})
	case isCall(req.method):
		p.Warn("a tool call without an id was dropped, since nothing would tell its outcome")
	case req.method == methodCancelled:
		params := jsonval.AsObject(req.params)
		if cancel, ok := p.requests.Load(idKey(params.Get("requestId"))); ok {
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
	*message
	turn
	ctx context.Context
}

func (p *proxy) answer(r *request) reply {
	switch {
	case isCall(r.method):
		return p.callTool(r)
	case r.method == methodList:
		return p.listTools(r)
	case strings.HasPrefix(r.method, "tasks/"):
		return p.askTask(r)
	}
	return p.exchange(r, r.message, nil)
}

func (p *proxy) respond(id json.RawMessage, out reply) { _ = p.client.write(p.life, out.response(id)) }

// revision returns the one that a request names, as each does from 2026-07-28 on.
func revision(params object) string {
	return params.Child("_meta").Text("io.modelcontextprotocol/protocolVersion")
}

// stateless reports whether a request is of revision 2026-07-28 or later.
func stateless(params object) bool { return revision(params) >= "2026-07-28" }
