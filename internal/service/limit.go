package service

import (
	"errors"
	"net/http"

	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/system/fair"
)

// maxRequest is a body of 16 MiB in base64, and the rest.
const maxRequest = 24 << 20

// http2Limits give a connection room to receive for all its streams. Otherwise uploads
// that wait for their turn would fill its window, and stall the one whose turn it is.
var http2Limits = http.HTTP2Config{MaxConcurrentStreams: 32, MaxReceiveBufferPerStream: 96 << 10, MaxReceiveBufferPerConnection: 32 * 96 << 10}

// pools bound the memory of the calls under way. A token has one share of each.
type pools struct {
	uploads   *fair.Pool // large requests, in bytes
	downloads *fair.Pool // stored arguments and results, in bytes
	turns     *fair.Pool // calls that may read many records
}

func newPools() pools {
	return pools{uploads: fair.NewPool(3, maxRequest), downloads: fair.NewPool(3, 16<<20), turns: fair.NewPool(4, 2)}
}

// leases are what one call holds. It takes them in this order, so calls cannot wait for each other in a circle.
type leases struct {
	admitted               func()
	upload, turn, download fair.Lease
}

// openLeases starts a call on the one share that all calls without a token have between them.
// admit moves it to its token's.
func (c *call) openLeases() {
	p := &c.server.pools
	c.upload.Pool, c.turn.Pool, c.download.Pool = p.uploads, p.turns, p.downloads
	c.upload.Exact, c.turn.Exact = true, true
	c.ctx = fair.WithLease(c.request.Context(), &c.download)
	c.request = c.request.WithContext(c.ctx)
}

// admit counts a call to its token, once that is known. Among many logs, it counts it to its log.
func (c *call) admit() error {
	who, what := c.Name, "token"
	if base := c.server.Base(); base != "" { // or a log with many tokens could take every share
		who, what = base, "log"
	}
	c.upload.Who, c.turn.Who, c.download.Who = who, who, who
	done, ok := fair.Admit(c.ctx, who)
	if c.admitted = done; !ok {
		return api.Errorf(api.RateLimited, "this %s has too many calls under way; wait, and send the same call again", what)
	}
	return nil
}

func (c *call) closeLeases() {
	c.upload.Release()
	c.turn.Release()
	c.download.Release()
	if c.admitted != nil {
		c.admitted()
	}
}

// inTurn is for a route whose cost grows with the log.
func inTurn(answer route) route {
	return func(c *call) error {
		if err := c.turn.Take(c.ctx, 1); err != nil {
			return err
		}
		return answer(c)
	}
}

func (c *call) body() ([]byte, error) {
	data, err := fair.ReadBody(c.ResponseWriter, c.request, maxRequest, &c.upload)
	if _, past := errors.AsType[*http.MaxBytesError](err); past {
		return nil, &api.Error{Code: "too_large", Message: "the request is past the limit of 24 MiB; for a larger result, send result_digest"}
	} else if err != nil {
		return nil, api.Errorf(api.Unavailable, "the request did not arrive whole: %v", err)
	}
	return data, nil
}
