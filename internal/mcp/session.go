package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
)

// A session is one of streamable HTTP's, up to revision 2025-11-25. The zero value
// stands for none, as in later revisions.
type session struct {
	opening     *message     // the initialize request
	id, version atomic.Value // strings, from its reply
	ended       atomic.Bool  // the server has forgotten it
	listening   sync.Once
}

// sign adds the session's headers to a request's.
func (s *session) sign(header http.Header) {
	if id, _ := s.id.Load().(string); id != "" {
		header.Set(sessionHeader, id)
	}
	if version, _ := s.version.Load().(string); version != "" && header.Get(versionHeader) == "" {
		header.Set(versionHeader, version)
	}
}

// renew starts a session in place of one that has ended. The specification asks that
// of the client, but ours is on stdio and knows of no sessions, so its handshake is repeated.
func (r *remote) renew(ctx context.Context) (*session, error) {
	r.renewing.Lock()
	defer r.renewing.Unlock()
	old := r.session.Load()
	if !old.ended.Load() {
		return old, nil
	} else if old.opening == nil {
		return new(session), nil
	}
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	s := &session{opening: ownRequest(methodInitialize, old.opening.params)}
	answer, err := r.post(ctx, s, s.opening)
	if err == nil && answer.result == nil {
		err = errors.New(answer.text())
	}
	if err == nil {
		_, err = r.post(ctx, s, &message{method: methodInitialized})
	}
	if err != nil {
		s.ended.Store(true)
		return nil, fmt.Errorf("cannot start a new session: %s", err.Error())
	}
	r.session.Store(s)
	return s, nil
}

// listen relays what the server says outside any request, if it offers that.
func (r *remote) listen(s *session) {
	relay := func(data []byte) bool {
		found, _ := salvage(data)
		for _, m := range found {
			r.deliver(m)
		}
		return true
	}
	for stream := new(events); !s.ended.Load(); {
		switch err := r.get(r.life, s, stream, relay); {
		case errors.Is(err, errNoStream) && stream.lastID == "", !stream.pause(r.life):
			return
		case errors.Is(err, errNoStream), errors.Is(err, errTooLong):
			stream.lastID = "" // start afresh
		}
	}
}

// leave tells the server that it can forget a session.
func (r *remote) leave(s *session) {
	if id, _ := s.id.Load().(string); id == "" || s.ended.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitWait)
	defer cancel()
	if resp, err := r.do(ctx, s, http.MethodDelete, http.Header{}, nil); err == nil {
		_ = resp.Body.Close()
	}
}
