package api

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/counterfoil/counterfoil/internal/system/tracing"
)

const (
	// patience is how long a call goes on being sent again, which covers a restart.
	patience = 20 * time.Second
	callTime = 2 * time.Minute
	maxReply = 256 << 20
)

// A Client calls a service. It follows no redirect.
type Client struct {
	URL       string // with no credential in it
	header    http.Header
	transport *http.Transport
}

// NewClient returns a client of the service at an address, which may hold the token.
func NewClient(address, token string) (*Client, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		return nil, errors.New("a service's URL is like https://host:8787, with no query")
	}
	password, _ := u.User.Password()
	token = strings.TrimSpace(strings.TrimPrefix(cmp.Or(token, password, u.User.Username()), "\ufeff"))
	if strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > unicode.MaxASCII }) {
		return nil, errors.New("the token has a space or a stray character in it")
	}
	u.User = nil
	c := &Client{URL: strings.TrimRight(u.String(), "/"), header: http.Header{"Content-Type": {"application/json"}}, transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, DisableCompression: true,
		TLSHandshakeTimeout: 10 * time.Second, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute,
	}}
	c.header.Set("User-Agent", "counterfoil") // version 0.1 left Go's default, and a service tells it by that
	if token != "" {
		c.header.Set("Authorization", "Bearer "+token)
	}
	return c, nil
}

// Close drops the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// A Call is a GET, or a POST if it has a body.
type Call struct {
	Path string
	Body []byte
	// Once says not to send it again when it may have arrived.
	Once bool
	// Also is a status beside 200 whose body the caller wants.
	Also int
}

// Do returns the status and body of the reply. Any other status is an error.
func (c *Client) Do(ctx context.Context, call Call) (int, []byte, error) {
	var giveUp time.Time
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		status, data, err := c.send(ctx, &call)
		if err == nil && (status == http.StatusOK || status == call.Also) {
			return status, data, nil
		}
		_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
		lost := err != nil && !distrusted || http.StatusBadGateway <= status && status <= http.StatusGatewayTimeout
		if err == nil {
			err = c.failure(status, data)
		} else {
			err = fmt.Errorf("no answer from %s: %w", c.URL, err)
		}
		giveUp = cmp.Or(giveUp, time.Now().Add(patience))
		if again := status == http.StatusTooManyRequests || lost && !call.Once; !again || time.Now().After(giveUp) {
			return 0, nil, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return 0, nil, fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

func (c *Client) send(ctx context.Context, call *Call) (int, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	method := http.MethodPost
	if call.Body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+call.Path, bytes.NewReader(call.Body))
	if err != nil {
		return 0, nil, err
	}
	request.Header = tracing.PassOn(ctx, c.header)
	reply, err := c.transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = reply.Body.Close() }()
	data := bytes.NewBuffer(make([]byte, 0, min(max(reply.ContentLength, 0), 1<<20)+bytes.MinRead))
	if _, err = data.ReadFrom(io.LimitReader(reply.Body, maxReply)); err == nil && data.Len() == maxReply {
		err = errors.New("the reply is past the limit of 256 MiB")
	}
	return reply.StatusCode, data.Bytes(), err
}

func (c *Client) failure(status int, data []byte) error {
	var reply struct{ Error Error }
	if json.Unmarshal(data, &reply) != nil || reply.Error.Code == "" {
		return fmt.Errorf("%s answered %d %s, and not as a Counterfoil service does", c.URL, status, http.StatusText(status))
	}
	return &reply.Error
}
