package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
	"github.com/counterfoil/counterfoil/receipt"
)

// connect puts the SDK's client in front of a proxy.
func connect(t *testing.T, log *logtest.Log, server Server, opts *sdk.ClientOptions) *sdk.ClientSession {
	in, toProxy := io.Pipe()
	fromProxy, out := io.Pipe()
	serve(t, in, out, server, options(t, log, ""))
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

func TestHTTPFaults(t *testing.T) {
	for status, want := range map[int]receipt.Status{504: receipt.Unknown, 307: receipt.Unknown, 200: receipt.Unknown, 402: receipt.Failed, 401: receipt.Failed} {
		var calls atomic.Int32
		server := dial(t, func(w http.ResponseWriter, r *http.Request) {
			data, _ := io.ReadAll(r.Body)
			if req := jsonval.AsObject(data); req.Text("method") == methodList {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(jsonval.Encode(object{}.With("jsonrpc", "2.0").With("id", req.Get("id")).With("result", json.RawMessage(listed))))
				return
			}
			calls.Add(1)
			w.Header().Set("Location", "/again")
			w.Header().Set("Content-Type", "text/event-stream")
			w.WriteHeader(status)
		})
		client, in, out := newPeer(t)
		r := &rig{t: t, log: logtest.New(t), client: client}
		serve(t, in, out, server, options(t, r.log, ""))
		r.call("edit", "{}") // in a closed world, only the tool's own error is a failure
		if want == receipt.Failed {
			client.hear(http.StatusText(status), "!127.0.0.1")
		} else {
			client.hear(`"isError":true`, "!127.0.0.1")
		}
		if r.states(want); calls.Load() != 1 {
			t.Fatalf("after a %d the server had %d calls", status, calls.Load())
		}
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
