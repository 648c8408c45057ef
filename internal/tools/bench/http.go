package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/counterfoil/counterfoil/chain"
)

func (r *run) served(ctx context.Context) (load, error) {
	return r.inFolder(ctx, "Actions over HTTP, 64 callers", 64, overHTTP)
}

func (r *run) httpRow(ctx context.Context) error {
	theirs, err := r.unsignedBehind(ctx, "Actions in the PostgreSQL guard over HTTP, 64 callers", behindHandler, 64)
	if err != nil {
		return err
	}
	ours, err := r.served(ctx)
	if err != nil {
		return err
	}
	r.compare("Over HTTP, 64 callers", "that guard behind a bare `net/http` handler", "%.0f/s", ours.rate(), theirs.rate(), atLeast(1))
	library, err := r.library(ctx, 64)
	if err == nil {
		r.compare("Over HTTP, 64 callers", "the library", "%.0f/s", ours.rate(), library.rate(), noTarget)
	}
	return err
}

// The two requests of the guard behind a handler. A claim is read with raw
// arguments and payment, which go to the database as they came.
type (
	bareClaim[JSON any] struct {
		Agent, ID, Type, Scope string
		Args, Payment          JSON
	}
	bareOutcome struct {
		Agent, ID, ProviderID string
		Result                json.RawMessage
	}
)

// behindHandler is the least that puts the guard on a network: JSON in and out, and
// no token, limit, log or metric.
func behindHandler(pool *pgxpool.Pool) (func(context.Context, chain.Intent) error, func()) {
	mux := http.NewServeMux()
	mux.Handle("POST /claim", handle(func(ctx context.Context, c *bareClaim[json.RawMessage]) error {
		return execOne(ctx, pool, guardClaim, c.Agent, c.ID, c.Type, c.Scope, c.Args, c.Payment)
	}))
	mux.Handle("POST /settle", handle(func(ctx context.Context, o *bareOutcome) error {
		return execOne(ctx, pool, guardSettle, o.Agent, o.ID, o.ProviderID, []byte(o.Result))
	}))
	server, transport := httptest.NewServer(mux), &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	pay := func(ctx context.Context, in chain.Intent) error {
		if err := post(ctx, transport, server.URL+"/claim", bareClaim[any]{in.Agent, in.ID, in.Type, in.Scope, in.Args, in.Payment}); err != nil {
			return err
		}
		out := provide(&in)
		return post(ctx, transport, server.URL+"/settle", bareOutcome{in.Agent, in.ID, out.ProviderID, out.Result})
	}
	return pay, func() { transport.CloseIdleConnections(); server.Close() }
}

func handle[Request any](fn func(context.Context, *Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			err = fn(r.Context(), &request)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"ok":true}`)
	}
}

func post(ctx context.Context, transport http.RoundTripper, url string, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return err
	}
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	var answer struct{ OK bool }
	if data, err = io.ReadAll(reply.Body); err == nil && (json.Unmarshal(data, &answer) != nil || !answer.OK) {
		err = fmt.Errorf("the guard answered %d: %s", reply.StatusCode, data)
	}
	return errors.Join(err, reply.Body.Close())
}
