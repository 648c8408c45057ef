package main

import (
	"cmp"

	"github.com/urfave/cli/v2"

	"github.com/counterfoil/counterfoil/chain/reconcile"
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
	nodes, err := x402Provider(nil)
	return rail, nodes, cmp.Or(unfit, err)
}
