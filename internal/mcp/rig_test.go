package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/toolrule"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// A peer is a client or a server whose every line the test writes.
type peer struct {
	t     *testing.T
	out   io.WriteCloser
	lines chan string
}

func newPeer(t *testing.T) (p *peer, in io.Reader, out io.WriteCloser) {
	in, toProxy := io.Pipe()
	fromProxy, out := io.Pipe()
	p = &peer{t, toProxy, make(chan string, 1000)}
	t.Cleanup(func() { _, _ = toProxy.Close(), out.Close() })
	go func() {
		for s := newStream(fromProxy, nil); ; {
			line, err := s.line()
			if err != nil {
				return
			}
			p.lines <- string(line)
		}
	}()
	return p, in, out
}

func (p *peer) say(format string, args ...any) { _, _ = fmt.Fprintf(p.out, format+"\n", args...) }

func (p *peer) hear(want ...string) object {
	p.t.Helper()
	select {
	case line := <-p.lines:
		contains(p.t, line, want...)
		return jsonval.AsObject(json.RawMessage(line))
	case <-time.After(time.Minute):
		p.t.Fatalf("no message came; want %q", want)
		return nil
	}
}

// contains demands each string, or its absence if it starts with "!".
func contains(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, w := range want {
		if part, not := strings.CutPrefix(w, "!"); strings.Contains(got, part) == not {
			t.Fatalf("want %s in %s", w, got)
		}
	}
}

func (p *peer) answer(req object, result string) {
	p.say(`{"jsonrpc":"2.0","id":%s,"result":%s}`, req.Get("id"), result)
}

type piped struct {
	*stream
	io.Closer
}

type rig struct {
	t              *testing.T
	log            *logtest.Log
	client, server *peer
	id             int
	stop           func() error
}

func options(t *testing.T, log *logtest.Log, rules string) Options {
	parsed, err := toolrule.Parse([]byte(`{"tools":{` + rules + `}}`))
	logtest.Must(t, err)
	return Options{Log: log.Log, Rules: parsed, Base: chain.Intent{Agent: "bot", Scope: "shop"}, Warn: func(string, ...any) {}}
}

func serve(t *testing.T, in io.Reader, out io.Writer, server Server, opts Options) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- Serve(ctx, in, out, server, opts) }()
	stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { _ = stop() })
	return stop
}

const orderSchema = `{"type":"object","properties":{"n":{"type":"integer"},` +
	`"note":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null},"gift":{"type":"boolean","default":false}}}`

const listed = `{"tools":[
{"name":"pay","inputSchema":{"type":"object"}},
{"name":"look","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}},
{"name":"order","inputSchema":` + orderSchema + `},
{"name":"put","inputSchema":{"type":"object"},"annotations":{"idempotentHint":true}},
{"name":"edit","inputSchema":{"type":"object"},"annotations":{"openWorldHint":false}},
{"name":"write","inputSchema":{"type":"object"},"annotations":{"idempotentHint":true,"openWorldHint":false}}]}`

func newRig(t *testing.T, rules string) *rig {
	log := logtest.New(t)
	return startRig(t, log, options(t, log, rules))
}

func startRig(t *testing.T, log *logtest.Log, opts Options) *rig {
	client, in, out := newPeer(t)
	server, serverIn, serverOut := newPeer(t)
	r := &rig{t: t, log: log, client: client, server: server}
	r.stop = serve(t, in, out, piped{newStream(serverIn, serverOut), serverOut}, opts)
	r.list()
	return r
}

func (r *rig) list(want ...string) {
	r.t.Helper()
	r.ask("tools/list", "{}")
	r.server.answer(r.server.hear("tools/list"), strings.ReplaceAll(listed, "\n", ""))
	r.client.hear(want...)
}

func (r *rig) ask(method, params string) {
	r.id++
	r.client.say(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, r.id, method, params)
}

func (r *rig) call(name, args string, members ...string) {
	r.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s%s}`, name, args, strings.Join(append([]string{""}, members...), ",")))
}

const (
	done   = `{"content":[{"type":"text","text":"done"}]}`
	modern = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28"}`
)

func toolError(text string) string {
	return fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"isError":true}`, text)
}

// runs demands that the last call reaches the server, and returns what the client gets.
func (r *rig) runs(result string, want ...string) string {
	r.t.Helper()
	r.server.answer(r.server.hear(append(want, "tools/call")...), result)
	return string(r.client.hear(fmt.Sprintf(`"id":%d,`, r.id)).Get("result"))
}

// stopped demands that the proxy answers the last call itself.
func (r *rig) stopped(want ...string) object {
	r.t.Helper()
	result := r.client.hear(want...).Child("result")
	r.quiet()
	return result
}

// quiet demands that nothing has reached the server: messages keep their order.
func (r *rig) quiet() {
	r.t.Helper()
	r.client.say(`{"jsonrpc":"2.0","method":"notifications/mark"}`)
	r.server.hear("notifications/mark")
}

// states waits until the log's actions are in these states, in any order.
func (r *rig) states(want ...receipt.Status) []receipt.Action {
	r.t.Helper()
	return states(r.t, r.log, want...)
}

func states(t *testing.T, log *logtest.Log, want ...receipt.Status) []receipt.Action {
	t.Helper()
	for giveUp := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		var actions []receipt.Action
		tally := map[receipt.Status]int{}
		for action, err := range log.List(context.Background(), chain.Query{}) {
			logtest.Must(t, err)
			actions = append(actions, action)
			tally[action.State]++
		}
		same := len(actions) == len(want)
		for _, status := range want {
			tally[status]--
			same = same && tally[status] >= 0
		}
		if same {
			log.Verified()
			return actions
		} else if time.Now().After(giveUp) {
			t.Fatalf("want %v, got %+v", want, actions)
		}
	}
}
