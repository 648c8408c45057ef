package main

import (
	"testing"

	"github.com/counterfoil/counterfoil/internal/test/evmtest"
)

func TestOnlyAnOperatorActsInTheLogsName(t *testing.T) {
	d, node := newLog(t), evmtest.StandIn(t)
	serve := d.command("serve --open --listen 127.0.0.1:0")
	url := d.member(d.serving(serve), "url")
	defer func() { _, _ = serve.Process.Kill(), serve.Wait() }()
	_, said := d.as(url, "").exits(2, "claim --agent counterfoil --type anchor --scope s")
	d.wantIn(said, "the log's own")

	operator := d.as(url, d.ok("token create ops --role operator"))
	onChain := " --evm " + node.URL + " --evm-key account.key"
	d.write("account.key", evmtest.FundedKey)
	operator.exits(exitNotFinal, "anchor --wait 0"+onChain)
	node.Mine(evmtest.Finality)
	d.wantIn(operator.ok("anchor"+onChain), "in block 1 of chain 31337")
	operator.wantValid()
	d.ok("anchor check log.jsonl --key log.pub --evm " + node.URL + " --account " + node.Key.Address().String())
}
