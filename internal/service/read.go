package service

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"net/http"

	"github.com/counterfoil/counterfoil/chain"
	"github.com/counterfoil/counterfoil/internal/engine"
	"github.com/counterfoil/counterfoil/internal/engine/api"
	"github.com/counterfoil/counterfoil/internal/mcp/ledger"
	"github.com/counterfoil/counterfoil/receipt"
)

func (c *call) list() error {
	q := c.query()
	filter := chain.Query{Agent: q.agent(), Type: q.text("action_type"), Scope: q.text("scope"), ID: q.text("id"),
		Task: q.text("task"), Payee: q.text("payee"), ProviderID: q.text("provider_id"),
		Since: q.time("since"), Until: q.time("until"), Before: q.number("before", 0, 1, math.MaxInt64), States: q.states("state")}
	limit := int(q.number("limit", usualPage, 1, largestPage))
	if err := q.end(); err != nil {
		return err
	}
	out, last, next := c.beginList("actions"), int64(0), ""
	for a, err := range c.server.Log.List(c.ctx, filter) {
		if err == nil && out.count == limit {
			next = fmt.Sprintf(`,"next":%d`, last)
			break
		}
		if err = out.add(c.view(a, err)); err != nil {
			return err
		}
		last = a.Seq
	}
	c.ref = ""
	return out.end(next)
}

func (c *call) show() error { return c.ok(c.action(c.request.PathValue("ref"))) }

func (c *call) receipts() error {
	a, err := c.action(c.request.PathValue("ref"))
	if err != nil {
		return err
	}
	out := c.beginList("receipts")
	if err := c.log().EachReceipt(c.ctx, a.Ref, func(r *receipt.Receipt) error { return out.add(r, nil) }); err != nil {
		return err
	}
	return out.end("")
}

func (c *call) packet() error {
	q := c.query()
	bodies := q.text("bodies")
	if bodies != "" && bodies != "true" && bodies != "false" {
		q.failf("bodies must be true or false")
	}
	a, err := c.action(c.request.PathValue("ref"))
	if err = cmp.Or(q.end(), err); err != nil {
		return err
	}
	return c.bytes(c.server.Log.Prove(c.ctx, a.Ref, &chain.ProveOptions{Bodies: bodies == "true"}))
}

// stored serves a body. Some are kept under no action, such as a request's
// arguments, and those are not for agents.
func (c *call) stored() error {
	ref := c.request.PathValue("ref")
	if c.download.Exact = true; c.may(Auditors) != nil {
		if _, err := c.action(ref); err != nil {
			return err
		}
	}
	return c.bytes(c.server.Log.Body(c.ctx, ref, c.request.PathValue("digest")))
}

func (c *call) bytes(data []byte, err error) error {
	switch {
	case err != nil:
		return err
	case data == nil:
		return api.Errorf(api.NoBody, "the log keeps nothing under that name")
	}
	c.send(http.StatusOK, "application/octet-stream", data)
	return nil
}

// byAgent is for a route whose query has only agent_id. The agent is "" for all.
func byAgent(answer func(c *call, agent string) error) route {
	return func(c *call) error {
		q := c.query()
		agent := q.agent()
		if err := q.end(); err != nil {
			return err
		}
		return answer(c, agent)
	}
}

func (c *call) mandates(agent string) error {
	out := c.beginList("mandates")
	for account, err := range c.server.Log.Mandates(c.ctx) {
		if err == nil && agent != "" && account.Mandate.Agent != agent && account.ByAgent != agent {
			continue
		}
		if err = out.add(account, err); err != nil {
			return err
		}
	}
	return out.end("")
}

func (c *call) requests(agent string) error {
	requests, err := c.server.Log.Requests(c.ctx)
	out := c.beginList("requests")
	for i := 0; i < len(requests) && err == nil; i++ {
		if agent == "" || requests[i].Intent.Agent == agent {
			err = out.add(&requests[i], nil)
		}
	}
	if err != nil {
		return err
	}
	return out.end("")
}

func (c *call) trackRecord(agent string) error {
	if agent == "" {
		return api.BadRequest("the parameter agent_id is missing")
	}
	return c.ok(c.server.Log.TrackRecord(c.ctx, agent))
}

func (c *call) key() error {
	key, err := c.server.Log.Key(c.ctx)
	return c.text([]byte(key.String()+"\n"), err)
}

func (c *call) checkpoint() error { return c.text(c.server.Log.Checkpoint(c.ctx)) }

const jsonLines = "application/jsonl"

func (c *call) export() error {
	q := c.query()
	since := q.text("since")
	if q.err != nil {
		return q.err
	}
	c.Header().Set("Content-Type", jsonLines)
	if since != "" {
		return c.server.Log.ExportSince(c.ctx, c, []byte(since))
	}
	return c.server.Log.Export(c.ctx, c)
}

func (c *call) lines() error {
	head, err := c.log().Head(c.ctx)
	if err != nil {
		return err
	}
	q := c.query()
	from, to := q.number("from", -1, 0, head.Size), q.number("to", -1, 0, head.Size)
	if from < 0 || to < from {
		q.failf("give from and to, in that order")
	}
	if err := q.end(); err != nil {
		return err
	}
	c.Header().Set("Content-Type", jsonLines)
	out := bufio.NewWriterSize(c, 64<<10)
	err = c.log().Lines(c.ctx, from, to, func(line []byte) error {
		_, _ = out.Write(line) // the error sticks
		return out.WriteByte('\n')
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// question answers one of the engine's questions. An agent may ask only those about itself.
func (c *call) question() error {
	message, err := c.body()
	if err != nil {
		return err
	}
	return c.ok(c.log().Reply(c.ctx, message, func(agent string) error {
		if agent != "" && c.sees(agent) {
			return nil
		}
		if err := c.may(Auditors); err != nil {
			return err
		}
		return c.turn.Take(c.ctx, 1)
	}))
}

func (c *call) log() *engine.Log { return (*engine.Log)(c.server.Log) }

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
