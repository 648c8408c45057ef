package mcp

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
)

const (
	versionHeader = "Mcp-Protocol-Version"
	// codeRejected marks an error that the SDK's transport made, not the server.
	codeRejected = -32005
	listenPause  = time.Second
)

// A refusedError means that HTTP asked for credentials or payment before the
// server took the request.
type refusedError struct{ fault *jsonrpc.Error }

func (e *refusedError) Error() string { return e.fault.Message }

// A remote is a server over streamable HTTP. The SDK's connection does most of
// the work; the rest is what it does only for a session of the SDK's own.
type remote struct {
	sdk.Connection
	url    *url.URL // it may hold a key, so only RoundTrip sees more than its origin
	origin string
	header http.Header
	client *http.Client

	life     context.Context
	end      context.CancelCauseFunc
	incoming chan jsonrpc.Message
	opening  atomic.Value // the jsonrpc.ID of initialize
	version  atomic.Value // the string that initialize agreed on
	listen   sync.Once
	streams  sync.Map // from a request's id to the function that drops its stream
}

// headerKey is where Write leaves RoundTrip the headers of one message.
type headerKey struct{}

// Dial connects to a server over streamable HTTP, with header on every request.
func Dial(ctx context.Context, address string, header http.Header) (Server, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the server's URL cannot be read")
	}
	r := &remote{url: u, origin: u.Scheme + "://" + u.Host, header: header, incoming: make(chan jsonrpc.Message)}
	// A redirect would take the headers elsewhere, and send a call a second time.
	r.client = &http.Client{Transport: r, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	transport := &sdk.StreamableClientTransport{Endpoint: r.origin, HTTPClient: r.client, MaxEventSize: maxMessage}
	if r.Connection, err = transport.Connect(ctx); err != nil {
		return nil, err
	}
	r.life, r.end = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		for r.life.Err() == nil {
			if msg, err := r.Connection.Read(r.life); err != nil {
				r.end(err)
			} else {
				r.deliver(msg)
			}
		}
	}()
	return r, nil
}

func (r *remote) deliver(msg jsonrpc.Message) {
	if resp, ok := msg.(*jsonrpc.Response); ok {
		if r.opening.Load() == resp.ID {
			r.version.Store(jsonval.AsObject(resp.Result).Text("protocolVersion"))
		}
		r.drop(resp.ID)
	}
	select {
	case r.incoming <- msg:
	case <-r.life.Done():
	}
}

func (r *remote) drop(id jsonrpc.ID) bool {
	cancel, ok := r.streams.LoadAndDelete(id)
	if ok {
		cancel.(context.CancelFunc)()
	}
	return ok
}

func (r *remote) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-r.incoming:
		return msg, nil
	case <-r.life.Done():
		return nil, context.Cause(r.life)
	}
}

func (r *remote) Write(_ context.Context, msg jsonrpc.Message) error {
	ctx := r.life
	req, ok := msg.(*jsonrpc.Request)
	if !ok {
		return r.Connection.Write(ctx, msg)
	}
	params := jsonval.AsObject(req.Params)
	header, _ := req.Extra.(http.Header)
	switch {
	case req.Method == "initialize":
		r.opening.Store(req.ID)
	case req.Method == "notifications/initialized":
		defer r.listen.Do(func() { go r.listenOn() })
	case req.Method == methodCancelled && r.drop(cancelledID(params)):
		return nil
	case req.IsCall() && stateless(params): // there, to drop the stream is to cancel
		var cancel context.CancelFunc
		ctx, cancel = context.WithCancel(ctx)
		r.streams.Store(req.ID, cancel)
		if strings.HasPrefix(req.Method, "tasks/") {
			header = http.Header{"Mcp-Name": {headerValue(params.Text("taskId"))}}
		}
	}
	err := r.Connection.Write(context.WithValue(ctx, headerKey{}, header), msg)
	if err != nil {
		r.drop(req.ID)
	}
	return err
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	if req.URL = r.url; r.url.User != nil {
		password, _ := r.url.User.Password()
		req.SetBasicAuth(r.url.User.Username(), password)
	}
	header, _ := req.Context().Value(headerKey{}).(http.Header)
	maps.Copy(req.Header, header)
	maps.Copy(req.Header, r.header)
	if version, _ := r.version.Load().(string); version != "" && req.Header.Get(versionHeader) == "" {
		req.Header.Set(versionHeader, version)
	}
	if req.Method == http.MethodPost {
		req.GetBody = nil // without it net/http never sends a request again
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err == nil && req.Method == http.MethodPost && (resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusPaymentRequired) {
		return nil, turnedAway(resp) // given the response, the SDK would end the connection
	}
	return resp, err
}

// turnedAway keeps the server's own error, which may say what to pay.
func turnedAway(resp *http.Response) error {
	defer func() { _ = resp.Body.Close() }()
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxMessage))
	fault := &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: http.StatusText(resp.StatusCode)}
	_ = json.Unmarshal(jsonval.AsObject(data).Get("error"), fault)
	return &refusedError{fault}
}

// listenOn relays what the server says outside any request, if it offers that.
func (r *remote) listenOn() {
	for r.life.Err() == nil {
		req, err := http.NewRequestWithContext(r.life, http.MethodGet, r.origin, nil)
		if err != nil {
			return
		}
		req.Header.Set("Accept", "text/event-stream")
		if id := r.SessionID(); id != "" {
			req.Header.Set("Mcp-Session-Id", id)
		}
		if resp, err := r.client.Do(req); err == nil {
			offered := resp.StatusCode == http.StatusOK && strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
			if offered {
				r.relayEvents(resp.Body)
			}
			if _ = resp.Body.Close(); !offered {
				return
			}
		}
		time.Sleep(listenPause)
	}
}

func (r *remote) relayEvents(events io.Reader) {
	var data []byte
	for lines := scanLines(events); lines.Scan() && len(data) <= maxMessage; {
		if part, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			data = append(append(data, part...), '\n')
		} else if len(lines.Bytes()) == 0 {
			if msg, err := jsonrpc.DecodeMessage(data); err == nil {
				r.deliver(msg)
			}
			data = nil
		}
	}
}

func (r *remote) Close() error {
	r.end(io.EOF)
	return r.Connection.Close()
}

// mirror adds the headers in which a tool's schema wants arguments repeated.
func mirror(header http.Header, schema, args object) http.Header {
	for _, property := range schema.Child("properties") {
		inner := jsonval.AsObject(property.Value)
		if name := inner.Text("x-mcp-header"); name == "" {
			mirror(header, inner, args.Child(property.Name))
		} else if value, _ := jsonval.Scalar(args.Get(property.Name)); args.Has(property.Name) {
			header.Set("Mcp-Param-"+name, headerValue(value))
		}
	}
	return header
}

func headerValue(s string) string {
	const prefix = "=?base64?"
	if s != strings.TrimSpace(s) || strings.HasPrefix(s, prefix) || strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(s)) + "?="
	}
	return s
}
