package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
)

var x402Kind = providerKind{
	ready: func(get settings) bool { return len(x402Nodes(get)) > 0 },
	build: x402Provider,
}

// x402Nodes has no flag, because a node's URL often holds a key, and other users
// can read a command line.
func x402Nodes(get settings) []string { return commaList(get("COUNTERFOIL_X402_RPC")) }

func x402Provider(get settings) (reconcile.Provider, error) {
	if get == nil {
		get = os.Getenv
	}
	if len(x402Nodes(get)) == 0 {
		return reconcile.Provider{}, errors.New("set COUNTERFOIL_X402_RPC to the URL of a JSON-RPC node for each chain, with commas between")
	}
	p, err := x402.Provider(x402Nodes(get)...)
	if err != nil {
		return p, fmt.Errorf("COUNTERFOIL_X402_RPC: %w", err)
	}
	return p, nil
}
