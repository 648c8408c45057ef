package mcp

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/text"
)

// refusals are the HTTP statuses which prove that a request never reached the tool.
// Any other proves nothing: 408, 409 and 5xx can all come after the effect, and so
// can a redirect.
var refusals = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden,
	http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotAcceptable, http.StatusProxyAuthRequired,
	http.StatusGone, http.StatusLengthRequired, http.StatusRequestEntityTooLarge, http.StatusRequestURITooLong,
	http.StatusUnsupportedMediaType, http.StatusMisdirectedRequest, http.StatusUnprocessableEntity, http.StatusTooEarly,
	http.StatusUpgradeRequired, http.StatusPreconditionRequired, http.StatusTooManyRequests,
	http.StatusRequestHeaderFieldsTooLarge, http.StatusUnavailableForLegalReasons,
}

// maxErrorBody bounds what is read of a reply that is not a success.
const maxErrorBody = 1 << 20

// An httpError is a request's end without a reply over HTTP.
type httpError struct {
	reply
	text string
	// noSession says that the server does not know the session that the request named.
	noSession bool
}

func (e *httpError) Error() string { return e.text }

// unsent is the error for a request for which no connection was made.
func unsent(cause error) *httpError {
	text := "the request was not sent: " + cause.Error()
	out := failure(codeInternal, "%s", text)
	out.proof = notSent
	return &httpError{reply: out, text: text}
}

// The specification asks for 404, but servers made from the SDKs' examples answer 400.
var lostSession = text.Pattern(`(?i)(no valid|invalid|unknown|expired)( or \w+)? session|session (not found|(has )?expired)|server not initialized`)

// statusError sorts a reply that is not a success. It keeps the server's own
// JSON-RPC error, which may say what to pay or which revision to use.
func statusError(resp *http.Response, m *message) *httpError {
	data, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBody))
	status, body := resp.StatusCode, jsonval.AsObject(data)
	e := &httpError{text: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))}
	var code int
	if json.Unmarshal(body.Child("error").Get("code"), &code) == nil && body.Child("error").Text("message") != "" {
		e.fault = body.Get("error")
	}
	if !slices.Contains(refusals, status) {
		e.lost = e
		return e
	}
	// From revision 2026-07-28 on, an SDK gives these statuses to errors that the
	// tool itself returns. Such an error proves what it would over stdio.
	if e.fault != nil && (status == http.StatusBadRequest || status == http.StatusNotFound) && m.id != nil &&
		idKey(body.Get("id")) == idKey(m.id) && (code == codeInvalidParams || code == codeInternal || code == codeNoMethod && stateless(jsonval.AsObject(m.params))) {
		return e
	}
	e.proof = turnedAway
	e.noSession = resp.Request.Header.Get(sessionHeader) != "" &&
		(status == http.StatusNotFound || status == http.StatusBadRequest && lostSession().Match(data))
	e.text += ": the server did not take the request"
	if wait := resp.Header.Get("Retry-After"); wait != "" {
		e.text += fmt.Sprintf(" (Retry-After: %.40s)", wait)
	}
	if e.noSession {
		e.text, e.fault = e.text+", because its session has ended; send it again, and it will go in a new session", nil
	}
	if e.fault == nil {
		e.fault = failure(codeInternal, "%s", e.text).fault
	}
	return e
}
