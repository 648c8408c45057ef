package simulation

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"time"

	"github.com/counterfoil/counterfoil/internal/test/stripetest"
)

var errReset = errors.New("connection reset")

// providerFaults are those that the stand-in makes itself.
var providerFaults = []struct {
	name  string
	fault stripetest.Fault
}{
	{"500s kept under the key", stripetest.Stored500}, {"429s", stripetest.RateLimited}, {"declines", stripetest.Declines},
	{"requests that run for ten minutes", stripetest.Slow}, {"payments that take an hour", stripetest.Processing},
}

// RoundTrip is the network between a process and the provider.
func (p *process) RoundTrip(r *http.Request) (*http.Response, error) {
	w, trace := p.world, httptrace.ContextClientTrace(r.Context())
	if trace != nil && trace.GetConn != nil {
		trace.GetConn(r.URL.Host)
	}
	time.Sleep(w.span(20 * time.Millisecond))
	if err := p.step("before a request"); err != nil {
		return nil, err
	}
	if w.strikes("connections refused", 0.06) {
		return nil, errors.New("connection refused")
	}
	if trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	reply, err := w.carry(r)
	time.Sleep(w.span(200 * time.Millisecond))
	if err := p.step("after a request"); err != nil {
		return nil, err
	}
	return reply, err
}

func (w *world) carry(r *http.Request) (*http.Response, error) {
	var body []byte
	if r.Body != nil {
		body, _ = io.ReadAll(r.Body)
	}
	if r.Method != http.MethodPost {
		if w.strikes("lookups that failed", 0.1) {
			return proxyError(http.StatusServiceUnavailable), nil
		}
		return w.serve(r, body, stripetest.None)
	}
	switch {
	case w.strikes("requests lost", 0.2):
		return nil, errReset
	case w.strikes("requests that arrived minutes late", 0.05):
		time.AfterFunc(w.span(10*time.Minute), func() { _, _ = w.serve(r, body, stripetest.None) }) //nolint:bodyclose // it is in memory
		return nil, errReset
	case w.strikes("5xx before the effect", 0.06):
		return proxyError(http.StatusBadGateway), nil
	}
	fault := stripetest.None
	for _, f := range providerFaults {
		if fault == stripetest.None && w.strikes(f.name, 0.05) {
			fault = f.fault
		}
	}
	reply, err := w.serve(r, body, fault)
	switch {
	case w.strikes("replies lost", 0.3):
		return nil, errReset
	case w.strikes("5xx after the effect", 0.08):
		return proxyError(http.StatusGatewayTimeout), nil
	}
	return reply, err
}

func (w *world) serve(r *http.Request, body []byte, fault stripetest.Fault) (reply *http.Response, err error) {
	w.serving.Lock()
	defer w.serving.Unlock()
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // it is never wrapped
			err = errReset
		} else if cause != nil {
			panic(cause)
		}
	}()
	arrived, recorder := &http.Request{Method: r.Method, URL: r.URL, Header: r.Header, Body: io.NopCloser(bytes.NewReader(body))}, httptest.NewRecorder()
	w.provider.Fail(fault)
	w.provider.ServeHTTP(recorder, arrived)
	return recorder.Result(), nil
}

func proxyError(status int) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader([]byte("<html>Try again</html>")))}
}
