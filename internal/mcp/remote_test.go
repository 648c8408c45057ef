package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	stdlog "log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// connect puts the SDK's client in front of a proxy.
func connect(t *testing.T, log *logtest.Log, server Server, opts *sdk.ClientOptions) *sdk.ClientSession {
	return connectWith(t, server, options(t, log, ""), opts)
}

func connectWith(t *testing.T, server Server, proxy Options, opts *sdk.ClientOptions) *sdk.ClientSession {
	in, toProxy := io.Pipe()
	fromProxy, out := io.Pipe()
	serve(t, in, out, server, proxy)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, opts).Connect(t.Context(), &sdk.IOTransport{Reader: fromProxy, Writer: toProxy}, nil)
	logtest.Must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func use(t *testing.T, session *sdk.ClientSession, name, args string, want ...string) {
	t.Helper()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(args)})
	logtest.Must(t, err)
	contains(t, string(jsonval.Encode(result)), want...)
}

func dial(t *testing.T, handler http.HandlerFunc) Server {
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	server, err := Dial(t.Context(), site.URL, http.Header{"Authorization": {"Bearer k"}})
	logtest.Must(t, err)
	return server
}

func TestHTTP(t *testing.T) {
	for version, opts := range map[string]*sdk.StreamableHTTPOptions{"2025-11-25": nil, "2026-07-28": {Stateless: true, PropagateRequestCancellation: true}} {
		t.Run(version, func(t *testing.T) {
			var charges atomic.Int32
			started, ended, changed := make(chan bool, 1), make(chan bool, 1), make(chan bool, 10)
			shop := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
			schema := json.RawMessage(`{"type":"object","properties":{"to":{"type":"string","x-mcp-header":"To"}},"additionalProperties":false}`)
			shop.AddTool(&sdk.Tool{Name: "pay", InputSchema: schema}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				if req.Params.InputResponses == nil {
					return &sdk.CallToolResult{RequestState: "s", InputRequests: sdk.InputRequestMap{"sure": &sdk.ElicitParams{Message: "Sure?"}}}, nil
				}
				charges.Add(1)
				return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "paid"}}}, nil
			})
			hang := func(ctx context.Context, _ *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
				started <- true
				<-ctx.Done()
				ended <- true
				return nil, ctx.Err()
			}
			shop.AddTool(&sdk.Tool{Name: "hang", InputSchema: schema}, hang)
			handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return shop }, opts)
			listening := make(chan bool, 10)
			log := logtest.New(t)
			session := connect(t, log, dial(t, func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer k" || r.Header.Get("Mcp-Session-Id") != "" && r.Header.Get(versionHeader) != version {
					t.Errorf("the headers are %v", r.Header)
				}
				if r.Method == http.MethodGet {
					w = flushSignal{w, listening}
				}
				handler.ServeHTTP(w, r)
			}), &sdk.ClientOptions{
				ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					return &sdk.ElicitResult{Action: "accept"}, nil
				},
				ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- true },
			})
			contains(t, session.InitializeResult().ProtocolVersion, version)

			use(t, session, "pay", `{"to":"Zoë"}`, "paid", "!replay")
			use(t, session, "pay", `{"to":"Zoë"}`, "paid", "replay")
			if charges.Load() != 1 {
				t.Fatalf("%d charges", charges.Load())
			}

			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-started; cancel() }()
			_, _ = session.CallTool(ctx, &sdk.CallToolParams{Name: "hang"})
			<-ended
			states(t, log, receipt.Succeeded, receipt.Unknown)

			if opts == nil {
				<-listening
			}
			shop.RemoveTools("hang")
			<-changed
		})
	}
}

type flushSignal struct {
	http.ResponseWriter
	flushed chan bool
}

func (f flushSignal) Flush() {
	f.ResponseWriter.(http.Flusher).Flush()
	f.flushed <- true
}

// scripted serves the rig's tools over HTTP, and leaves calls to onCall.
func scripted(t *testing.T, onCall func(w http.ResponseWriter, id json.RawMessage)) *rig {
	return overHTTP(t, dial(t, func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		if req := jsonval.AsObject(data); req.Text("method") == methodCall {
			onCall(w, req.Get("id"))
		} else {
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, req.Get("id"), listed)
		}
	}))
}

func overHTTP(t *testing.T, server Server) *rig {
	client, in, out := newPeer(t)
	r := &rig{t: t, log: logtest.New(t), client: client}
	serve(t, in, out, server, options(t, r.log, ""))
	return r
}

func TestAnHTTPFaultEndsOnlyItsCall(t *testing.T) {
	const events, failed, unknown = "text/event-stream", receipt.Failed, receipt.Unknown
	for _, c := range []struct {
		status     int
		kind, body string
		want       receipt.Status
	}{
		{400, "", "", failed}, {401, "", `{"error":"invalid_token"}`, failed}, {402, "", "", failed}, {403, "", "", failed}, {404, "", "", failed},
		{405, "", "", failed}, {413, "text/html", "<h1>Too large", failed}, {429, "", "", failed},
		{400, "", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32020,"message":"mismatch"}}`, failed},
		{400, "", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"charged, but no such mailbox"}}`, unknown},
		{307, "", "", unknown}, {408, "", "", unknown}, {409, "", "", unknown}, {500, "", "", unknown}, {504, "", "", unknown},
		{500, "", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32042,"message":"x"}}`, unknown},
		{202, "", "", unknown}, {200, "text/html", "<h1>Sign in", unknown}, {200, events, "", unknown},
		{200, "", `{"jsonrpc":"2.0","id":ID,"result":{"n":NaN}}`, unknown},
		{200, "", `{"jsonrpc":"2.0","id":"another","result":{}}`, unknown},
		{200, events, "data: {\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{\"n\":NaN}}\n\n", unknown},
		{200, events, "id: 1\nretry: 1\ndata:\n\n", unknown}, // it cannot be resumed
	} {
		for _, meta := range []string{`"_meta":{}`, modern} {
			var calls atomic.Int32
			r := scripted(t, func(w http.ResponseWriter, id json.RawMessage) {
				if calls.Add(1) > 1 {
					_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, id, done)
					return
				}
				w.Header().Set("Location", "/again")
				w.Header().Set("Content-Type", cmp.Or(c.kind, "application/json"))
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, strings.ReplaceAll(c.body, "ID", string(id)))
			})
			r.call("pay", "{}", meta)
			r.client.hear(`rror":`, "!127.0.0.1")
			if got := only(t, r.log).State; got != c.want || calls.Load() != 1 {
				t.Fatalf("%+v: %s, after %d calls", c, got, calls.Load())
			}
			r.call("pay", "{}", meta)
			r.client.hear(map[receipt.Status]string{failed: `"done"`, unknown: "UNKNOWN"}[c.want])
			r.call("put", "{}", meta)
			r.client.hear(`"done"`)
		}
	}
}

func only(t *testing.T, log *logtest.Log) (action receipt.Action) {
	for a, err := range log.List(t.Context(), chain.Query{}) {
		logtest.Must(t, err)
		action = a
	}
	return action
}

func TestACallThatNeverLeftHasFailed(t *testing.T) {
	site := httptest.NewUnstartedServer(nil)
	site.Config.ErrorLog = stdlog.New(io.Discard, "", 0)
	site.StartTLS() // with a certificate that we do not trust
	defer site.Close()
	server, err := Dial(t.Context(), site.URL, nil)
	logtest.Must(t, err)
	r := overHTTP(t, server)
	r.call("pay", "{}")
	r.client.hear("was not sent")
	r.states(receipt.Failed)
}

// shop is a server of the SDK's, whose tool counts its runs.
func shop(runs *atomic.Int32, opts *sdk.StreamableHTTPOptions) http.Handler {
	type order struct {
		N int `json:"n"`
	}
	server := sdk.NewServer(&sdk.Implementation{Name: "shop"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "pay"}, func(_ context.Context, req *sdk.CallToolRequest, in order) (*sdk.CallToolResult, order, error) {
		if runs.Add(1); opts != nil && opts.EventStore != nil {
			req.Extra.CloseSSEStream(sdk.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
		}
		return nil, in, nil
	})
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, opts)
}

// legacy keeps the SDK's client to revision 2025-11-25.
func legacy(handler func() http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "server/discover" {
			http.NotFound(w, r)
		} else {
			handler().ServeHTTP(w, r)
		}
	}
}

func TestASessionThatHasEndedIsRenewed(t *testing.T) {
	var runs atomic.Int32
	var current atomic.Value
	restart := func() { current.Store(shop(&runs, nil)) }
	restart()
	log := logtest.New(t)
	session := connect(t, log, dial(t, legacy(func() http.Handler { return current.Load().(http.Handler) })), nil)
	use(t, session, "pay", `{"n":1}`)
	restart()
	_, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "pay", Arguments: map[string]int{"n": 2}})
	contains(t, fmt.Sprint(err), "its session has ended")
	use(t, session, "pay", `{"n":2}`, "!replay", "!isError")
	restart()
	_, err = session.ListTools(t.Context(), nil)
	logtest.Must(t, err)
	if states(t, log, receipt.Succeeded, receipt.Succeeded); runs.Load() != 2 {
		t.Fatalf("%d runs", runs.Load())
	}
}

func TestAStreamIsResumed(t *testing.T) {
	var runs atomic.Int32
	handler, log := shop(&runs, &sdk.StreamableHTTPOptions{EventStore: sdk.NewMemoryEventStore(nil)}), logtest.New(t)
	use(t, connect(t, log, dial(t, legacy(func() http.Handler { return handler })), nil), "pay", `{"n":1}`, `{"n":1}`, "!isError")
	states(t, log, receipt.Succeeded)
}

func TestTheGoSDKsRefusalsHaveFailed(t *testing.T) {
	for _, opts := range []*sdk.StreamableHTTPOptions{{JSONResponse: true}, {Stateless: true}} {
		var runs atomic.Int32
		log := logtest.New(t)
		session := connect(t, log, dial(t, shop(&runs, opts).ServeHTTP), nil)
		use(t, session, "pay", `{"n":"2"}`, "validating", "!UNKNOWN")
		use(t, session, "pay", `{"n":2}`, "!isError", "!replay")
		for name, args := range map[string]string{"absent": "{}", "pay": `{"n":1,"pad":"` + strings.Repeat("x", 5<<20) + `"}`} {
			if _, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(args)}); err == nil {
				t.Fatalf("%s ran", name)
			}
		}
		use(t, session, "pay", `{"n":"2"}`, "replay")
		states(t, log, receipt.Succeeded, receipt.Failed, receipt.Failed)
	}
}

func TestAKeyInTheURLReachesOnlyTheServer(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "SECRET" || r.RequestURI != "/SECRET%2F/mcp?key=SECRET" {
			t.Errorf("the server got %s, with the password %q", r.RequestURI, password)
		}
		panic(http.ErrAbortHandler)
	}))
	defer site.Close()
	server, err := Dial(t.Context(), strings.Replace(site.URL, "//", "//u:SECRET@", 1)+"/SECRET%2F/mcp?key=SECRET", nil)
	logtest.Must(t, err)
	client, in, out := newPeer(t)
	r := &rig{t: t, log: logtest.New(t), client: client}
	opts := options(t, r.log, `"look":{"mode":"pass"}`)
	warned := make(chan string, 10)
	opts.Warn = func(format string, args ...any) { warned <- fmt.Sprintf(format, args...) }
	serve(t, in, out, server, opts)
	r.call("look", "{}")
	client.hear("no answer from the server", "!SECRET")
	r.call("pay", "{}")
	client.hear("UNKNOWN", "!SECRET")
	contains(t, <-warned, "pay: ", "!SECRET")
}
