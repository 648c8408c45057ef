package mcp

import (
	"cmp"
	"context"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/format/jsonval"
	"github.com/counterfoil/counterfoil/internal/mcp/ledger"
)

// ledgerTool is the one tool that the proxy answers itself.
const ledgerTool = "counterfoil_ledger"

var ledgerEntry = jsonval.AsObject([]byte(`{
	"name": "` + ledgerTool + `",
	"title": "What has already been done",
	"description": "Lists your actions so far: done, still open, failed and reversed. Read it before you resume a task, or when you are not sure whether you have already done something. It changes nothing.",
	"inputSchema": {"type": "object", "properties": {"task": {"type": "string", "description": "The id of a task. Leave it out for the current one."}}},
	"annotations": {"readOnlyHint": true, "openWorldHint": false}
}`))

// readLedger shows the agent only its own actions.
func (p *proxy) readLedger(ctx context.Context, args object) object {
	task, _ := jsonval.Scalar(args.Get("task"))
	q := chain.Query{Agent: p.Base.Agent, Task: cmp.Or(task, p.Base.Context.Task)}
	l, err := ledger.Read(ctx, p.Log, q)
	if err != nil {
		p.Warn("the ledger could not be read: %v", err)
		return notice("the ledger cannot be read now; do not take that to mean that nothing was done")
	}
	return object{}.With("content", []object{textBlock(l.Text)})
}
