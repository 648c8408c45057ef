// Package endpoint posts to a URL that the user named, and keeps the credentials
// that such a URL may hold out of every name and error.
package endpoint

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Shorter parts of a path or query, such as "v2", are no secret.
const shortestSecret = 6

// A redirect would lead to a host that the user did not name.
var client = &http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An Endpoint is an HTTP or HTTPS URL. It prints as its host.
type Endpoint struct{ url *url.URL }

// Parse reads a URL. Its error does not quote it.
func Parse(raw string) (Endpoint, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Endpoint{}, errors.New("expected a URL that starts with https:// or http://")
	}
	return Endpoint{u}, nil
}

func (e Endpoint) String() string { return strings.ToLower(e.url.Host) }

// Path returns the URL's path without outer slashes. It may be a secret.
func (e Endpoint) Path() string { return strings.Trim(e.url.Path, "/") }

// Post sends body to the URL, with under added to its path, and returns the
// reply whatever its status. A reply longer than limit is an error.
func (e Endpoint) Post(ctx context.Context, under, contentType string, body []byte, limit int64) (status int, reply []byte, err error) {
	u := e.url
	if under != "" {
		u = u.JoinPath(under)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, u.String(), bytes.NewReader(body))
	if err != nil {
		return 0, nil, e.failure(ctx, err)
	}
	req.Header.Set("Content-Type", contentType)
	resp, err := client.Do(req)
	if err != nil {
		return 0, nil, e.failure(ctx, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if reply, err = io.ReadAll(io.LimitReader(resp.Body, limit+1)); err != nil {
		return 0, nil, e.failure(ctx, err)
	}
	if int64(len(reply)) > limit {
		return 0, nil, fmt.Errorf("the reply is past the limit of %d KiB", limit>>10)
	}
	return resp.StatusCode, reply, nil
}

func (e Endpoint) failure(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fmt.Errorf("no answer: %w", ctx.Err())
	}
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	return errors.New("no answer: " + e.Quote(err.Error()))
}

// Quote makes what the other side said fit for an error: short, on one line, and
// without any part of the URL that it may have echoed.
func (e Endpoint) Quote(said string) string {
	password, _ := e.url.User.Password()
	secrets := strings.FieldsFunc(strings.Join([]string{e.url.Path, e.url.EscapedPath(), e.url.RawQuery}, "/"),
		func(r rune) bool { return strings.ContainsRune("/&=", r) })
	for _, values := range e.url.Query() {
		secrets = append(secrets, values...)
	}
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < shortestSecret })
	secrets = append(secrets, password, e.url.User.Username())
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "***")
		}
	}
	return fmt.Sprintf("%.200s", strings.Join(strings.Fields(said), " "))
}
