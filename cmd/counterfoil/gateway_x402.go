package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain/reconcile"
	"github.com/counterfoil/counterfoil/chain/reconcile/x402"
	"github.com/counterfoil/counterfoil/internal/cli/shell"
	"github.com/counterfoil/counterfoil/internal/gateway"
	"github.com/counterfoil/counterfoil/internal/gateway/wallet"
)

// x402Rail names the one rail that is no file.
const x402Rail = "x402"

// openWallet is openRail for x402.
func openWallet(c *cli.Context) (gateway.Rail, reconcile.Provider, error) {
	if !c.IsSet("upstream") {
		return nil, reconcile.Provider{}, shell.Usage(c, "--upstream is missing: x402 needs the seller's address")
	}
	key, err := railSecret(c, "")
	if err != nil {
		return nil, reconcile.Provider{}, err
	}
	rail, unfit := wallet.New(c.String("upstream"), key, c.StringSlice("id"))
	nodes, err := x402Provider(settingsOf(c))
	return rail, nodes, cmp.Or(unfit, err)
}

// x402Variable has no flag, because a node's URL often holds a key, and other users
// can read a command line.
const x402Variable = "COUNTERFOIL_X402_RPC"

func x402Provider(get settings) (reconcile.Provider, error) {
	nodes := commaList(get(x402Variable))
	if len(nodes) == 0 {
		return reconcile.Provider{}, errors.New("set " + x402Variable + " to the URL of a JSON-RPC node for each chain, with commas between")
	}
	p, err := x402.Provider(nodes...)
	if err != nil {
		return p, fmt.Errorf("%s: %w", x402Variable, err)
	}
	return p, nil
}
