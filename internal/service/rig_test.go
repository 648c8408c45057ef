package service

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/service/token"
	"github.com/counterfoil/counterfoil/internal/test/logtest"
)

var must = logtest.Must

// contract is openapi.yaml, in which a reply may have no member that it does not list.
var contract = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromData(openAPI)
	if err != nil {
		panic(err)
	}
	for _, schema := range doc.Components.Schemas {
		if s := schema.Value; len(s.Properties) > 0 && s.AdditionalProperties.Has == nil {
			s.AdditionalProperties.Has = new(false)
		}
	}
	openapi3filter.RegisterBodyDecoder(jsonLines, openapi3filter.FileBodyDecoder)
	router, err := legacy.NewRouter(doc) // which validates it
	if err != nil {
		panic(err)
	}
	return doc, router
})

// A rig is a service on loopback, with tokens for the agents bot and rival, an
// auditor and an operator.
type rig struct {
	*testing.T
	log    *logtest.Log
	server *Server
	url    string
	tokens map[string]string
	stop   func() error
}

func newRig(t *testing.T, config Config, setUp ...func(*Server)) *rig {
	r := &rig{T: t, log: logtest.New(t), tokens: map[string]string{}}
	config.Tokens = filepath.Join(t.TempDir(), "tokens.jsonl")
	for _, k := range []token.Token{{Name: "bot", Role: token.Agent, Agent: "bot"}, {Name: "rival", Role: token.Agent, Agent: "rival"},
		{Name: "auditor", Role: token.Auditor}, {Name: "operator", Role: token.Operator}} {
		secret, err := token.Create(config.Tokens, k)
		must(t, err)
		r.tokens[k.Name] = secret
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.server, r.url = New(r.log.Log, config), "http://"+listener.Addr().String()
	for _, fn := range setUp {
		fn(r.server)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- r.server.Serve(ctx, listener) }()
	r.stop = sync.OnceValue(func() error { cancel(); return <-done })
	t.Cleanup(func() { must(t, r.stop()) })
	return r
}

type reply struct {
	status  int
	text    string
	members map[string]any
}

func (r reply) get(name string) string { s, _ := r.members[name].(string); return s }

// do makes a call, and holds the reply to the contract; and the request, if it was taken.
func (r *rig) do(who, line, body string, adjust ...func(*http.Request)) reply {
	r.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, r.url+path, strings.NewReader(body))
	must(r, err)
	request.Header.Set("Content-Type", "application/json")
	if who != "" {
		request.Header.Set("Authorization", "Bearer "+r.tokens[who])
	}
	for _, fn := range adjust {
		fn(request)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	must(r, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	must(r, err)
	got := reply{status: response.StatusCode, text: string(data)}
	_ = json.Unmarshal(data, &got.members)

	_, router := contract()
	route, params, err := router.FindRoute(request)
	if err != nil {
		return got
	}
	request.Body = io.NopCloser(strings.NewReader(body))
	in := &openapi3filter.RequestValidationInput{Request: request, Route: route, PathParams: params,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}}
	if got.status == http.StatusOK && json.Valid([]byte(body+" ")) {
		must(r, openapi3filter.ValidateRequest(r.Context(), in))
	}
	must(r, openapi3filter.ValidateResponse(r.Context(), &openapi3filter.ResponseValidationInput{RequestValidationInput: in,
		Status: got.status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(data))}))
	return got
}

// want is do that demands a status, and some text in the reply.
func (r *rig) want(status int, text, who, line, body string, adjust ...func(*http.Request)) reply {
	r.Helper()
	got := r.do(who, line, body, adjust...)
	if got.status != status || !strings.Contains(got.text, text) {
		r.Fatalf("%s as %q: got %d %.400s; want %d with %s", line, who, got.status, got.text, status, text)
	}
	return got
}

// open returns the library's view of the service.
func (r *rig) open(who string) *chain.Log {
	r.Helper()
	log, err := chain.Open(r.Context(), r.url+"/", &chain.Options{Token: r.tokens[who] + "\r\n", Clock: r.log.Now})
	must(r, err)
	r.Cleanup(func() { must(r, log.Close()) })
	return log
}

func header(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.Header.Set(name, value) }
}
