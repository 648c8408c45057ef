package mcp

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/provider/sends"
)

// resumeTries bounds the attempts in a row to resume a stream that bring nothing new.
const resumeTries = 3

var errNoReply = errors.New("the server ended the request without a reply")

// A remote is a server over streamable HTTP. The SDK's transport does not serve here:
// one bad reply ends all of its calls, and it cannot start a new session.
type remote struct {
	url    *url.URL // it may hold a key, so no error quotes it
	header http.Header

	life     context.Context
	end      context.CancelFunc
	incoming chan *message

	session  atomic.Pointer[session]
	renewing sync.Mutex
}

// Dial returns a server over streamable HTTP, with header on every request.
func Dial(ctx context.Context, address string, header http.Header) (Server, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the server's URL cannot be read")
	}
	r := &remote{url: u, header: header, incoming: make(chan *message)}
	r.life, r.end = context.WithCancel(context.WithoutCancel(ctx))
	r.session.Store(new(session))
	return r, nil
}

func (r *remote) read() ([]*message, error) {
	select {
	case m := <-r.incoming:
		return []*message{m}, nil
	case <-r.life.Done():
		return nil, io.EOF
	}
}

func (r *remote) deliver(m *message) {
	select {
	case r.incoming <- m:
	case <-r.life.Done():
	}
}

func (r *remote) write(ctx context.Context, m *message) error {
	if m.method == methodInitialize {
		r.session.Store(&session{opening: m})
	}
	answer, err := r.send(ctx, m)
	// A tool's call is not sent again unasked: it may rest on what the session held.
	if e, ok := errors.AsType[*httpError](err); ok && e.noSession && m.isRequest() && m.method != methodCall {
		answer, err = r.send(ctx, m)
	}
	if answer != nil {
		r.deliver(answer)
	}
	return err
}

func (r *remote) send(ctx context.Context, m *message) (*message, error) {
	s := r.session.Load()
	if s.ended.Load() && m.isRequest() {
		var err error
		if s, err = r.renew(ctx); err != nil {
			return nil, unsent(err)
		}
	}
	return r.post(ctx, s, m)
}

// post sends a message once. For a request it returns the reply, and relays what comes before.
func (r *remote) post(ctx context.Context, s *session, m *message) (*message, error) {
	var count sends.Counter
	resp, err := r.do(count.Watch(ctx), s, http.MethodPost, headersOf(m), m.encode())
	if err != nil && count.None() {
		return nil, unsent(err)
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode/100 != 2 {
		e := statusError(resp, m)
		if e.noSession {
			s.ended.Store(true)
		}
		return nil, e
	}
	if m == s.opening {
		s.id.Store(resp.Header.Get(sessionHeader))
	} else if m.method == methodInitialized {
		s.listening.Do(func() { go r.listen(s) })
	}
	if !m.isRequest() {
		return nil, nil
	}
	answer, err := r.await(ctx, s, m, resp)
	if answer != nil && m == s.opening {
		s.version.Store(jsonval.AsObject(answer.result).Text("protocolVersion"))
	}
	return answer, err
}

// await reads the reply to a request from its response, or from that stream resumed.
func (r *remote) await(ctx context.Context, s *session, m *message, resp *http.Response) (answer *message, err error) {
	handle := func(data []byte) bool {
		found, _ := salvage(data)
		for _, got := range found {
			if got.method == "" && (idKey(got.id) == idKey(m.id) || sameDouble(idKey(got.id), idKey(m.id))) {
				answer, got.id = got, m.id
			} else {
				r.deliver(got)
			}
		}
		return answer == nil
	}
	if !isEventStream(resp) {
		data, err := io.ReadAll(io.LimitReader(resp.Body, maxMessage+1))
		if len(data) > maxMessage {
			return nil, errTooLong
		} else if handle(data) {
			return nil, cmp.Or(err, errNoReply)
		}
		return answer, nil
	}
	var stream events
	err = stream.each(resp.Body, handle)
	for tries := 0; answer == nil; tries++ {
		if tries == resumeTries || stream.lastID == "" || errors.Is(err, errTooLong) || !stream.pause(ctx) {
			return nil, cmp.Or(err, errNoReply)
		}
		from := stream.lastID
		if err = r.get(ctx, s, &stream, handle); stream.lastID != from {
			tries = -1
		} else if errors.Is(err, errNoStream) {
			return nil, errNoReply
		}
	}
	return answer, nil
}

var errNoStream = errors.New("the server offers no stream")

// get opens a stream of events, or resumes one.
func (r *remote) get(ctx context.Context, s *session, stream *events, handle func([]byte) bool) error {
	header := http.Header{"Accept": {"text/event-stream"}}
	if stream.lastID != "" {
		header.Set("Last-Event-ID", stream.lastID)
	}
	resp, err := r.do(ctx, s, http.MethodGet, header, nil)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	switch status := resp.StatusCode; {
	case status == http.StatusOK && isEventStream(resp):
		return stream.each(resp.Body, handle)
	case status == http.StatusTooManyRequests || status >= http.StatusBadGateway: // these pass
		return errNoReply
	}
	return errNoStream
}

func isEventStream(resp *http.Response) bool {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return kind == "text/event-stream"
}

// do makes one request. It uses no http.Client, which would follow a redirect with
// our headers, and quote the URL in its errors.
func (r *remote) do(ctx context.Context, s *session, method string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the server's URL cannot be read")
	}
	req.Header, req.GetBody = header, nil // without GetBody, net/http never sends a body again
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	s.sign(header)
	maps.Copy(header, r.header)
	return http.DefaultTransport.RoundTrip(req)
}

func (r *remote) Close() error {
	r.end()
	r.leave(r.session.Load())
	return nil
}
