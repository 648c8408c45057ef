package reconcile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/provider/rail"
	"github.com/counterfoil/counterfoil/internal/provider/sends"
	"github.com/counterfoil/counterfoil/receipt"
)

// A Transport sends one attempt's request to a provider that takes an
// Idempotency-Key header. Make a new one for each attempt.
//
// A reply that is no success becomes a [*ReplyError]. Return the client's error
// from the function given to [chain.Log.Do]: it is marked as failed or declined
// only if no request of the attempt can have taken effect. GET, HEAD and OPTIONS
// pass through untouched.
type Transport struct {
	// Key is the IdempotencyKey of the claim's answer.
	Key string
	// ACP follows the Agentic Commerce Protocol, whose key is bare. The default is
	// the IETF draft, whose key is quoted.
	ACP bool
	// Base sends the request. The default is [http.DefaultTransport].
	Base http.RoundTripper

	sent sends.Counter
}

// A ReplyError is a reply that does not report a finished success.
type ReplyError struct {
	StatusCode int
	Header     http.Header
	Body       []byte // its first 64 KiB
}

// Error names the status, and leaves out the body.
func (e *ReplyError) Error() string {
	return fmt.Sprintf("the provider answered %d %s", e.StatusCode, http.StatusText(e.StatusCode))
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	base := cmp.Or(t.Base, http.DefaultTransport)
	switch req.Method {
	case "", http.MethodGet, http.MethodHead, http.MethodOptions:
		return base.RoundTrip(req)
	}
	if t.Key == "" {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, chain.Failed(errors.New("the Transport has no Key"))
	}
	req = req.Clone(t.sent.Watch(req.Context()))
	if req.Header.Set("Idempotency-Key", `"`+t.Key+`"`); t.ACP {
		req.Header.Set("Idempotency-Key", t.Key)
	}
	res, err := base.RoundTrip(req)
	switch {
	case err != nil && t.sent.None():
		return nil, chain.Failed(err)
	case err != nil:
		return nil, err
	case res.StatusCode < 300 && res.StatusCode != http.StatusAccepted:
		return res, nil
	case res.StatusCode == http.StatusTemporaryRedirect || res.StatusCode == http.StatusPermanentRedirect:
		return res, nil // other redirects turn into a GET, whose 200 may be a login page
	}
	defer func() { _ = res.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(res.Body, 64<<10)) // a body cut short is no JSON, and so sorts as unknown
	return nil, t.sort(&ReplyError{res.StatusCode, res.Header, body})
}

// sort marks a reply as a definite failure if the built-in rail "idempotency-key" takes it for
// one. It trusts less than the rail does: no 422 unless the provider follows ACP, and no 402 that
// may be a proxy's page.
func (t *Transport) sort(e *ReplyError) error {
	r, err := rail.Builtin("idempotency-key")
	if err != nil || e.StatusCode == http.StatusUnprocessableEntity && !t.ACP || e.StatusCode == http.StatusPaymentRequired && !json.Valid(e.Body) {
		return e
	}
	switch r.Sort(&rail.Reply{Status: e.StatusCode, Header: e.Header, Body: e.Body}, rail.Sent{Times: max(t.sent.Times(), 1)}).Status {
	case receipt.Failed:
		return chain.Failed(e)
	case receipt.Declined:
		return chain.Declined(e)
	}
	return e
}
