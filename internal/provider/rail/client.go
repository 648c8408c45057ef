package rail

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/counterfoil/counterfoil/internal/provider/sends"
)

const (
	maxReply    = 16 << 20
	readTimeout = 30 * time.Second
)

// ErrNotSent is the cause of an error that came before any byte of a request left.
var ErrNotSent = errors.New("the request was not sent")

// unrelayed are the reply headers that belong to one connection, or would lead the
// agent to the provider or hand it a session there.
var unrelayed = List{"Connection", "Keep-Alive", "Transfer-Encoding", "Trailer", "Upgrade", "Content-Length", "Set-Cookie", "Alt-Svc", "Strict-Transport-Security"}

// A Client makes a rail's requests to one address with one credential. It follows
// no redirect and resends nothing. It is safe for concurrent use.
type Client struct {
	Rail      *Rail
	upstream  string
	transport http.RoundTripper
	secret    secret
}

// Connect returns a client, and contacts nothing. upstream and transport have
// defaults. No error quotes the address, which may hold a credential.
func (r *Rail) Connect(upstream, credential string, transport http.RoundTripper) (*Client, error) {
	upstream = strings.TrimRight(cmp.Or(upstream, r.Upstream), "/")
	if upstream == "" {
		return nil, fmt.Errorf("the rail %s has no address of its own; give --upstream", r.Name)
	} else if err := CheckUpstream(r.Name, upstream); err != nil {
		return nil, err
	}
	if transport == nil {
		t := http.DefaultTransport.(*http.Transport).Clone()
		t.MaxIdleConnsPerHost, transport = t.MaxIdleConns, t
	}
	c := &Client{Rail: r, upstream: upstream, transport: transport}
	return c, c.secret.set(r, strings.TrimSpace(credential))
}

// CheckUpstream refuses an address that a credential or a payment must not be sent to.
func CheckUpstream(name, address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
		return fmt.Errorf("the address of %s must be an https URL, or http on this machine", name)
	}
	if u.User != nil || strings.ContainsAny(address, "?#") {
		return fmt.Errorf("the address of %s must have no password or query", name)
	}
	return nil
}

// Send sends a prepared request once. [Prepared.Sort] says what came of it.
func (c *Client) Send(ctx context.Context, p *Prepared) (*Reply, error) {
	return c.do(ctx, p.method, p.target, p.header, p.body)
}

// Pass sends a request whose mode is [Pass].
func (c *Client) Pass(ctx context.Context, q *Request) (*Reply, error) {
	if q.Mode != Pass {
		return nil, fmt.Errorf("%w: it does not pass", ErrNotSent)
	}
	return c.Send(ctx, q.unguarded())
}

// Resolve is [Request.Resolve] with this client.
func (c *Client) Resolve(ctx context.Context, q *Request) error { return q.Resolve(ctx, c.Get) }

// Get is a [Getter].
func (c *Client) Get(ctx context.Context, account, target string) (*Reply, error) {
	return c.Read(ctx, target, c.Rail.LookupHeader(account))
}

// LookupHeader returns the headers for a read of our own in an account.
func (r *Rail) LookupHeader(account string) http.Header {
	header := http.Header{}
	for name, value := range r.LookupHeaders {
		header.Set(name, value)
	}
	if account != "" && r.AccountHeader != "" {
		header.Set(r.AccountHeader, account)
	}
	return header
}

// Read makes a GET with these headers.
func (c *Client) Read(ctx context.Context, target string, header http.Header) (*Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return c.do(ctx, http.MethodGet, target, header, nil)
}

// Fetch reads the object with an action's provider id, in the shape that q's own
// reply would have. The error is [errors.ErrUnsupported] if the rail cannot.
func (c *Client) Fetch(ctx context.Context, q *Request, providerID string) (*Reply, error) {
	id, _, _ := strings.Cut(providerID, "#")
	k := c.Rail.Kinds[q.route.Kind]
	if k == nil || q.route.ReplayStored || len(k.Prefixes) > 0 && !k.names(id) {
		return nil, errors.ErrUnsupported
	}
	// The kind's own query asks for what a lookup needs. The request's asks for the rest.
	path, _, _ := strings.Cut(k.Get, "?")
	target, ok := fill(path, with(q.scope.path, "id", id))
	if !ok {
		return nil, errors.ErrUnsupported
	}
	shape := members{}
	for _, name := range c.Rail.Ignored {
		if value := child(q.body, name); value != nil {
			shape[name] = asForm(clone(value))
		}
	}
	reply, err := c.Read(ctx, strings.TrimSuffix(target+"?"+writeForm(shape), "?"), q.outline().header)
	if err != nil {
		return nil, err
	} else if !reply.ok() {
		return nil, c.Rail.replyError(reply)
	}
	if o, err := k.read(k.unwrap(reply.scope().body)); err != nil || o.ID != id {
		return nil, fmt.Errorf("%s did not answer with %s", c.Rail.Name, id)
	}
	return reply, nil
}

func (c *Client) do(ctx context.Context, method, target string, header http.Header, body []byte) (*Reply, error) {
	authorized := http.Header{"Accept": {"application/json"}, "User-Agent": {"counterfoil"}}
	maps.Copy(authorized, header)
	token, err := c.authorize(ctx, authorized)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	reply, err := c.exchange(ctx, method, target, authorized, body)
	if err != nil {
		return nil, err
	}
	if reply.Status == http.StatusUnauthorized {
		// Such a reply often quotes part of the credential.
		c.secret.expire(token)
		return c.Rail.Refuse(Unauthorized, "provider_credential", c.Rail.Name+" does not accept the credential that Counterfoil holds"), nil
	}
	c.secret.scrub(reply, token)
	return reply, nil
}

// setBodyOnce keeps net/http from resending a write unasked, which it does if the
// request has an Idempotency-Key and a body that it can rewind.
func (c *Client) setBodyOnce(req *http.Request, body []byte) {
	if _, direct := c.transport.(*http.Transport); len(body) > 0 || !direct {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		return
	}
	// An empty body like that would be sent in chunks, which some servers refuse.
	// So hide the header instead: net/http looks for it in this letter case only.
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := req.Header[name]; ok {
			req.Header[strings.ToLower(name)] = values
			delete(req.Header, name)
		}
	}
}

func (c *Client) exchange(ctx context.Context, method, target string, header http.Header, body []byte) (*Reply, error) {
	var sent sends.Counter
	req, err := http.NewRequestWithContext(sent.Watch(ctx), method, c.upstream+target, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: its path is not valid", ErrNotSent)
	}
	if req.Header = header; method != http.MethodGet && method != http.MethodHead {
		c.setBodyOnce(req, body)
	}
	res, err := c.transport.RoundTrip(req)
	if err != nil && sent.None() {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	} else if err != nil {
		return nil, fmt.Errorf("no reply came from %s: %w", c.Rail.Name, err)
	}
	defer func() { _ = res.Body.Close() }()
	reply := &Reply{Status: res.StatusCode, Header: res.Header}
	if reply.Body, err = io.ReadAll(io.LimitReader(res.Body, maxReply+1)); err != nil {
		return nil, fmt.Errorf("the reply of %s was cut short: %w", c.Rail.Name, err)
	} else if len(reply.Body) > maxReply {
		return nil, fmt.Errorf("the reply of %s is past the limit of 16 MiB", c.Rail.Name)
	}
	maps.DeleteFunc(reply.Header, func(name string, _ []string) bool {
		return slices.Contains(unrelayed, name) || strings.HasPrefix(name, "Counterfoil-") || name == "Location" && reply.Status/100 == 3
	})
	return reply, nil
}

// Forward sends an agent's request as it came, with its own idempotency key, whether or
// not the rail could read it. That is only for a trial, which refuses nothing.
func (c *Client) Forward(ctx context.Context, h *http.Request, body []byte) (*Reply, error) {
	r, header, target := c.Rail, http.Header{}, c.Rail.withoutOrigin(*h.URL).EscapedPath()
	if !strings.HasPrefix(target, "/") { // it would become part of the host
		return nil, fmt.Errorf("%w: its path is not valid", ErrNotSent)
	}
	names := slices.Concat(List{"Content-Type", "Content-Encoding", r.AccountHeader}, r.Headers, r.RefusedHeaders)
	for _, rt := range r.Routes {
		if name, inHeader := strings.CutPrefix(r.keyOf(rt).At, "header:"); inHeader {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if values := h.Header.Values(name); len(values) > 0 {
			header[http.CanonicalHeaderKey(name)] = values
		}
	}
	return c.do(ctx, h.Method, strings.TrimSuffix(target+"?"+h.URL.RawQuery, "?"), header, body)
}
