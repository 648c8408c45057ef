package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

const (
	// briefWait bounds what the proxy asks of the server for itself, and a message
	// that has no reply. The client's later requests wait behind both.
	briefWait = 10 * time.Second
	// lateWait is how long the reply to a call that was given up is still recorded.
	lateWait = time.Hour
)

// ownRequest makes a request with a random id. A client may reuse its ids, and a
// late reply must not be taken for the outcome of another call.
func ownRequest(method string, params json.RawMessage) *message {
	return &message{id: jsonval.Encode("counterfoil-" + rand.Text()), method: method, params: params}
}

// exchange sends req on behalf of r, and waits for the reply. If r is cancelled first,
// or the reply cannot be read, late gets any that still comes within lateWait.
func (p *proxy) exchange(r *request, req *message, late func(reply)) (out reply) {
	replies := make(chan reply, 2)
	p.awaited.Store(idKey(req.id), replies)
	sending, hangUp := context.WithCancel(p.life)
	forget := func() {
		p.awaited.CompareAndDelete(idKey(req.id), replies)
		hangUp()
	}
	_, overHTTP := p.server.(*remote)
	if overHTTP {
		go p.send(sending, req)
	} else {
		p.send(sending, req)
	}
	if req.method != methodInitialize || !overHTTP { // what follows needs its session
		r.pass()
	}
	select {
	case out = <-replies:
	case <-r.ctx.Done():
		if len(replies) > 0 {
			out = <-replies
			break
		}
		out.lost = context.Cause(r.ctx)
		if overHTTP && stateless(jsonval.AsObject(req.params)) {
			hangUp() // from revision 2026-07-28 on, this is how a request is cancelled
		} else if p.life.Err() == nil {
			why, _ := errors.AsType[cancellation](out.lost)
			p.tell(&message{method: methodCancelled, params: jsonval.Encode(why.params.With("requestId", req.id))})
		}
	}
	if late != nil && (errors.Is(out.lost, errCancelled) || errors.Is(out.lost, errUnreadable)) {
		go p.awaitLate(replies, late, forget)
	} else {
		forget()
	}
	return out
}

func (p *proxy) awaitLate(replies <-chan reply, late func(reply), forget func()) {
	defer forget()
	select {
	case out := <-replies:
		late(out)
	case <-time.After(lateWait):
	case <-p.life.Done():
	}
}

// ask makes a request of the proxy's own, in the revision of the client's params.
func (p *proxy) ask(ctx context.Context, method string, params, clients object) reply {
	if stateless(clients) {
		for _, m := range clients.Child("_meta") {
			if strings.HasPrefix(m.Name, "io.modelcontextprotocol/") {
				params = withMeta(params, m.Name, m.Value)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	req := ownRequest(method, jsonval.Encode(params))
	if t, _ := p.catalog.lookup(params.Text("name")); method == methodCall {
		req.header = mirror(http.Header{}, t.Input, params.Child("arguments"))
	}
	return p.exchange(&request{ctx: ctx, turn: turn{pass: func() {}}}, req, nil)
}

func (p *proxy) send(ctx context.Context, req *message) {
	err := p.server.write(ctx, req)
	if ctx.Err() != nil { // nobody waits, or the id is another request's by now
		return
	}
	if e, ok := errors.AsType[*httpError](err); ok {
		p.deliver(req.id, e.reply)
	} else if err != nil {
		p.deliver(req.id, reply{lost: err})
	}
}

// tell sends a message that has no reply.
func (p *proxy) tell(m *message) {
	ctx, cancel := context.WithTimeout(p.life, briefWait)
	defer cancel()
	if err := p.server.write(ctx, m); err != nil && p.life.Err() == nil {
		p.Warn("a message did not reach the server: %v", err)
	}
}

// deliver hands a reply to the request that waits for it. A server may have
// rounded a long id, or written 1.0 as 1.
func (p *proxy) deliver(id json.RawMessage, out reply) {
	replies, ok := p.awaited.Load(idKey(id))
	if !ok {
		for key, candidate := range p.awaited.Range {
			if sameDouble(key.(string), idKey(id)) && len(candidate.(chan reply)) == 0 {
				replies, ok = candidate, true
			}
		}
	}
	if ok {
		select {
		case replies.(chan reply) <- out:
		default:
		}
	}
}

func (p *proxy) readServer() error {
	for {
		found, err := p.server.read()
		if errors.Is(err, errNoMessage) {
			p.Warn("text from the server was skipped: %v", err)
		} else if err != nil {
			return err
		}
		for _, m := range found {
			switch m.method {
			case "":
				p.deliver(m.id, m.reply)
				continue
			case "notifications/tools/list_changed":
				p.catalog.forget()
			case "notifications/tasks", "notifications/tasks/status":
				p.noteTask(jsonval.AsObject(m.params).Text("taskId"), jsonval.AsObject(m.params))
			}
			_ = p.client.write(p.life, m) // a client that has gone shows as the end of its input
		}
	}
}
