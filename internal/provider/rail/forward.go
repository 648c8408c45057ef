package rail

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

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
