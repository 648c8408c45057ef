package main

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"path/filepath"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/service"
	"github.com/counterfoil/counterfoil/internal/service/token"
)

// A way is how callers reach the log in dir, until stop.
type way func(ctx context.Context, log *chain.Log, dir string) (through *chain.Log, stop func() error, err error)

func direct(_ context.Context, log *chain.Log, _ string) (*chain.Log, func() error, error) {
	return log, func() error { return nil }, nil
}

// overHTTP serves the log as `counterfoil serve` does, with an agent's token, a
// rate limit and an access log. The callers share the service's cores.
func overHTTP(ctx context.Context, log *chain.Log, dir string) (*chain.Log, func() error, error) {
	config := service.Config{Tokens: filepath.Join(dir, "tokens.jsonl"), Rate: 1e9, Logger: slog.New(slog.NewJSONHandler(io.Discard, nil))}
	secret, err := token.Create(config.Tokens, token.Token{Name: payer, Role: token.Agent, Agent: payer})
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	serving, cancel := context.WithCancel(ctx)
	served := make(chan error)
	go func() { served <- service.New(log, config).Serve(serving, listener) }()
	stop := func() error { cancel(); return <-served }
	client, err := chain.Open(ctx, "http://"+listener.Addr().String(), &chain.Options{Token: secret})
	if err != nil {
		return nil, nil, errors.Join(err, stop())
	}
	return client, func() error { return errors.Join(client.Close(), stop()) }, nil
}
