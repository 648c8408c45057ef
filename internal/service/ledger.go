package service

import (
	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/mcp/ledger"
)

func (c *call) ledger() error {
	q := c.query()
	filter := chain.Query{Agent: q.agent(), Task: q.text("task")}
	if filter.Task == "" {
		q.failf("the parameter task is missing")
	}
	if err := q.end(); err != nil {
		return err
	}
	return c.ok(ledger.Read(c.ctx, c.server.Log, filter))
}
